"""Prints the tables' lights: summaries, partitions, their causes, and dry runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.filesize import decimal
from rich.text import Text

from dq_assets.cli.output import lit, print_table, sample_line, say
from dq_assets.partitions import PartitionRef, format_key
from dq_assets.project.commands import command
from dq_assets.status.explain import Explanation
from dq_assets.status.partition_status import PartitionStatus
from dq_assets.status.state import STOPPED, State
from dq_assets.status.summaries import FIRST_STOPPED, TableSummary

if TYPE_CHECKING:
    from dq_assets.operations.dry_run import DryRun

_STATES: tuple[State, ...] = ("green", "yellow", *STOPPED, "stale", "partial", "closed")


def print_summaries(summaries: Sequence[TableSummary]) -> None:
    """A row a table, then the partitions that need attention."""
    rows = []
    for summary in summaries:
        keys, counts = " to ".join(dict.fromkeys(map(format_key, (summary.first, summary.last)))), summary.counts
        lights = Text(", ").join(lit(state, f"{counts[state]} {state}") for state in _STATES if state in counts)
        if summary.outdated:
            lights += f" ({summary.outdated} from before an edit)"
        rows.append((summary.table, keys, lights, summary.rows, decimal(summary.bytes)))
    print_table(("table", "days", "lights", "rows", "size"), rows)
    for summary in summaries:
        for sentence in summary.open_incidents:
            say(lit("yellow", "drift   "), sentence)
    if stopped := [partition for summary in summaries for partition in summary.first_stopped]:
        stopped.sort(key=lambda partition: STOPPED.index(partition.state))
        say()
        for partition in stopped[:FIRST_STOPPED]:
            name = PartitionRef(partition.table, partition.partition_key)
            say(lit(partition.state, f"{partition.state:8}"), f"{name}:", partition.reason)
        if (more := sum(summary.stopped for summary in summaries) - FIRST_STOPPED) > 0:
            say(f"… and {more:,} more: see `dq status TABLE`.")
        worst = stopped[0]
        say("\nNext:", "dq validate" if worst.state == "broken" else command("why", worst.table, worst.partition_key))


def print_partitions(statuses: Sequence[PartitionStatus]) -> None:
    rows = []
    for status in statuses:
        latest, published, version = status.latest, status.published, "no"
        if published:
            version = "yes" if published.version is None else f"v{published.version}"
            if published.id != latest.id:
                version += " (earlier)"
        size = None if latest.bytes is None else decimal(latest.bytes)
        rows.append((latest.partition_key, lit(status.state), version, latest.rows, size, status.reason))
    print_table(("day", "state", "published", "rows", "size", "why"), rows)


def print_causes(causes: Sequence[Explanation]) -> None:
    for cause in causes:
        indent, name, status = "  " * cause.depth, PartitionRef(cause.table, cause.partition_key), cause.status
        if status is None:
            say(f"{indent}{name} has not been run.")
            continue
        results_say_it = cause.failed and not (status.cause or status.predates or status.latest.outcome == "error")
        reason = "" if results_say_it else status.reason
        say(f"{indent}{name} is", lit(status.state) + (":" if reason or cause.failed else "."), reason)
        for result in cause.failed:
            say(f"{indent} ", lit("red" if result.blocks else "yellow", result.name + ":"), result.message)
            if result.waived:
                say(f"{indent}    Waived: {result.waived}")
            for sample in result.samples[:3]:
                say(f"{indent}    {sample_line(sample)}")
            if result.query and len(result.query) < 2000:
                say(f"{indent}    Find them: {result.query}")
        for incident in status.incidents:
            say(f"{indent} ", lit("yellow", f"incident {incident.id}:"), incident.sentence)
        if status.latest.staging:
            say(f"{indent}  The withheld rows are in {status.latest.staging}")
        _print_next_steps(cause, status, f"{indent}  ")


def _print_next_steps(cause: Explanation, status: PartitionStatus, indent: str) -> None:
    if cause.waiver_refusal is None:
        waive = command("waive", cause.table, cause.partition_key)
        say(f'{indent}If the data is right: {waive} --attempt {status.latest.id} --reason "…"')
    elif status.latest.outcome == "withheld":
        say(f"{indent}{cause.waiver_refusal}")
    if status.state == "red" and status.published and not status.published.rejected_by:
        say(f"{indent}The earlier version is still in the lake, but its gate is shut. `dq rollback` reopens it.")
    if status.next_ and status.next_ not in status.reason:
        when = "Once that is fixed, the sensor builds it, and so does" if status.blockers else "To run it again:"
        say(f"{indent}{when} {status.next_}")
    if status.may_be_audited:
        audit = command("audit", cause.table, cause.partition_key)
        say(f"{indent}To check its rows as they are stored in the lake: {audit}")


def print_dry_runs(dry_runs: Sequence[DryRun]) -> None:
    rows = []
    for dry_run in dry_runs:
        if not dry_run.differs:
            continue
        attempt, known = dry_run.would, dry_run.findings_before
        lights = Text(" → ").join([lit(dry_run.light_before or "not run"), lit(dry_run.light)])
        counts = " → ".join("none" if count is None else f"{count:,}" for count in (dry_run.rows_before, attempt.rows))
        changes = {"+": dry_run.added, "-": dry_run.dropped, "~": dry_run.retyped}
        columns = " ".join(sign + name for sign, names in changes.items() for name in names)
        new = [result.message for result in attempt.results if result.failed and result.name not in known]
        rows.append((attempt.table, attempt.partition_key, lights, counts, columns, new[0] if new else attempt.message))
    if rows:
        print_table(("table", "day", "light", "rows", "columns", "why"), rows)
    say(f"Partitions that would differ: {len(rows):,} of {len(dry_runs):,}. Nothing was published or recorded.")
