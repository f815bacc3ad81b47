"""Alerts that no failed check of ours stands behind: late days, crashes, mistakes, lost data, and others' checks."""

from collections.abc import Callable, Collection, Sequence
from datetime import date
from functools import partial

from dq_assets.alerts.dedup import Notification
from dq_assets.alerts.messages import command, notice, span
from dq_assets.alerts.routes import routes_for
from dq_assets.alerts.triggers.quality import desk_of
from dq_assets.checks.wording import listing
from dq_assets.ledger.alerts import Kind
from dq_assets.ledger.attempts import Partitions
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionRef, format_key
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, BrokenTable, Table
from dq_assets.status.lateness import overdue
from dq_assets.status.view import StatusView

_MISTAKE, _OUTSIDE = "a mistake", "an outside change"


def tell_of_late(
    project: Project, view: StatusView, table: Table, ready: Collection[date | None] = (), busy: Collection[str] = ()
) -> dict[date | None, str]:
    """Returns the days that have just become late, with why. Those that are `ready` are about to be run."""

    def own_fault(table: Table, day: date | None) -> bool:
        """Not if it waits for an input that is late itself or is being run, or for one that waits for such a one."""
        waits = (each for each in view.gate_result(table, day).blockers if each.table != table.name)
        return not any(
            each.table in busy
            or each.partition_key in view.late(each.table)
            or not own_fault(project.tables[each.table], each.partition_key)
            for each in waits
        )

    late = view.late(table.name)
    at_fault = [day for day in late if day not in ready and own_fault(table, day)]
    if not late and not any(each.kind == "late" for each in project.alerts.alerts(table.name, only_open=True)):
        return {}
    with project.database.lock(table.name), project.database.connect(write=True):
        # The board may be older than a run that has just ended.
        still, desk = overdue(table, project.attempts.partitions(table.name)), desk_of(project, table.name)
        for alert in desk.open("late"):
            desk.over(alert, set(alert.days) - set(map(format_key, still)), f"{table.name} is no longer late.")
        told = {day for alert in desk.open("late") for day in alert.days}
        if new := [day for day in at_fault if day in still and format_key(day) not in told]:
            title, next_ = f"{table.name} is late{span(new)}", command("why", table.name, new[-1])
            desk.trouble(
                "late",
                ["late"],
                list(map(format_key, new)),
                lambda: notice(project, table, "late", title, [late[new[-1]]], next_),
            )
        return {day: late[day] for day in new}


def announce_crash(project: Project, table: Table, asset: str, days: Sequence[date | None], message: str) -> None:
    """`asset` is the table's name, or its drift asset's."""
    title, next_ = f"{asset} crashed{span(days)}", command("run", table.name, days[0])
    with project.database.lock("alerts"), project.database.connect(write=True):
        desk_of(project, asset).trouble(
            "crashed",
            ["crashed"],
            list(map(format_key, days)),
            lambda: notice(
                project, table, "crashed" if asset == table.name else "check", title, [message], next_, [DRIFT_CHECK]
            ),
        )


def announce_unreadable(project: Project, table: Table, error: str | None) -> None:
    """The table's source cannot be looked at or, with no `error`, can again."""
    title = f"The source of {table.name} cannot be read"
    told = partial(notice, project, table, "crashed", title, [error or ""], f"dq run {table.name}")
    _tell_while(project, table.name, "unreadable", told if error else None, "It can be read again.")


def announce_mistakes(project: Project) -> None:
    """Tells of each table whose files have a mistake, once, and of those that no longer have one."""
    causes = {name[:255]: broken for name, broken in project.broken.items() if broken.cause == name}
    told = {each.subject for each in project.alerts.alerts(only_open=True) if _MISTAKE in each.causes}
    for name in causes.keys() - told:
        _tell_while(project, name, _MISTAKE, partial(_mistake, project, causes[name]), "")
    for name in told - causes.keys():
        _tell_while(project, name, _MISTAKE, None, "Its files no longer have the mistake.")


def announce_settings(project: Project, error: str) -> None:
    """`project` is the last that could be opened: since then, dq.yaml has a mistake."""
    routes = routes_for("crashed", project.folder.settings.alerts, "dq.yaml", None)
    told = partial(Notification, "dq.yaml has a mistake, and nothing runs", f"Next: dq validate\n\n{error}", routes)
    _tell_while(project, "dq.yaml", _MISTAKE, told, "")


