"""The alerts that follow from attempts and incidents. Each is written in the transaction that records its cause."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from dq_assets.alerts.dedup import Deduplicator, Notification
from dq_assets.alerts.messages import MOST_LINES, command, notice, span
from dq_assets.checks.wording import listing
from dq_assets.ledger.alerts import Kind
from dq_assets.ledger.drift_records import Incident
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionRef, format_key
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, Table
from dq_assets.status.view import StatusView
from dq_assets.status.waivable import waiver_refusal

_ERROR = "an error"  # The cause of an attempt that could not be audited.


def desk_of(project: Project, subject: str, batch: str = "") -> Deduplicator:
    return Deduplicator(project.alerts, project.folder.settings, subject, batch)


def announce(project: Project, table: Table, ended: Sequence[Attempt]) -> None:
    if not ended:
        return
    desk, troubles = desk_of(project, table.name, ended[0].run.batch or ended[0].run.id), _troubles(table, ended)
    good = [each for each in ended if each.outcome in ("published", "closed")]
    for alert in desk.open("late"):
        came = [each for each in ended if (each.light or each in good) and format_key(each.partition_key) in alert.days]
        if came:
            desk.over(
                alert,
                [format_key(each.partition_key) for each in came],
                f"{PartitionRef(table.name, came[-1].partition_key)} has arrived, and is {came[-1].light or 'closed'}.",
            )
    for (kind, causes), attempts in troubles.items():
        days = [format_key(each.partition_key) for each in attempts]
        news = desk.untold(kind, causes, days) or causes
        desk.trouble(kind, causes, days, partial(_notice, project, table, kind, attempts, news))
    for attempt in ended:
        if attempt.outcome == "withheld":
            _resolve_passed(desk, attempt)
    for alert in desk.open("red", "blocked", "crashed"):
        if mended := [each for each in good if format_key(each.partition_key) in alert.days]:
            title = f"{table.name} is back{span([each.partition_key for each in mended])}"
            desk.over(
                alert, [format_key(each.partition_key) for each in mended], _how(mended[-1]), f"Resolved: {title}"
            )
    for alert in desk.open("yellow"):
        clean = [each for each in good if each.light and not set(each.findings) & set(alert.causes)]
        # A warning is over once a later day is free of it. No one is expected to mend the past.
        later = bool(clean) and format_key(clean[-1].partition_key) >= alert.days[-1]
        if clean:
            how = f"{PartitionRef(table.name, clean[-1].partition_key)} has no such finding."
            desk.over(alert, None if later else [format_key(each.partition_key) for each in clean], how)


def _resolve_passed(desk: Deduplicator, withheld: Attempt) -> None:
    """Takes a day that is still red out of the alerts whose causes are all known to be gone."""
    passed = {_ERROR, *(result.name for result in withheld.results if result.status == "pass")}
    blocking = [result.name for result in withheld.results if result.blocks]
    name = PartitionRef(withheld.table, withheld.partition_key)
    for alert in desk.open("red"):
        if passed.issuperset(alert.causes):
            fixed = listing(alert.causes, 3)
            how = f"{name} is no longer red for {fixed}. It is still withheld for {listing(blocking, 3)}."
            desk.over(alert, [format_key(withheld.partition_key)], how, f"Resolved: {fixed}, but {name} is still red")


def _troubles(table: Table, ended: Sequence[Attempt]) -> dict[tuple[Kind, tuple[str, ...]], list[Attempt]]:
    """The attempts, grouped by what is wrong with them."""
    groups: dict[tuple[Kind, tuple[str, ...]], list[Attempt]] = defaultdict(list)
    for attempt in ended:
        if trouble := _trouble(table, attempt):
            kind, causes = trouble
            groups[kind, tuple(sorted(causes))].append(attempt)
    return groups


def _trouble(table: Table, attempt: Attempt) -> tuple[Kind, set[str]] | None:
    if attempt.outcome == "withheld":
        return "red", {each.name for each in attempt.results if each.blocks}
    if attempt.outcome == "error":
        return "red", {_ERROR}
    if attempt.outcome == "blocked" and table.file.subscribers and any(each.red for each in attempt.blockers):
        return "blocked", {each.table for each in attempt.blockers if each.red}
    warnings = {each.name for each in attempt.results if each.failed and not each.waived}
    # A version that was rolled back to has been told of before.
    return ("yellow", warnings) if attempt.outcome == "published" and warnings and not attempt.restores else None


def _notice(
    project: Project, table: Table, kind: Kind, attempts: Sequence[Attempt], causes: Sequence[str]
) -> Notification:
    first = attempts[0]
    failed = [result for result in first.results if result.failed and result.name in causes]
    day = f" ({first.partition_key})" if len(attempts) > 1 else ""
    lines = [f"{result.name}{day}: {result.message}" for result in failed]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = [f"Also failed: {', '.join(result.name for result in failed[MOST_LINES - 1 :])}."]
    state = {"red": "is red and was withheld", "blocked": "is withheld, since an input is red", "yellow": "is yellow"}[
        kind
    ]
    next_ = command("why", table.name, first.partition_key)
    if kind == "red" and waiver_refusal(project, StatusView(project), table, first.partition_key) is None:
        next_ += f'\nIf the data is right after all: {command("waive", table.name, first.partition_key)} --reason "…"'
    title = f"{table.name} {state}{span([each.partition_key for each in attempts])}: {listing(causes, 3)}"
    return notice(
        project,
        table,
        kind,
        title,
        lines or [first.message],
        next_,
        causes,
        f"tables/{table.name}/days/{first.partition_key or 'all'}",
    )


def _how(attempt: Attempt) -> str:
    name, reason = (
        PartitionRef(attempt.table, attempt.partition_key),
        next((each.waived for each in attempt.results if each.waived), None),
    )
    if attempt.restores:
        return f"{name} was rolled back by {attempt.run.user}."
    if reason:
        return f"{name} was published under a waiver: {reason}"
    return (
        f"{name} is published, and is {attempt.light}." if attempt.light else f"{name} is closed: no data is expected."
    )


def announce_incidents(project: Project, table: Table, new: Sequence[Incident], changed: Sequence[Incident]) -> None:
    def told(incidents: Sequence[Incident]) -> Notification:
        lines = [f"Incident {each.id} ({each.first}): {each.sentence}" for each in incidents]
        title = f"{table.name} drifted{span([incidents[0].first])}: {incidents[0].sentence}"
        title = title if len(incidents) == 1 else f"{table.name} has {len(incidents)} drift incidents"
        return notice(
            project,
            table,
            "drift",
            title,
            lines,
            f"dq feedback {incidents[-1].id} real|expected|false-alarm",
            [DRIFT_CHECK],
            f"incidents/{incidents[-1].id}",
        )

    desk = desk_of(project, table.name)
    for incident in (each for each in new if each.open):
        desk.trouble("drift", [str(incident.id)], [str(incident.first)], partial(told, [incident]))
    if past := [
        each for each in new if each.status == "closed"
    ]:  # A backfill's finds are one message, and no news of their recovery follows.
        desk.over(desk.trouble("drift", [str(each.id) for each in past], [""], partial(told, past)), None, None)
    for alert in desk.open("drift"):
        for incident in (each for each in changed if not each.open and [str(each.id)] == alert.causes):
            how = "was not found when its days were judged again" if incident.withdrawn else "is back within its limits"
            desk.over(
                alert,
                None,
                f"Incident {incident.id} {f'was marked {incident.feedback}' if incident.accepted else how}.",
            )
