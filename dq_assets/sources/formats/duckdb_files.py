"""A table or view in a DuckDB database file."""

from collections.abc import Sequence
from pathlib import Path

from sqlglot import exp

from dq_assets.errors import DqError, did_you_mean
from dq_assets.sources.formats import ReadContext
from dq_assets.sources.formats.text_file import LocalFile
from dq_assets.sources.raw import RawRows
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, Session


def read(context: ReadContext, files: Sequence[LocalFile]) -> list[RawRows]:
    return [RawRows(_table(context.session, file.path, context.options.table)) for file in files]


def _table(session: Session, file: Path, name: str | None) -> Relation:
    database = session.attach(file)
    listing = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = :name ORDER BY ALL"
    tables = {
        f"{schema}.{table}".lower(): (schema, table)
        for schema, table in session.rows(trees.template(listing, name=database))
    }
    lowered = (name or "").lower()
    matches = [key for key in tables if not name or lowered in (key, key.partition(".")[2])]
    if len(matches) != 1:
        what = f"There is no one table `{name}`." if name else "Set `table` to the table to read."
        raise DqError(f"{what} {did_you_mean(lowered, tables)}", file)
    schema, table = map(trees.identifier, tables[matches[0]])
    source = exp.Table(this=table, db=schema, catalog=trees.identifier(database))
    return Relation(source, session.describe(trees.select([exp.Star()], source)))
