"""Groups a table's files by their nested fields, so that each group can be read by itself.

DuckDB 2.0.1 stops with an internal error where one scan meets a file whose struct is NULL in some rows and lacks an
inner struct that another file has.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from dq_assets.sql import paths, types
from dq_assets.sql.types import Schema


def by_shape(schema: Schema, files: Sequence[str], path_of: Callable[[str], Path]) -> list[Sequence[str]]:
    """One group, with no file opened, unless the table has a struct as a field of another."""
    inner = (path for path in paths.walk(schema) if path.steps and path.steps[-1].kind == "field")
    if len(files) < 2 or not any(types.shape(path.type) == "struct" for path in inner):
        return [files]
    groups: dict[object, list[str]] = defaultdict(list)
    for file in files:
        try:
            groups[_nested_types(path_of(file))].append(file)
        except OSError, ValueError:  # The engine will say what is wrong with it.
            groups[None].append(file)
    return list(groups.values())


@lru_cache(maxsize=65536)
def _nested_types(file: Path) -> frozenset[str]:
    import pyarrow.parquet as pq

    with file.open("rb") as stream:
        return frozenset(f"{field.name} {field.type}" for field in pq.read_schema(stream) if field.type.num_fields)
