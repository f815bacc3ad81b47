"""Lights as the terminal shows them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from dq_assets.alerts.messages import command
from dq_assets.cli.output import lit, print_table, sample_line, say, size
from dq_assets.partitions import PartitionRef
from dq_assets.status.explain import Explanation
from dq_assets.status.outlines import MOST_STOPPED, Outline
from dq_assets.status.partition_status import PartitionStatus
from dq_assets.status.state import STOPPED, State

if TYPE_CHECKING:
    from dq_assets.operations.dry_run import DryRun

    pass

_STATES: tuple[State, ...] = ("green", "yellow", *STOPPED, "stale", "partial", "closed")


def print_outlines(outlines: Sequence[Outline]) -> None:
    """A row a table, then the partitions that need attention."""
    rows = []
    for each in outlines:
        days = " to ".join(dict.fromkeys(str(day or "") for day in (each.first, each.last)))
        lights = Text(", ").join(lit(one, f"{each.counts[one]} {one}") for one in _STATES if one in each.counts)
        lights += f" ({each.outdated} from before an edit)" if each.outdated else ""
        rows.append((each.table, days, lights, each.rows, size(each.bytes)))
    print_table(("table", "days", "lights", "rows", "size"), rows)
    for sentence in (one for each in outlines for one in each.incidents):
        say(lit("yellow", "drift   "), sentence)
    if stops := sorted((one for each in outlines for one in each.stops), key=lambda one: STOPPED.index(one.state)):
        say()
        for stop in stops[:MOST_STOPPED]:
            say(lit(stop.state, f"{stop.state:8}"), f"{PartitionRef(stop.table, stop.day)}:", stop.reason)
        if (more := sum(each.stopped for each in outlines) - MOST_STOPPED) > 0:
            say(f"… and {more:,} more: see `dq status TABLE`.")
        say("\nNext:", "dq validate" if stops[0].state == "broken" else command("why", stops[0].table, stops[0].day))


def print_days(statuses: Sequence[PartitionStatus]) -> None:
    rows = []
    for each in statuses:
        latest, old = each.latest, each.published
        version = old and (f"v{old.version}" if old.version is not None else "yes") + (
            "" if old.id == latest.id else " (earlier)"
        )
        rows.append(
            (latest.partition_key, lit(each.state), version or "no", latest.rows, size(latest.bytes), each.reason)
        )
    print_table(("day", "state", "published", "rows", "size", "why"), rows)


def print_causes(causes: Sequence[Explanation]) -> None:
    for cause in causes:
        indent, standing = "  " * cause.depth, cause.standing
        if standing is None:
            say(f"{indent}{PartitionRef(cause.table, cause.day)} has not been run.")
            continue
        said_below = cause.failed and not (standing.cause or standing.predates or standing.latest.outcome == "error")
        reason = "" if said_below else standing.reason
        say(
            f"{indent}{PartitionRef(cause.table, cause.day)} is",
            lit(standing.state) + (":" if reason or cause.failed else "."),
            reason,
        )
        for result in cause.failed:
            say(f"{indent} ", lit("red" if result.blocks else "yellow", result.name + ":"), result.message)
            if result.waived:
                say(f"{indent}    Waived: {result.waived}")
            for sample in result.samples[:3]:
                say(f"{indent}    {sample_line(sample)}")
            if result.query and len(result.query) < 2000:
                say(f"{indent}    Find them: {result.query}")
        for incident in standing.incidents:
            say(f"{indent} ", lit("yellow", f"incident {incident.id}:"), incident.sentence)
        if standing.latest.staging:
            say(f"{indent}  The withheld rows are in {standing.latest.staging}")
        _print_next_steps(cause, standing, f"{indent}  ")


def _print_next_steps(cause: Explanation, standing: PartitionStatus, indent: str) -> None:
    if cause.waiver_refusal is None:
        waive = command("waive", cause.table, cause.day)
        say(f'{indent}If the data is right: {waive} --attempt {standing.latest.id} --reason "…"')
    elif standing.latest.outcome == "withheld":
        say(f"{indent}{cause.waiver_refusal}")
    if standing.state == "red" and standing.published and not standing.published.rejected_by:
        say(f"{indent}The earlier version is still in the lake, but its gate is shut. `dq rollback` reopens it.")
    if standing.next_ and standing.next_ not in standing.reason:
        when = "Once that is fixed, the sensor builds it, and so does" if standing.blockers else "To run it again:"
        say(f"{indent}{when} {standing.next_}")
    if standing.may_be_audited:
        say(f"{indent}To check its rows as they lie in the lake: {command('audit', cause.table, cause.day)}")


def print_rehearsals(rehearsals: Sequence["DryRun"]) -> None:
    rows = []
    for each in (one for one in rehearsals if one.differs):
        before, would = each.before, each.would
        lights = Text(" → ").join([lit(each.light_before or "not run"), lit(each.light)])
        counts = " → ".join("none" if count is None else f"{count:,}" for count in (each.rows_before, would.rows))
        columns = [
            *(f"+{name}" for name in each.added),
            *(f"-{name}" for name in each.dropped),
            *(f"~{name}" for name in each.retyped),
        ]
        new = [one for one in would.results if one.failed and not (before and one.name in before.latest.findings)]
        rows.append(
            (
                would.table,
                would.partition_key,
                lights,
                counts,
                " ".join(columns),
                new[0].message if new else would.message,
            )
        )
    if rows:
        print_table(("table", "day", "light", "rows", "columns", "why"), rows)
    say(f"Partitions that would differ: {len(rows):,} of {len(rehearsals):,}. Nothing was published or recorded.")
