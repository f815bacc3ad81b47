"""Data that is in no project: a path or a frame, as typed rows."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dq_assets.config.source import ReadOptions
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.sources.conversion.convert import Typed, convert, convert_into
from dq_assets.sources.expected import Expected
from dq_assets.sources.locate import locate
from dq_assets.sources.raw import RawRows
from dq_assets.sources.reader import read, reading
from dq_assets.sql.types import TEXT, Schema, repeated


def open_data(
    engine: Engine,
    data: Any,
    options: ReadOptions,
    declared: Schema,
    as_text: Callable[[Schema], Collection[str]] = lambda schema: (),
    base: Path = Path(),
    marked: tuple[str, ...] = (),
) -> Typed:
    """`as_text` names the columns of a text file whose types need not, or must not, be guessed."""
    if not isinstance(data, str | os.PathLike):
        return convert(engine, RawRows(engine.from_frame(_frame(data))), Expected(declared), options)
    listing = locate(os.fspath(data), base)
    if not listing.files:
        raise DqError("There is no such file, or the folder or glob holds no data files.", listing.path)
    engine.register_filesystem(listing.root)
    with reading(listing):
        expected = Expected(declared, marked=marked)
        raw = read(engine.local, listing, options, engine.scratch, expected)
        if raw is None:
            raise DqError("The file is empty: it has not even a header.", listing.path)
        schema = raw.relation.schema
        kept = [name for name in as_text(schema) if name not in declared and schema[name] == TEXT]
        if not raw.text_bytes:
            typed = convert(engine, raw, expected, options, kept)
            return replace(typed, relation=engine.cache(typed.relation, 0))
        store = partial(engine.cache, text_bytes=raw.text_bytes)
        return Typed(*convert_into(engine, raw, expected, options, store, kept))


def _frame(data: Any) -> Any:
    library = type(data).__module__.partition(".")[0]
    if library == "polars" and hasattr(data, "collect"):
        data = data.collect()
    elif hasattr(data, "read_all"):  # A stream can be read only once.
        data = data.read_all()
    elif library not in ("polars", "pandas", "pyarrow", "pyspark"):
        raise DqError(f"The data must be a path or a Polars, pandas, Arrow or Spark frame, not {type(data).__name__}.")
    elif library == "pandas" and any(data.index.names) and not set(data.index.names) & set(data.columns):
        data = data.reset_index()
    names = data.column_names if hasattr(type(data), "column_names") else data.columns
    if (name := repeated(names)) is not None:
        raise DqError(f"Several columns are named `{name}`, in one letter case or another. Rename all but one.")
    return data
