"""Removes from every store the values of a table's columns that were marked after they were stored."""

import hashlib
from dataclasses import replace
from datetime import date

from dq_assets.ledger import erasure
from dq_assets.ledger.drift import DriftLedger
from dq_assets.ledger.properties import read_property, write_property
from dq_assets.ledger.records import new_id
from dq_assets.ledger.stamps import touch
from dq_assets.project.drift import DRIFT, STATISTICS, DriftFingerprint
from dq_assets.project.masking.mask import TableMask, erased_property
from dq_assets.project.masking.series import HiddenSeries
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.sql import trees
from dq_assets.status.summaries import SummaryCache
from dq_assets.stores.delta.lake import Part

_COMPACTED = "compacted under marks"


def erase_marked(project: Project, table: Table) -> None:
    """Reads one property unless marks have changed. It takes the table's locks, so the caller must hold none.

    Each step can be done again, and the property is written last, so the next call finishes what a kill cut short.
    """
    database, key = project.database, table.sensitive.key if table.sensitive else None
    if read_property(database, erased_property(table.name)) == key:
        return
    if key is None or _erase(project, table):
        write_property(database, erased_property(table.name), key)
    project.mask.refresh()


def _erase(project: Project, table: Table) -> bool:
    """Returns whether nothing is left to do."""
    database, mask = project.database, TableMask(project.database, table)
    # A run that began under the old marks has yet to store its results.
    at_rest = not any(map(database.is_held, erasure.running_leases(database, table.name)))
    with database.lock(table.name), database.connect(write=True) as connection:
        # Alerts go first, since what they quote is looked up in the records that follow.
        alerts = erasure.rewrite_alerts(database, [table.name, table.name + DRIFT], mask.alerts)
        if erasure.rewrite_attempts(database, table.name, mask.attempt) or alerts:
            touch(connection, table.name)
            write_property(database, _COMPACTED, None)
    if table.sensitive.hides_any:
        with database.lock(table.name + STATISTICS):
            _erase_drift(project, table)
    SummaryCache.path(project).unlink(missing_ok=True)  # It quotes messages and incidents.
    return _compact(project) and at_rest


def _erase_drift(project: Project, table: Table) -> None:
    database, hidden = project.database, TableMask(project.database, table).series
    ledger, rewritten = DriftLedger(database), _erase_series(project, hidden)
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
            write_property(database, _COMPACTED, None)


def _erase_series(project: Project, hidden: HiddenSeries) -> list[date]:
    """Writes the days that hold such series again, and deletes every other version. Returns those days."""
    lake, name = project.lake, hidden.table.name + STATISTICS
    snapshot, write_id, parts = lake.snapshot(name), new_id(), []
    if snapshot.version is None:
        return []
    from dq_assets.drift.statistics import SCHEMA, stored  # It brings in NumPy and Polars.
    from dq_assets.status.statistics import hidden_rows

    with project.engine() as engine:
        if (condition := hidden_rows(engine, snapshot, hidden)) is not None:
            for (day,) in engine.rows(stored(snapshot).select(trees.column("day"), where=condition).distinct()):
                rows = stored(snapshot, [day]).where(trees.negated(condition))
                parts.append(Part(day, write_id, engine.write(rows, lake.staging(name, write_id), str(day)).files))
    if parts:
        lake.publish(name, snapshot, parts, SCHEMA, "day", [])
    lake.discard(name, "")  # With whatever a killed run left there.
    current = {file.rpartition("/")[2] for files in lake.snapshot(name).files.values() for file in files}
    for file in list(lake.folder(name).glob("day=*/*.parquet")):
        if file.name not in current:
            file.unlink(missing_ok=True)
    return [part.key for part in parts if part.key]


def _compact(project: Project) -> bool:
    """Once for each state of the project's marks even if no row changed, since deleted rows may have held values."""
    marks = hashlib.sha256("".join(table.sensitive.key for table in project.tables.values()).encode()).hexdigest()
    if read_property(project.database, _COMPACTED) == marks:
        return True
    if done := erasure.compact(project.database):
        write_property(project.database, _COMPACTED, marks)
    return done
