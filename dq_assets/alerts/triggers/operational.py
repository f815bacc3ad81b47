"""Alerts that come from no check of ours: late partitions, crashes, mistakes, lost data, and other assets' checks."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from dq_assets.alerts.dedup import LOST_SOURCE, MISTAKE, OUTSIDE_CHANGE, WHOLE_TABLE, Deduplicator
from dq_assets.alerts.messages import Notification, on_days, table_notification
from dq_assets.alerts.routes import routes_for
from dq_assets.checks.wording import listing
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt, Kind
from dq_assets.partitions import PartitionKey, PartitionRef, format_key
from dq_assets.project.commands import command
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, Table
from dq_assets.status.lateness import overdue
from dq_assets.status.view import StatusView


def alert_on_late(
    project: Project, view: StatusView, table: Table, ready: Collection[PartitionKey] = (), busy: Collection[str] = ()
) -> dict[PartitionKey, str]:
    """Alerts on the partitions that have just become late, and returns why each is. `ready` ones are about to run."""

    def is_held_up(table: Table, key: PartitionKey) -> bool:
        """Whether it waits, directly or not, for an input that is late itself or is being run."""
        blockers = view.gate_result(table, key).blockers
        inputs = [(blocker.table, blocker.partition_key) for blocker in blockers if blocker.table != table.name]
        return any(
            name in busy or input_key in view.late(name) or is_held_up(project.tables[name], input_key)
            for name, input_key in inputs
        )

    late = view.late(table.name)
    at_fault = [key for key in late if key not in ready and not is_held_up(table, key)]
    if not late and not Deduplicator(project, table.name).open_alerts("late"):
        return {}
    with _locked(project, table.name, lock=table.name) as alerts:
        still_late = overdue(table, project.attempts.partitions(table.name))  # A run may have ended since the view.
        for alert in alerts.open_alerts("late"):
            alerts.resolve(
                alert, set(alert.days) - set(map(format_key, still_late)), f"{table.name} is no longer late."
            )
        reported = {key for alert in alerts.open_alerts("late") for key in alert.days}
        if new := [key for key in at_fault if key in still_late and format_key(key) not in reported]:
            title, next_step = f"{table.name} is late{on_days(new)}", command("why", table.name, new[-1])
            compose = partial(table_notification, project, table, "late", title, [late[new[-1]]], next_step)
            alerts.report("late", ["late"], new, compose)
        return {key: late[key] for key in new}


def alert_on_crash(project: Project, table: Table, asset: str, keys: Sequence[PartitionKey], message: str) -> None:
    """`asset` is the table's name, or its drift asset's, whose crash blocks only what blocks on drift."""
    title, next_step = f"{asset} crashed{on_days(keys)}", command("run", table.name, keys[0])
    kind: Kind = "crashed" if asset == table.name else "check"
    compose = partial(table_notification, project, table, kind, title, [message], next_step, [DRIFT_CHECK])
    with _locked(project, asset) as alerts:
        alerts.report("crashed", ["crashed"], keys, compose)


def alert_on_unreadable(project: Project, table: Table, error: str | None) -> None:
    """The table's source cannot be read or, with no `error`, can again."""
    if error:
        title = f"The source of {table.name} cannot be read"
        notification = table_notification(project, table, "crashed", title, [error], command("run", table.name, None))
        _report_whole(project, table.name, "unreadable", notification)
    else:
        _resolve_whole(project, table.name, "unreadable", "It can be read again.")


def alert_on_mistakes(project: Project) -> None:
    """Alerts once on each table whose files have a mistake, and resolves the alerts of those that are fixed."""
    broken = {name[:255]: table for name, table in project.broken.items() if table.cause == name}
    reported = {alert.subject for alert in project.alerts.alerts(only_open=True) if MISTAKE in alert.causes}
    for subject in broken.keys() - reported:
        table = broken[subject]
        stopped = [name for name, other in project.broken.items() if other.cause == table.name and other is not table]
        title = f"{table.name} has a mistake in its files, and does not run"
        body = f"Next: dq validate\n\n{table.error}\n\nStopped downstream: {listing(stopped, 12) or 'nothing'}."
        routes = routes_for(project, "crashed", table.name, table.audience)
        _report_whole(project, subject, MISTAKE, Notification(title, body, routes))
    for subject in reported - broken.keys():
        _resolve_whole(project, subject, MISTAKE, "Its files no longer have the mistake.")


