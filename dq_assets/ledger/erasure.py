"""Rewrites the texts and samples of stored records in place, and frees SQLite's copies of the old ones."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import sqlalchemy as sa

from dq_assets.ledger.attempts import Attempts, chunks
from dq_assets.ledger.database import Database
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.tables import alerts, attempts, outbox, results


def stored_attempts(database: Database, table: str, only_failed: bool = False) -> Iterator[Attempt]:
    """Yields the table's attempts, unmasked and with their results."""
    query = sa.select(attempts.c.id).where(attempts.c.table == table)
    if only_failed:
        query = query.where((attempts.c.outcome == "error") | (attempts.c.failed_checks != ""))
    unmasked = Attempts(database)
    for ids in chunks(database.read_column(query)):
        yield from unmasked.with_results(unmasked.get(ids))


def rewrite_attempts(database: Database, table: str, masked: Callable[[Attempt], Attempt]) -> bool:
    """Replaces what can quote values in the table's attempts and results. Returns whether any changed."""
    changed = False
    with database.connect(write=True) as connection:
        for old in stored_attempts(database, table):
            new = masked(old)
            if new == old:
                continue
            changed = True
            update = attempts.update().where(attempts.c.id == new.id)
            connection.execute(update.values(message=new.message, schema=new.schema, styles=new.styles))
            for position, result in enumerate(new.results):
                if result != old.results[position]:
                    update = results.update().where(results.c.attempt_id == new.id, results.c.position == position)
                    fields = ("message", "value", "columns", "samples", "query")
                    connection.execute(update, {name: getattr(result, name) for name in fields})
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
            for id_, message_kind, title, body in connection.execute(query.where(alerts.c.subject.in_(subjects))).all():
                if (new := masked(message_kind, title, body)) != (title, body):
                    changed = True
                    connection.execute(table.update().where(table.c.id == id_).values(title=new[0], body=new[1]))
    return changed


def subject_and_kind(database: Database, alert_id: int | None) -> tuple[str, str]:
    rows = database.read(sa.select(alerts.c.subject, alerts.c.kind).where(alerts.c.id == alert_id))
    return (rows[0]["subject"], rows[0]["kind"]) if rows else ("", "")


def running_leases(database: Database, table: str) -> Sequence[str]:
    query = sa.select(attempts.c.lease).where(attempts.c.table == table, attempts.c.outcome == "running")
    return database.read_column(query.distinct())


def compact(database: Database) -> bool:
    """Frees the old text in SQLite's free pages and log. Returns False if a reader kept the log in use."""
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
