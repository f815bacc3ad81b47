"""Tells a source that is ageing out, by archived files or a rolling window, from one that was corrected."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

from sqlglot import exp

from dq_assets.engines.engine import Engine
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt, PartitionRecord
from dq_assets.project.project import Project
from dq_assets.runs import staging
from dq_assets.runs.stored_rows import StoredRows, kept_for
from dq_assets.sources.file_source import Origin
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets.sql.types import BLANK, TEXT, Schema
from dq_assets.stores.delta.lake import Snapshot

LOOK_BACK = 14  # Days, for the one before that has rows.


def has_left(origin: Origin, version: Attempt | None, day: date | None) -> bool:
    """Nothing of the day is in the source. Rows that a new zone or column puts on another day have not left it."""
    return origin.is_gone(day) and not (version and origin.shared and origin.as_cut_for(version).has_rows(day))


def whole_version(project: Project, origin: Origin, partition: PartitionRecord | None) -> Attempt | None:
    """The attempt that ageing is measured from. That is the published one, unless another saw more of the source."""
    if not (partition and partition.latest.partition_key):
        return None
    version, rolling = partition.published, origin.source.rolling
    history = partial(project.attempts.history, origin.table.name, partition.latest.partition_key)
    if not version:  # A red day must not pass because its bad rows aged out.
        withheld = [each for each in history() if each.outcome == "withheld" and each.rows] if rolling else []
        return max(reversed(withheld), key=_rows_read, default=None)
    if origin.table.file.external and version.remainder is not None:
        return next((e for e in reversed(history()) if e.outcome == "published" and e.remainder is None), version)
    if version.restores:  # The source still holds the rows that were rolled back.
        seen = next((each for each in reversed(history()) if each.rows and not each.restores), version)
        return replace(version, quarantined=max(_rows_read(seen), _rows_read(version)) - (version.rows or 0))
    return version


def has_aged(origin: Origin, partitions: Partitions, version: Attempt) -> bool:
    """Whether what the source has lost since the version, if anything, may have aged out. No rows are compared."""
    if not ((day := version.partition_key) and version.rows):
        return False
    expected = origin.source.rolling or version.remainder is not None
    if not origin.shared:
        had, has = version.source_files, origin.files(day) or {}
        if had is None:  # Ledger format 0002 did not keep the files' names.
            return bool(has) and version.digest is None and version.signature != origin.signature(day)
        # Otherwise a new delivery replaces all of a day's files, and a correction rewrites one.
        return bool(had.keys() - has.keys() and (expected or any(has.get(name) == had[name] for name in had)))
    if version.remainder is not None:
        return True
    # A window loses its oldest rows first, so it has not reached this day while the one before is whole.
    return bool(expected or _rows_short(origin, version)) and (
        (before := _published_before(partitions, day)) is None
        or before.remainder is not None
        or bool(_rows_short(origin, before))
    )


def has_shrunk(origin: Origin, partitions: Partitions, version: Attempt, rows: int) -> bool:
    """Whether it is by ageing that the source has only so many rows for the version's day."""
    return rows < _rows_read(version) and _may_have_aged(origin, partitions, version)


def has_only_aged(project: Project, origin: Origin, partitions: Partitions, day: date | None) -> bool:
    """A `rolling` source has lost some of the day's rows, and has none for it that are not kept here."""
    table, engine, partition = origin.table, origin.engine, partitions[day]
    if not (table.file.load and origin.source.rolling and (version := whole_version(project, origin, partition))):
        return False
    if table.is_repartitioned_since(version) or not _may_have_aged(origin, partitions, version):
        return False
    lake = project.lake.snapshot(table.name)
    if not (stored := kept_for(project, engine, table, lake, partition, version)) or not stored.intact:
        return False
    if version.remainder == remainder_of(origin, day):
        return True
    left = staging.inspect(engine, origin, day, staging.wanted_by(table, lake.schema, frozenset(version.styles or ())))
    rows, quarantine = left.relation, project.lake.quarantined_files(table.name, version.id)
    kept = [stored.rows, *(Relation(read_parquet([str(file)]), stored.rows.schema) for file in quarantine)]
    new = [trees.template(":x IS NOT NULL", x=trees.column(name)) for name in rows.schema if name not in kept[0].schema]
    if left.rows >= _rows_read(version) or (new and engine.count(rows.where(trees.any_of(new)))):
        return False
    return not _count_lacking(engine, rows, kept, rows.schema)


