"""Rewrites the texts and samples of stored records in place, and frees SQLite's copies of the old ones."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import sqlalchemy as sa

from dq_assets.ledger import rows
from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.database import Database
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.tables import alerts, attempts, facts, outbox, results

_CHUNK = 500
_OF_ATTEMPT = ("message", "column_types", "source_styles")
_OF_RESULT = ("message", "value_json", "column_names", "samples", "query_text")


def read_fact(database: Database, name: str) -> str | None:
    """One alone, since there is one for each table."""
    with database.connect() as connection:
        value: str | None = connection.scalar(sa.select(facts.c.value).where(facts.c.name == name))
    return value


def stored_attempts(database: Database, table: str, only_failed: bool = False) -> Iterator[Attempt]:
    """All of the table's, unmasked and with their results."""
    query = sa.select(attempts.c.id).where(attempts.c.table_name == table)
    failed = (attempts.c.outcome == "error") | (attempts.c.failed_checks != "")
    with database.connect() as connection:
        ids = connection.scalars(query.where(failed) if only_failed else query).all()
    unmasked = Attempts(database)
    for start in range(0, len(ids), _CHUNK):
        yield from unmasked.with_results(unmasked.get(ids[start : start + _CHUNK]))


def rewrite_attempts(database: Database, table: str, masked: Callable[[Attempt], Attempt]) -> bool:
    """Returns whether any changed."""
    changed = False
    with database.connect(write=True) as connection:
        for old in stored_attempts(database, table):
            if (new := masked(old)) == old:
                continue
            changed, row = True, rows.attempt_row(new)
            connection.execute(attempts.update().where(attempts.c.id == new.id), {key: row[key] for key in _OF_ATTEMPT})
            for position, result in enumerate(new.results):
                if result != old.results[position]:
                    row = rows.result_row(new, position, result)
                    same = (results.c.attempt_id == new.id) & (results.c.position == position)
                    connection.execute(results.update().where(same), {key: row[key] for key in _OF_RESULT})
    return changed


def rewrite_alerts(
    database: Database, subjects: Sequence[str], masked: Callable[[str, str, str], tuple[str, str]]
) -> bool:
    """`masked` takes a kind, a title and a body. An outbox message that ends its alert has the kind `resolved`."""
    kind = sa.case((outbox.c.tone == "success", "resolved"), else_=alerts.c.kind)
    queries = {
        alerts: sa.select(alerts.c.id, alerts.c.kind, alerts.c.title, alerts.c.body),
        outbox: sa.select(outbox.c.id, kind, outbox.c.title, outbox.c.body).join_from(outbox, alerts),
    }
    changed = False
    with database.connect(write=True) as connection:
        for table, query in queries.items():
            for id_, own_kind, title, body in connection.execute(query.where(alerts.c.subject.in_(subjects))).all():
                if (new := masked(own_kind, title, body)) != (title, body):
                    changed = True
                    connection.execute(table.update().where(table.c.id == id_).values(title=new[0], body=new[1]))
    return changed


def subject_and_kind(database: Database, alert_id: int | None) -> tuple[str, str]:
    with database.connect() as connection:
        row = connection.execute(sa.select(alerts.c.subject, alerts.c.kind).where(alerts.c.id == alert_id)).first()
    return (row.subject, row.kind) if row else ("", "")


def running_leases(database: Database, table: str) -> Sequence[str]:
    query = sa.select(attempts.c.lease).where(attempts.c.table_name == table, attempts.c.outcome == "running")
    with database.connect() as connection:
        return connection.scalars(query.distinct()).all()


def compact(database: Database) -> bool:
    """SQLite keeps replaced text in free pages and in its log. Returns False if a reader kept the log in use."""
    with database.connect() as connection:
        engine = connection.engine
    if engine.name != "sqlite":
        return True
    with database.lock("vacuum"), closing(engine.raw_connection()) as raw:  # VACUUM cannot be in a transaction.
        cursor = raw.cursor()
        try:
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except engine.dialect.loaded_dbapi.OperationalError:  # Locked, or the disk is full.
            return False
        [(busy, _, _)] = cursor.fetchall()
    return not busy
