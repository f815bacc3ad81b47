"""A table or view in a DuckDB database file."""

from pathlib import Path

from sqlglot import exp

from dq_assets.errors import DqError, did_you_mean
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, Session


def read_table(session: Session, file: Path, name: str | None) -> Relation:
    database = session.attach(file)
    listing = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = :name ORDER BY ALL"
    tables = {
        f"{schema}.{table}".lower(): (schema, table)
        for schema, table in session.rows(trees.template(listing, name=database))
    }
    wanted = (name or "").lower()
    found = [key for key in tables if not name or wanted in (key, key.partition(".")[2])]
    if len(found) != 1:
        what = f"There is no one table `{name}`." if name else "Set `table` to the table to read."
        raise DqError(f"{what} {did_you_mean(wanted, tables)}", file)
    schema, table = map(trees.identifier, tables[found[0]])
    source = exp.Table(this=table, db=schema, catalog=trees.identifier(database))
    return Relation(source, session.describe(trees.select([exp.Star()], source)))
