"""What a fast path is given."""

from typing import NamedTuple

from dq_assets.engines.engine import Engine
from dq_assets.metrics.fast.footers import Footers
from dq_assets.sql.relation import Relation


class Scan(NamedTuple):
    engine: Engine
    relation: Relation
    rows: int
    footers: Footers | None  # If the relation is exactly some Parquet files.
