"""Makes one day's rows, by loading or building them, and writes them to staging."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from dq_assets.audit.quarantine import FAILED_CHECKS
from dq_assets.config.source import ReadOptions
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError, QueryError
from dq_assets.project.table import Table
from dq_assets.sources.conversion.convert import ReadNotes, convert, convert_into
from dq_assets.sources.file_source import Origin, for_day
from dq_assets.sources.raw import RawRows
from dq_assets.sources.reader import reading
from dq_assets.sources.wanted import Expected, Styles
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import TEXT, Schema
from dq_assets.stores.delta.lake import DAY_COLUMN


@dataclass(frozen=True)
class Staged:
    relation: Relation
    rows: int
    bytes: int
    files: Mapping[str, int]  # The rows in each staged file. An external table has none.
    remarks: ReadNotes


def wanted_by(table: Table, published: Schema, styles: Styles) -> Expected:
    implied = table.partition.column if table.partition else None
    return Expected(
        Schema(table.file.columns), published, table.file.sensitive, implied, styles, is_built=not table.file.source
    )


def wanted_after(table: Table, wanted: Expected, staged: Staged) -> Expected:
    """What the next day of a range is read by. A lake's new types end the range, but an external table's do not."""
    schema = staged.relation.schema
    is_sound = table.file.external and not any(schema.get(name) == TEXT for name in staged.remarks.misfits)
    published = wanted.published.merged(schema) if is_sound else wanted.published
    return replace(wanted, published=published, styles=wanted.styles | staged.remarks.styles)


def load(engine: Engine, origin: Origin, day: date | None, wanted: Expected, folder: Path) -> Staged:
    origin.prepare(wanted)
    with reading(origin.located(day)), engine.scope():
        staged = _write(engine, origin.rows(day, wanted), wanted, origin.source, folder)
    if origin.has_changed(day):
        raise DqError("The source changed while it was being read. Run the day again.", origin.located(day).path)
    return staged


def inspect(engine: Engine, origin: Origin, day: date | None, wanted: Expected) -> Staged:
    """An external table is audited where it lies."""
    with reading(origin.located(day)):
        typed = convert(engine, origin.rows(day, wanted), wanted, origin.source)
        rows = engine.count(typed.relation)
        return Staged(typed.relation, rows, origin.bytes(day, rows), {}, typed.remarks)


def build(
    engine: Engine, table: Table, day: date | None, inputs: Mapping[str, Relation], wanted: Expected, folder: Path
) -> Staged:
    with engine.scope():
        try:
            rows = _by_python(engine, table, day, inputs) if table.python else _by_sql(engine, table, day, inputs)
            return _write(
                engine, for_day(engine, RawRows(rows), table, day, ReadOptions()), wanted, ReadOptions(), folder
            )
        except QueryError as error:
            raise DqError(
                str(error), table.python.path if table.python else table.path.parent / str(table.file.sql)
            ) from None


def copy(engine: Engine, rows: Relation, wanted: Expected, folder: Path) -> Staged:
    with engine.scope():
        return _write(engine, RawRows(rows), wanted, ReadOptions(), folder)


def keep_only(engine: Engine, table: Table, staged: Staged, good: Relation, wanted: Expected, folder: Path) -> Staged:
    """Writes staging again with these rows. A column may fit its type once the bad rows are gone."""
    remarks = staged.remarks
    raw = RawRows(
        good,
        remarks.untyped,
        left_out=remarks.left_out,
        error_cells=remarks.error_cells,
        styles=remarks.styles,
    )
    wanted = replace(wanted, styles=wanted.styles | remarks.styles)
    kept = _write(engine, raw, wanted, table.file.source or ReadOptions(), folder, "kept")
    for file in staged.files:
        (folder / Path(file).name).unlink()
    return kept


def _by_sql(engine: Engine, table: Table, day: date | None, inputs: Mapping[str, Relation]) -> Relation:
    for name, rows in inputs.items():
        engine.bind(name, rows)
    return engine.from_user_sql(table.sql or "", day, table.file.dialect)


def _by_python(engine: Engine, table: Table, day: date | None, inputs: Mapping[str, Relation]) -> Relation:
    assert table.python
    frames = {name: engine.builder_frame(rows) for name, rows in inputs.items()}
    with table.python.loaded() as function:
        frame = function(frames, day)
        frame = frame.collect() if type(frame).__name__ == "LazyFrame" else frame
    library, wanted = type(frame).__module__.partition(".")[0], "pyspark" if table.engine == "spark" else "polars"
    if library not in (wanted, "polars") or not getattr(frame, "columns", None):
        name = "Spark" if wanted == "pyspark" else "Polars"
        raise DqError(
            f"`{table.python.name}` must return a {name} frame with columns, not {library}.{type(frame).__name__}.",
            table.python.path,
        )
    return engine.from_frame(frame)


def _write(
    engine: Engine, raw: RawRows, wanted: Expected, options: ReadOptions, folder: Path, name: str = "part"
) -> Staged:
    for reserved in (DAY_COLUMN, FAILED_CHECKS):
        if reserved in raw.relation.schema:
            raise DqError(f"The column name `{reserved}` is reserved. Rename the column.")
    written, remarks = convert_into(engine, raw, wanted, options, lambda rows: engine.write(rows, folder, name))
    return Staged(written.relation, written.rows, written.bytes, written.files, remarks)
