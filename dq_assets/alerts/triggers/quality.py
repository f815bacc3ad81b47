"""The alerts that follow from attempts and incidents. Each is written in the transaction that records its cause."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from dq_assets.alerts.dedup import Deduplicator
from dq_assets.alerts.messages import MAX_LINES, Notification, on_days, table_notification
from dq_assets.checks.wording import listing
from dq_assets.ledger.records import Alert, Attempt, Incident, Kind
from dq_assets.partitions import PartitionKey, PartitionRef, format_key
from dq_assets.project.commands import command
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, Table
from dq_assets.status.view import StatusView
from dq_assets.status.waivable import waiver_refusal

_ERROR = "an error"  # The cause of an attempt that could not be audited.
_STATES = {"red": "is red and was withheld", "blocked": "is withheld, since an input is red", "yellow": "is yellow"}


def alert_on_attempts(project: Project, table: Table, ended: Sequence[Attempt]) -> None:
    """Opens alerts for what these attempts found, and resolves those that they fix."""
    if not ended:
        return
    alerts = Deduplicator(project, table.name, ended[0].run.invocation or ended[0].run.id)
    succeeded = [attempt for attempt in ended if attempt.outcome in ("published", "closed")]
    for alert in alerts.open_alerts("late"):
        if arrived := _within(alert, [attempt for attempt in ended if attempt.light or attempt in succeeded]):
            body = f"{_name(arrived[-1])} has arrived, and is {arrived[-1].light or 'closed'}."
            alerts.resolve(alert, _keys(arrived), body)
    for (kind, causes), attempts in _by_problem(table, ended).items():
        to_name = alerts.new_causes(kind, causes, _keys(attempts)) or causes
        alerts.report(kind, causes, _keys(attempts), partial(_notification, project, table, kind, attempts, to_name))
    for attempt in ended:
        if attempt.outcome == "withheld":
            _resolve_passed(alerts, attempt)
    for alert in alerts.open_alerts("red", "blocked", "crashed"):
        if fixed := _within(alert, succeeded):
            title = f"Resolved: {table.name} is back{on_days(_keys(fixed))}"
            alerts.resolve(alert, _keys(fixed), _recovery(fixed[-1]), title)
    for alert in alerts.open_alerts("yellow"):
        clean = [attempt for attempt in succeeded if attempt.light and set(alert.causes).isdisjoint(attempt.findings)]
        if clean:
            # A warning is resolved once a later partition is free of it. No one is expected to fix the past.
            is_later = format_key(clean[-1].partition_key) >= alert.days[-1]
            alerts.resolve(alert, None if is_later else _keys(clean), f"{_name(clean[-1])} has no such finding.")


def _name(attempt: Attempt) -> PartitionRef:
    return PartitionRef(attempt.table, attempt.partition_key)


def _keys(attempts: Sequence[Attempt]) -> list[PartitionKey]:
    return [attempt.partition_key for attempt in attempts]


def _within(alert: Alert, attempts: Sequence[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if format_key(attempt.partition_key) in alert.days]


def _resolve_passed(alerts: Deduplicator, withheld: Attempt) -> None:
    """Takes a partition that is still red out of the alerts whose causes are all known to be gone."""
    passed = {_ERROR, *(result.name for result in withheld.results if result.status == "pass")}
    blocking = [result.name for result in withheld.results if result.blocks]
    for alert in alerts.open_alerts("red"):
        if passed.issuperset(alert.causes):
            name, fixed = _name(withheld), listing(alert.causes, 3)
            body = f"{name} is no longer red for {fixed}. It is still withheld for {listing(blocking, 3)}."
            alerts.resolve(alert, [withheld.partition_key], body, f"Resolved: {fixed}, but {name} is still red")


def _by_problem(table: Table, attempts: Sequence[Attempt]) -> dict[tuple[Kind, tuple[str, ...]], list[Attempt]]:
    """The attempts that call for an alert, grouped by its kind and causes."""
    groups: dict[tuple[Kind, tuple[str, ...]], list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        red_inputs = {blocker.table for blocker in attempt.blockers if blocker.red}
        warnings = {result.name for result in attempt.results if result.failed and not result.waived}
        kind: Kind
        if attempt.outcome == "withheld":
            kind, causes = "red", {result.name for result in attempt.results if result.blocks}
        elif attempt.outcome == "error":
            kind, causes = "red", {_ERROR}
        elif attempt.outcome == "blocked" and table.file.subscribers and red_inputs:
            kind, causes = "blocked", red_inputs
        elif attempt.outcome == "published" and warnings and not attempt.restores:  # A restored one has had its alert.
            kind, causes = "yellow", warnings
        else:
            continue
        groups[kind, tuple(sorted(causes))].append(attempt)
    return groups


def _notification(
    project: Project, table: Table, kind: Kind, attempts: Sequence[Attempt], causes: Sequence[str]
) -> Notification:
    first, key = attempts[0], attempts[0].partition_key
    failed = [result for result in first.results if result.failed and result.name in causes]
    day = f" ({key})" if len(attempts) > 1 else ""
    lines = [f"{result.name}{day}: {result.message}" for result in failed] or [first.message]
    if len(lines) > MAX_LINES:
        lines[MAX_LINES - 1 :] = [f"Also failed: {', '.join(result.name for result in failed[MAX_LINES - 1 :])}."]
    next_step = command("why", table.name, key)
    if kind == "red" and waiver_refusal(project, StatusView(project), table, key) is None:
        next_step += f'\nIf the data is right after all: {command("waive", table.name, key)} --reason "…"'
    title = f"{table.name} {_STATES[kind]}{on_days(_keys(attempts))}: {listing(causes, 3)}"
    page = f"tables/{table.name}/days/{key or 'all'}"
    return table_notification(project, table, kind, title, lines, next_step, causes, page)


def _recovery(attempt: Attempt) -> str:
    if attempt.restores:
        return f"{_name(attempt)} was rolled back by {attempt.run.user}."
    if reason := next((result.waived for result in attempt.results if result.waived), None):
        return f"{_name(attempt)} was published under a waiver: {reason}"
    if attempt.light:
        return f"{_name(attempt)} is published, and is {attempt.light}."
    return f"{_name(attempt)} is closed: no data is expected."


def alert_on_incidents(project: Project, table: Table, new: Sequence[Incident], changed: Sequence[Incident]) -> None:
    def compose(incidents: Sequence[Incident]) -> Notification:
        first, last = incidents[0], incidents[-1]
        title = f"{table.name} drifted on {first.first}: {first.sentence}"
        if len(incidents) > 1:
            title = f"{table.name} has {len(incidents)} drift incidents"
        lines = [f"Incident {incident.id} ({incident.first}): {incident.sentence}" for incident in incidents]
        next_step, page = f"dq feedback {last.id} real|expected|false-alarm", f"incidents/{last.id}"
        return table_notification(project, table, "drift", title, lines, next_step, [DRIFT_CHECK], page)

    alerts = Deduplicator(project, table.name)
    for incident in new:
        if incident.open:
            alerts.report("drift", [str(incident.id)], [incident.first], partial(compose, [incident]))
    # The past incidents that a backfill finds are one message, and no recovery follows.
    if past := [incident for incident in new if incident.status == "closed"]:
        alert = alerts.report("drift", [str(incident.id) for incident in past], [None], partial(compose, past))
        alerts.resolve(alert, None, None)
    for alert in alerts.open_alerts("drift"):
        for incident in changed:
            if not incident.open and alert.causes == [str(incident.id)]:
                alerts.resolve(alert, None, f"Incident {incident.id} {_why_closed(incident)}.")


def _why_closed(incident: Incident) -> str:
    if incident.accepted:
        return f"was marked {incident.feedback}"
    return "was not found when its days were evaluated again" if incident.withdrawn else "is back within its limits"
