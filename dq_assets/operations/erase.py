"""Removes from every store the values of a table's columns that were marked after they were stored."""

import hashlib
from dataclasses import replace

from dq_assets.ledger import erasure
from dq_assets.ledger.drift import DriftLedger
from dq_assets.ledger.facts import write_fact
from dq_assets.ledger.marks import touch
from dq_assets.project.drift import DRIFT, STATISTICS, DriftFingerprint
from dq_assets.project.masking.mask import TableMask, erased_fact
from dq_assets.project.project import Project
from dq_assets.project.table import Table

_COMPACTED = "compacted under marks"


def erase_marked(project: Project, table: Table) -> None:
    """Reads one fact unless marks have changed. It takes the table's locks, so the caller must hold none.

    Each step can be done again, and the fact is written last, so the next call finishes what a kill cut short.
    """
    database, key = project.database, table.sensitive.key if table.sensitive else None
    if erasure.read_fact(database, erased_fact(table.name)) == key:
        return
    if key is None or _erase(project, table):
        write_fact(database, erased_fact(table.name), key)
    project.mask.refresh()


def _erase(project: Project, table: Table) -> bool:
    """Returns whether nothing is left to do."""
    database, mask = project.database, TableMask(project, table)
    # A run that began under the old marks has yet to store its results.
    at_rest = not any(map(database.is_held, erasure.running_leases(database, table.name)))
    with database.lock(table.name), database.connect(write=True) as connection:
        # Alerts go first, since what they quote is looked up in the records that follow.
        alerts = erasure.rewrite_alerts(database, [table.name, table.name + DRIFT], mask.alerts)
        if erasure.rewrite_attempts(database, table.name, mask.attempt) or alerts:
            touch(connection, table.name)
            write_fact(database, _COMPACTED, None)
    if table.sensitive.hides_any:
        with database.lock(table.name + STATISTICS):
            _erase_drift(project, table)
    (project.folder.state / "status.json").unlink(missing_ok=True)  # It quotes messages and incidents.
    return _compact(project) and at_rest


def _erase_drift(project: Project, table: Table) -> None:
    database, hidden = project.database, TableMask(project, table).series
    ledger, rewritten = DriftLedger(database), []
    if project.lake.snapshot(table.name + STATISTICS).version is not None:
        from dq_assets.project.masking.statistics import erase_series  # It brings in NumPy and Polars.

        rewritten = erase_series(project, hidden)
    with database.connect(write=True):
        incidents = [new for old in ledger.incidents(table.name) if (new := hidden.incident(old)) != old]
        known, profile = ledger.days(table.name), ledger.profile(table.name)
        days = {day: hidden.day(record) for day, record in known.items()}
        # These now hold what the present marks allow, and are measured again if a mark is lifted.
        for day in days.keys() & set(rewritten) - set(hidden.outdated):
            days[day] = replace(days[day], values_config=DriftFingerprint.of(table).values)
        changed = [record for day, record in days.items() if record != known[day]]
        if incidents or changed or hidden.profile(profile) != profile:
            ledger.save(table.name, incidents, changed, hidden.profile(profile))
            write_fact(database, _COMPACTED, None)


def _compact(project: Project) -> bool:
    """Once for each state of the project's marks even if no row changed, since deleted rows may have held values."""
    marks = hashlib.sha256("".join(table.sensitive.key for table in project.tables.values()).encode()).hexdigest()
    if erasure.read_fact(project.database, _COMPACTED) == marks:
        return True
    if done := erasure.compact(project.database):
        write_fact(project.database, _COMPACTED, marks)
    return done