def announce_unloaded(project: Project, names: Sequence[str]) -> None:
    """Dagster has long had outdated definitions of these tables or, with no `names`, has not."""
    body = f"Next: reload the code location in Dagster.\n\nUntil then the sensor starts no run of {listing(names, 12)}."
    routes = routes_for("crashed", project.folder.settings.alerts, "dq.yaml", None)
    told = partial(Notification, "Dagster has not read the edited tables", body, routes)
    _tell_while(project, "dq.yaml", "outdated definitions", told if names else None, "It has read them.")


def _mistake(project: Project, broken: BrokenTable) -> Notification:
    stopped = [name for name, each in project.broken.items() if each.cause == broken.name and each is not broken]
    body = f"Next: dq validate\n\n{broken.error}\n\nStopped downstream: {listing(stopped, 12) or 'nothing'}."
    routes = routes_for("crashed", project.folder.settings.alerts, broken.name, broken.audience)
    return Notification(f"{broken.name} has a mistake in its files, and does not run", body, routes)


def _tell_while(project: Project, subject: str, cause: str, told: Callable[[], Notification] | None, how: str) -> None:
    """For a trouble of a table as a whole. With nothing to be `told` it is over, as `how` says."""
    if not told and not any(cause in each.causes for each in project.alerts.alerts(subject, only_open=True)):
        return
    with project.database.lock("alerts"), project.database.connect(write=True):
        desk = desk_of(project, subject)
        if told:
            desk.trouble("crashed", [cause], ["source"], told)
        for alert in (each for each in desk.open("crashed") if not told and cause in each.causes):
            desk.over(alert, None, how)


def announce_altered(project: Project, table: Table, partitions: Partitions) -> None:
    """These partitions were changed in the lake from outside or, if they are not `altered`, are as they were again."""
    desk, altered = desk_of(project, table.name), [day for day, each in partitions.items() if each.altered]
    for alert in (each for each in desk.open("red") if _OUTSIDE in each.causes):
        restored = [format_key(day) for day in partitions if day not in altered]
        desk.over(alert, restored, "Its files are as they were audited again.")
    if altered:
        day, dated = altered[0], [each for each in altered if each]
        title = f"{table.name} was changed in the lake from outside{span(dated) if dated else ''}"
        lines = [
            f"{PartitionRef(table.name, day)}: {partitions[day].altered}. Its gate is shut.",
            f"To keep the rows as they are now, if they pass their checks: {command('audit', table.name, day)}",
        ]
        told = partial(notice, project, table, "red", title, lines, command("run", table.name, day))
        desk.trouble("red", [_OUTSIDE], list(map(format_key, altered)), told)


def announce_lost_source(project: Project, table: Table, attempts: Sequence[Attempt]) -> None:
    """An external table's data is gone from days that had passed."""
    if days := [attempt.partition_key for attempt in attempts]:
        title, next_ = f"{table.name} has lost its source{span(days)}", command("why", table.name, days[0])
        lines = [attempts[0].message, "If its old days are meant to go, set `rolling: true` on the source."]
        told = partial(notice, project, table, "red", title, lines, next_)
        desk_of(project, table.name).trouble("red", ["a lost source"], list(map(format_key, days)), told)


def announce_check(
    project: Project, asset: Sequence[str], check: str, partition: str | None, failure: tuple[Kind, str] | None
) -> None:
    """An evaluation of a check on an asset that is not the project's. `failure` is None if it passed."""
    name, day = "/".join(asset)[:255], partition or ""
    with project.database.lock("alerts"), project.database.connect(write=True):
        desk = desk_of(project, name)
        if failure:
            kind, message = failure
            title = f"{name} failed its check {check}{f' on {day}' if day else ''}"
            body = f"Look: {project.links.in_dagster(asset)}?view=checks\n\n{message}"
            desk.trouble(
                kind,
                [check],
                [day],
                lambda: Notification(title, body, routes_for(kind, project.folder.settings.alerts, name, None)),
            )
        for alert in () if failure else desk.open("check", "warning"):
            if check in alert.causes:
                desk.over(alert, [day], f"{check} passes again.")
