"""Commands that only look: `validate`, `status`, `why` and `query`."""

from typing import Annotated

import typer

from dq_assets.cli.as_json import print_json
from dq_assets.cli.options import Json, Partition, ProjectDir, TableName

_ROWS_SHOWN = 200


def validate(project: ProjectDir = None, json: Json = False) -> None:
    """Check the configuration and the SQL without running them.

    Example: dq validate --project shop
    """
    from dq_assets import validate
    from dq_assets.cli.output import lit, say
    from dq_assets.project.project import Project

    opened = Project(project)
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
        for each in gaps[:30]:
            say(f"  {each['input']}.{each['column']},", f"{'a join key ' * each['join_key']}in {each['table']}")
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
    from dq_assets.cli import lights, output
    from dq_assets.project.project import Project
    from dq_assets.status import view
    from dq_assets.status.outlines import outlines
    from dq_assets.status.state import STOPPED

    opened = Project(project, only=table)
    if not table and not json and (found := outlines(opened)):
        lights.print_outlines(found)
        raise typer.Exit(2 if opened.broken else int(any(each.stopped for each in found)))
    statuses = view.status(opened, [table] if table else [])
    if json:
        print_json([each.to_dict() for each in statuses])
    elif statuses:
        lights.print_days(statuses)
    else:
        output.say("Nothing has been run yet. Start with `dq run`.")
    raise typer.Exit(2 if opened.broken and not table else int(any(each.state in STOPPED for each in statuses)))


def why(table: TableName, partition: Partition = None, project: ProjectDir = None, json: Json = False) -> None:
    """Say why a partition is not green, back to the first cause.

    Example: dq why mart.revenue --partition 2026-01-03
    """
    from dq_assets.cli import lights
    from dq_assets.project.project import Project
    from dq_assets.project.selection import one_partition
    from dq_assets.status import explain
    from dq_assets.status.state import STOPPED

    opened = Project(project, only=table)
    asked = opened.table(table)
    causes = explain.why(opened, asked, one_partition(asked, partition))
    if json:
        print_json([each.to_dict() for each in causes])
    else:
        lights.print_causes(causes)
    raise typer.Exit(int(causes[0].standing is None or causes[0].standing.state in STOPPED))


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT, in DuckDB's dialect.")],
    project: ProjectDir = None,
    json: Json = False,
) -> None:
    """Read published tables with SQL.

    Example: dq query "select city, count(*) from raw.orders group by 1"
    """
    from dq_assets.cli.output import print_table, say
    from dq_assets.operations import query as queries
    from dq_assets.project.project import Project

    columns, rows = queries.query(Project(project), sql, None if json else _ROWS_SHOWN + 1)
    if json:
        return print_json(rows)
    print_table(columns, [list(row.values()) for row in rows[:_ROWS_SHOWN]], null="NULL")
    return say(f"Only the first {_ROWS_SHOWN} rows are shown; --json gives all.") if len(rows) > _ROWS_SHOWN else None