def kept_instead(
    project: Project, engine: Engine, origin: Origin, lake: Snapshot, partitions: Partitions, day: date | None
) -> StoredRows | None:
    """The rows to audit if the day's source has aged out, in part or, where it needs a new verdict, altogether."""
    table = origin.table
    if not table.file.load or not (partition := partitions.get(day)):
        return None
    latest = partition.latest
    if origin.is_gone(day):
        edited = latest.fingerprint.checks != table.fingerprint_on(day).checks
        needs_verdict = partition.altered or edited or latest.outcome == "blocked"
        if not (needs_verdict and has_left(origin, partition.published, day)):
            return None
    elif not has_only_aged(project, origin, partitions, day):
        return None
    return kept_for(project, engine, table, lake, partition, whole_version(project, origin, partition) or latest)


def remainder_of(origin: Origin, day: date | None) -> str:
    """Names what is left of the day in its source."""
    return "" if origin.is_gone(day) else (origin.shared and origin.digest(day)) or origin.signature(day)


def loss_by_ageing(
    engine: Engine,
    origin: Origin,
    partitions: Partitions,
    version: Attempt,
    new: Relation,
    kept: Callable[[], Relation | None],
) -> str:
    """What the version's day would lose because its source has aged, in words. `kept` gives its rows, if it can."""
    if origin.source.rolling is False:
        return ""
    aged = has_aged(origin, partitions, version)
    if not (aged or _has_thinned(origin, version)):
        return ""
    if origin.shared and origin.table.is_repartitioned_since(version):  # Its other rows may now be another day's.
        lost = _rows_short(origin, version)
    else:
        fewer = max((version.rows or 0) - engine.count(new), 0)
        # Rows that were withheld are there to be corrected, so only their number counts.
        old = kept() if version.outcome == "published" else None
        lost = fewer if old is None else _count_lacking(engine, old, [new], new.schema)
        lost = lost if aged or lost == fewer else 0
    if not lost:
        return ""
    if origin.source.rolling:
        return (
            f"{lost:,} that it had have aged out of the source, and the day has changed besides. Put them back "
            "and run it; or roll it back, to do without the change; or waive this, to do without them"
        )
    return (
        f"the source has lost {lost:,} that are published, as if they had aged out. If they have, set `rolling: true` "
        "on the source, and roll the day back. If they were deleted, waive this, or set `rolling: false` and run it"
    )


def _may_have_aged(origin: Origin, partitions: Partitions, version: Attempt) -> bool:
    return has_aged(origin, partitions, version) or _has_thinned(origin, version)


def _has_thinned(origin: Origin, version: Attempt) -> bool:
    """Where days share a folder, any file of it may have been archived."""
    located = origin.located(version.partition_key)
    return bool(origin.shared and located.files and not located.is_one_file and _rows_short(origin, version))


def _rows_read(version: Attempt) -> int:
    return (version.rows or 0) + version.quarantined


def _rows_short(origin: Origin, version: Attempt) -> int:
    return max(_rows_read(version) - origin.as_cut_for(version).count(version.partition_key), 0)


def _published_before(partitions: Partitions, day: date) -> Attempt | None:
    earlier = (partitions.get(day - timedelta(back)) for back in range(1, LOOK_BACK + 1))
    return next((each.published for each in earlier if each and each.published and each.published.rows), None)


def _count_lacking(engine: Engine, rows: Relation, others: Sequence[Relation], types: Schema) -> int:
    """Of the rows, those that none of the others has. They are compared in the source's `types`."""
    shared = [name for name in rows.schema if name in others[0].schema]
    columns = [trees.try_cast(trees.column(name), TEXT if types[name] == BLANK else types[name]) for name in shared]
    lacking: exp.Query = rows.select(*columns)
    for other in others:
        lacking = exp.Except(this=lacking, expression=other.select(*columns), distinct=False)
    return engine.count(Relation.of(lacking, Schema()))
