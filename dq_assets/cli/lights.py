"""Lights as the terminal shows them."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from rich.text import Text

from dq_assets.cli.output import lit, print_table, sample_line, say, size
from dq_assets.ledger.records import label
from dq_assets.pipeline.status import STOPPED, Cause, Standing, State

if TYPE_CHECKING:
    from dq_assets.pipeline.rehearsal import Rehearsal

_STATES: tuple[State, ...] = ("green", "yellow", "red", "late", "blocked", "missing", "stale", "closed")
_MOST = 15


def print_summary(standings: Sequence[Standing]) -> None:
    """A row a table, then the partitions that need attention."""
    rows = []
    for name, group in groupby(standings, lambda each: each.latest.table):
        own = list(group)
        counts, published = Counter(each.state for each in own), [each.published for each in own if each.published]
        days = " to ".join(dict.fromkeys(str(each.latest.day or "") for each in (own[0], own[-1])))
        lights = Text(", ").join(lit(state, f"{counts[state]} {state}") for state in _STATES if counts[state])
        rows.append(
            (
                name,
                days,
                lights,
                sum(each.rows or 0 for each in published),
                size(sum(each.bytes or 0 for each in published)),
            )
        )
    print_table(("table", "days", "lights", "rows", "size"), rows)
    stopped = sorted((each for each in standings if each.state in STOPPED), key=lambda each: STOPPED.index(each.state))
    for incident in {one.id: one for each in standings for one in each.incidents if one.open}.values():
        say(
            lit("yellow", "drift   "),
            f"{incident.table} since {incident.first}, incident {incident.id}:",
            incident.sentence,
        )
    if stopped:
        say()
        for each in stopped[:_MOST]:
            say(lit(each.state, f"{each.state:8}"), f"{label(each.latest.table, each.latest.day)}:", each.reason)
        if len(stopped) > _MOST:
            say(f"… and {len(stopped) - _MOST} more: see `dq status TABLE`.")
        say("\nNext:", why_command(stopped[0]))


def why_command(standing: Standing) -> str:
    return f"dq why {standing.latest.table}" + (f" --partition {standing.latest.day}" if standing.latest.day else "")


def print_days(standings: Sequence[Standing]) -> None:
    rows = []
    for each in standings:
        latest, old = each.latest, each.published
        version = old and (f"v{old.version}" if old.version is not None else "yes") + (
            "" if old.id == latest.id else " (earlier)"
        )
        rows.append((latest.day, lit(each.state), version or "no", latest.rows, size(latest.bytes), each.reason))
    print_table(("day", "state", "published", "rows", "size", "why"), rows)


def print_causes(causes: Sequence[Cause]) -> None:
    for cause in causes:
        indent, standing = "  " * cause.depth, cause.standing
        if standing is None:
            say(f"{indent}{label(cause.table, cause.day)} has not been run.")
            continue
        reason = (
            "" if cause.failed and standing.state != "stale" and standing.latest.outcome != "error" else standing.reason
        )
        say(
            f"{indent}{label(cause.table, cause.day)} is",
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
        if standing.latest.outcome == "withheld":
            waive = why_command(standing).replace("dq why", "dq waive", 1)
            say(f'{indent}  If the data is right: {waive} --attempt {standing.latest.id} --reason "…"')
        if standing.published and standing.published.id != standing.latest.id:
            say(f"{indent}  The earlier version is still in the lake, but its gate is shut. `dq rollback` reopens it.")


def print_rehearsals(rehearsals: Sequence["Rehearsal"]) -> None:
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
            (would.table, would.day, lights, counts, " ".join(columns), new[0].message if new else would.message)
        )
    if rows:
        print_table(("table", "day", "light", "rows", "columns", "why"), rows)
    say(f"Partitions that would differ: {len(rows):,} of {len(rehearsals):,}. Nothing was published or recorded.")
