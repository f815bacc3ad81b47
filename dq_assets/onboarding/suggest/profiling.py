"""The role of each column and nested field, such as a key or a category to segment by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median

from dq_assets.config.drift import Drift
from dq_assets.drift.measure.layers import layers
from dq_assets.drift.measure.plan import DATE
from dq_assets.drift.measure.profile import Profile
from dq_assets.drift.monitors import Role
from dq_assets.engines.engine import Engine
from dq_assets.privacy import Sensitive
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation


@dataclass(frozen=True)
class Profiled:
    """A table's rows, or the items of one of its lists, with a column named after each path."""

    rows: Relation
    roles: Mapping[str, Role]  # Of the columns that have a value.


def profiled(engine: Engine, rows: Relation, days: Sequence[date], sensitive: Sensitive) -> list[Profiled]:
    """The rows, and then the items of each list."""
    result = []
    for layer in layers(rows, Drift(), sensitive):
        profile, columns = Profile(), [name for name in layer.columns if name != DATE]
        profile.learn(engine, layer.rows, days, columns, sensitive)
        result.append(Profiled(layer.rows, profile.roles(layer.rows.schema, columns, sensitive)))
    return result


def dimensions(engine: Engine, table: Profiled, days: int) -> list[str]:
    """Up to two categories, those in which most rows fall in segments that are large enough to evaluate."""
    scores = {}
    for name in (name for name, role in table.roles.items() if role in ("category", "code")):
        query = table.rows.select(trees.template("COUNT(*)")).group_by(trees.column(name), copy=False)
        sizes = [size for (size,) in engine.rows(query.limit(101, copy=False))]
        large = [size for size in sizes if size >= 30 * days]
        if 1 < len(sizes) <= 100 and sum(large) >= 0.7 * sum(sizes):
            scores[name] = sum(large) / sum(sizes), median(sizes)
    return sorted(scores, key=scores.__getitem__, reverse=True)[:2]
