"""Alerts that no attempt stands behind: late days, crashes, and the checks of other people's assets."""

from collections.abc import Collection, Sequence
from datetime import date

from dq_assets.alerts.desk import Notice
from dq_assets.alerts.routes import routes_for
from dq_assets.ledger.alerts import Kind
from dq_assets.ledger.rows import key_of
from dq_assets.pipeline.alerting.verdicts import desk_of
from dq_assets.pipeline.alerting.wording import command, notice, span
from dq_assets.pipeline.catalog import DRIFT_CHECK, Table
from dq_assets.pipeline.lateness import overdue
from dq_assets.pipeline.project import Project
from dq_assets.pipeline.status import Board


def tell_of_late(
    project: Project, board: Board, table: Table, ready: Collection[date | None] = (), busy: Collection[str] = ()
) -> dict[date | None, str]:
    """Returns the days that have just become late, with why. Those that are `ready` are about to be run."""

    def own_fault(table: Table, day: date | None) -> bool:
        """Not if it waits for an input that is late itself or is being run, or for one that waits for such a one."""
        waits = (each for each in board.clearance(table, day).blockers if each.table != table.name)
        return not any(
            each.table in busy
            or each.day in board.late(each.table)
            or not own_fault(project.tables[each.table], each.day)
            for each in waits
        )

    with project.database.lock(table.name), project.database.connect(write=True):
        # The board may be older than a run that has just ended.
        still = overdue(table, project.attempts.partitions(table.name))
        late, desk = (
            {day: why for day, why in board.late(table.name).items() if day in still},
            desk_of(project, table.name),
        )
        for alert in desk.open("late"):
            desk.over(alert, set(alert.days) - set(map(key_of, still)), f"{table.name} is no longer late.")
        told = {day for alert in desk.open("late") for day in alert.days}
        if new := [day for day in late if key_of(day) not in told and day not in ready and own_fault(table, day)]:
            title, next_ = f"{table.name} is late{span(new)}", command("why", table.name, new[-1])
            desk.trouble(
                "late",
                ["late"],
                list(map(key_of, new)),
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
            list(map(key_of, days)),
            lambda: notice(
                project, table, "crashed" if asset == table.name else "check", title, [message], next_, [DRIFT_CHECK]
            ),
        )


def announce_unreadable(project: Project, table: Table, error: str | None) -> None:
    """The sensor cannot look at the table's source or, with no `error`, can again."""
    with project.database.lock("alerts"), project.database.connect(write=True):
        desk, title = desk_of(project, table.name), f"The source of {table.name} cannot be read"
        if error:
            desk.trouble(
                "crashed",
                ["unreadable"],
                ["source"],
                lambda: notice(project, table, "crashed", title, [error], f"dq run {table.name}"),
            )
        for alert in (each for each in desk.open("crashed") if not error and "unreadable" in each.causes):
            desk.over(alert, None, "It can be read again.")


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
            body = f"{message}\n\nLook: {project.links.in_dagster(asset)}?view=checks"
            desk.trouble(
                kind,
                [check],
                [day],
                lambda: Notice(title, body, routes_for(kind, project.folder.settings.alerts, name, None)),
            )
        for alert in () if failure else desk.open("check", "warning"):
            if check in alert.causes:
                desk.over(alert, [day], f"{check} passes again.")
