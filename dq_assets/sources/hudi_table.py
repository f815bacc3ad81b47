"""Apache Hudi tables, as of their latest commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.errors import DqError, needs
from dq_assets.places import is_remote
from dq_assets.sources.locate import Located
from dq_assets.sources.text_file import scratch_file
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, Session, read_parquet
from dq_assets.sql.types import Schema


def read_hudi(session: Session, located: Located, scratch: Path) -> Relation:
    import pyarrow.parquet as pq

    with _opened(located) as table:
        slices = table.get_file_slices()
        files = [str(located.root / each.base_file_relative_path()) for each in slices if not each.has_log_files()]
        reader = table.create_file_group_reader_with_options()
        # A file with a log holds only part of its rows' story, so those are merged one at a time.
        for each in (one for one in slices if one.has_log_files()):
            batch = reader.read_file_slice(each)
            with pq.ParquetWriter(copy := scratch_file(scratch), batch.schema) as writer:
                writer.write_batch(batch)
            files.append(str(copy))
        if not files:
            pq.write_table(table.get_schema().empty_table(), copy := scratch_file(scratch))
            files.append(str(copy))
    source = read_parquet(files, union_by_name=True)
    found = session.describe(trees.select([exp.Star()], source))
    schema = Schema((name, type_) for name, type_ in found.items() if not name.startswith("_hoodie_"))
    return Relation.of(trees.select(map(trees.column, schema), source), schema)


def hudi_bytes(located: Located) -> int:
    """Of the files that its commits leave standing."""
    with _opened(located) as table:
        return sum(each.total_size_bytes() for each in table.get_file_slices())


@contextmanager
def _opened(located: Located) -> Iterator[Any]:
    hudi = needs("hudi", "hudi")
    try:
        root = located.root if is_remote(located.root) else located.root.absolute()
        yield hudi.HudiTable(str(root), dict(located.options) if is_remote(root) else {})
    except Exception as error:  # Its errors have no class of their own.
        raise DqError(f"This Hudi table cannot be read: {str(error).splitlines()[0]}", located.path) from None
