"""Key-value properties of the ledger itself, such as which lake it belongs to."""

import sqlalchemy as sa

from dq_assets.ledger.database import Database
from dq_assets.ledger.tables import properties


def read_properties(database: Database) -> dict[str, str]:
    return database.read_pairs(sa.select(properties))


def read_property(database: Database, name: str) -> str | None:
    """Reads one alone, since a large project has one for each table."""
    return database.read_pairs(sa.select(properties).where(properties.c.name == name)).get(name)


def write_property(database: Database, name: str, value: str | None) -> None:
    """None removes it."""
    with database.connect(write=True) as connection:
        connection.execute(properties.delete().where(properties.c.name == name))
        if value is not None:
            connection.execute(properties.insert().values(name=name, value=value))
