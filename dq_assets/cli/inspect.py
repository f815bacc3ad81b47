"""Commands that only look: `validate`, `status`, `why` and `query`."""

from typing import Annotated

import typer

from dq_assets.cli.options import Json, Partition, ProjectDir, TableName, exit_code, open_project
from dq_assets.cli.output import lit, print_json, print_table, say

_ROWS_SHOWN = 200


def validate(project: ProjectDir = None, json: Json = False) -> None:
    """Check the configuration and the SQL without running them.

    Example: dq validate --project shop
    """
    from dq_assets import validate

    opened = open_project(project)
    warnings, gaps = validate.validate(opened)
    checks = sum(len(table.checks) + len(table.input_checks) for table in opened.tables.values())
    if json:
        return print_json(
            {"valid": True, "tables": list(opened.tables), "checks": checks, "warnings": warnings, "unchecked": gaps}
        )
    for warning in warnings:
        say(lit("warn", "Warning:"), warning)
    if gaps:
        say("Used by a build, and checked by nothing:")
        for gap in gaps[:30]:
            say(f"  {gap['input']}.{gap['column']},", "a join key in" if gap["join_key"] else "in", gap["table"])
        say(f"  … and {len(gaps) - 30} more: see --json.\n" if len(gaps) > 30 else "")
    return say(f"The project is valid. Tables: {len(opened.tables)}. Checks: {checks}.")


def status(
    table: Annotated[str | None, typer.Argument(metavar="[TABLE]", help="Show this table day by day.")] = None,
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Show the lights of every table, or of one table's days.

    Example: dq status raw.orders
    """
    from dq_assets.cli import lights
    from dq_assets.status import view
    from dq_assets.status.state import STOPPED
    from dq_assets.status.summaries import project_summaries

    opened = open_project(project, only=table)
    if not table and not json and (summaries := project_summaries(opened)):
        lights.print_summaries(summaries)
        raise typer.Exit(exit_code(error=opened.broken, failure=any(summary.stopped for summary in summaries)))
    statuses = view.status(opened, [table] if table else [])
    if json:
        print_json([status.to_dict() for status in statuses])
    elif statuses:
        lights.print_partitions(statuses)
    else:
        say("Nothing has been run yet. Start with `dq run`.")
    stopped = any(status.state in STOPPED for status in statuses)
    raise typer.Exit(exit_code(error=opened.broken and not table, failure=stopped))


def why(table: TableName, partition: Partition = None, project: ProjectDir = None, json: Json = False) -> None:
    """Say why a partition is not green, back to the first cause.

    Example: dq why mart.revenue --partition 2026-01-03
    """
    from dq_assets.cli import lights
    from dq_assets.project.selection import one_partition
    from dq_assets.status import explain
    from dq_assets.status.state import STOPPED

    opened = open_project(project, only=table)
    target = opened.table(table)
    causes = explain.why(opened, target, one_partition(target, partition))
    if json:
        print_json([cause.to_dict() for cause in causes])
    else:
        lights.print_causes(causes)
    raise typer.Exit(exit_code(failure=causes[0].status is None or causes[0].status.state in STOPPED))


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT, in DuckDB's dialect.")],
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Read published tables with SQL.

    Example: dq query "select city, count(*) from raw.orders group by 1"
    """
    from dq_assets.operations import query as queries

    columns, rows = queries.query(open_project(project), sql, None if json else _ROWS_SHOWN + 1)
    if json:
        print_json(rows)
        return
    print_table(columns, [list(row.values()) for row in rows[:_ROWS_SHOWN]], null="NULL")
    if len(rows) > _ROWS_SHOWN:
        say(f"Only the first {_ROWS_SHOWN} rows are shown; --json gives all.")