def alert_on_broken_settings(project: Project, error: str) -> None:
    """dq.yaml has a mistake. `project` is the last that could be opened."""
    title, body = "dq.yaml has a mistake, and nothing runs", f"Next: dq validate\n\n{error}"
    _report_whole(project, "dq.yaml", MISTAKE, Notification(title, body, routes_for(project, "crashed")))


def alert_on_outdated_definitions(project: Project, names: Sequence[str]) -> None:
    """Dagster has long had outdated definitions of these tables or, with no `names`, has not."""
    cause, title = "outdated definitions", "Dagster has not read the edited tables"
    body = f"Next: reload the code location in Dagster.\n\nUntil then the sensor starts no run of {listing(names, 12)}."
    if names:
        _report_whole(project, "dq.yaml", cause, Notification(title, body, routes_for(project, "crashed")))
    else:
        _resolve_whole(project, "dq.yaml", cause, "It has read them.")


def alert_on_outside_change(project: Project, table: Table, partitions: Partitions) -> None:
    """These partitions were changed in the lake from outside or, if they are not `altered`, are as they were again."""
    alerts = Deduplicator(project, table.name)
    altered = [key for key, partition in partitions.items() if partition.altered]
    for alert in alerts.open_alerts("red", cause=OUTSIDE_CHANGE):
        alerts.resolve(alert, partitions.keys() - altered, "Its files are as they were audited again.")
    if altered:
        first = altered[0]
        title = f"{table.name} was changed in the lake from outside{on_days([key for key in altered if key])}"
        lines = [
            f"{PartitionRef(table.name, first)}: {partitions[first].altered}. Its gate is shut.",
            f"To keep the rows as they are now, if they pass their checks: {command('audit', table.name, first)}",
        ]
        compose = partial(table_notification, project, table, "red", title, lines, command("run", table.name, first))
        alerts.report("red", [OUTSIDE_CHANGE], altered, compose)


def alert_on_lost_source(project: Project, table: Table, attempts: Sequence[Attempt]) -> None:
    """An external table's data is gone from partitions that had passed."""
    if keys := [attempt.partition_key for attempt in attempts]:
        title = f"{table.name} has lost its source{on_days(keys)}"
        lines = [attempts[0].message, "If its old days are meant to go, set `rolling: true` on the source."]
        compose = partial(table_notification, project, table, "red", title, lines, command("why", table.name, keys[0]))
        Deduplicator(project, table.name).report("red", [LOST_SOURCE], keys, compose)


def alert_on_check(
    project: Project, asset: Sequence[str], check: str, partition: str | None, failure: tuple[Kind, str] | None
) -> None:
    """An evaluation of a check on an asset that is not the project's. `failure` is None if it passed."""
    name = "/".join(asset)[:255]
    with _locked(project, name) as alerts:
        if failure:
            kind, message = failure
            title = f"{name} failed its check {check}" + (f" on {partition}" if partition else "")
            body = f"Look: {project.links.in_dagster(asset)}?view=checks\n\n{message}"
            alerts.report(kind, [check], [partition], partial(Notification, title, body, routes_for(project, kind)))
        else:
            for alert in alerts.open_alerts("check", "warning", cause=check):
                alerts.resolve(alert, [partition], f"{check} passes again.")


def _report_whole(project: Project, subject: str, cause: str, notification: Notification) -> None:
    """For a problem of no partition in particular."""
    with _locked(project, subject) as alerts:
        alerts.report("crashed", [cause], [WHOLE_TABLE], lambda: notification)


def _resolve_whole(project: Project, subject: str, cause: str, body: str) -> None:
    if Deduplicator(project, subject).open_alerts("crashed", cause=cause):  # Mostly there is none, and no need to lock.
        with _locked(project, subject) as alerts:
            for alert in alerts.open_alerts("crashed", cause=cause):
                alerts.resolve(alert, None, body)


@contextmanager
def _locked(project: Project, subject: str, lock: str = "alerts") -> Iterator[Deduplicator]:
    with project.database.lock(lock), project.database.connect(write=True):
        yield Deduplicator(project, subject)
