"""The monitors that suit a table, from its last published days."""

from typing import Any

from dq_assets.checks.types.keys import Reference
from dq_assets.drift.measure.plan import monitors_for
from dq_assets.drift.roles import SETTLED_AFTER
from dq_assets.errors import DqError
from dq_assets.onboarding.suggest.profiling import profiled
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.drift import dated
from dq_assets.runs.published import PublishedTable
from dq_assets.sql import types


def suggested_monitors(project: Project, table: Table) -> list[dict[str, Any]]:
    """Each is an entry for `monitors`, with `why`. Those marked `automatic` come with `drift:` by themselves."""
    with project.engine() as engine:
        source = PublishedTable(project, engine, table)
        if not (days := [day or table.today() for day in source.readable()[-SETTLED_AFTER:]]):
            raise DqError(f"Nothing of {table.name} is published yet. Run `dq run {table.name}`.")
        layers = profiled(engine, dated(source, days, None), days, table.sensitive)
    automatic = [
        {"monitor": monitor.name, "column": name, "automatic": True, "why": f"The role of {name} is {role}."}
        for layer in layers
        for name, role in layer.roles.items()
        for monitor in monitors_for(role, types.kind(layer.rows.schema[name]))
    ]
    keys = [check for check in table.checks if isinstance(check, Reference) and len(check.columns) == 1]
    return automatic + [
        {
            "monitor": monitor,
            "column": key.column,
            "to": key.to,
            "to_column": (key.to_columns or key.columns)[0],
            "automatic": False,
            "why": f"The check {key.name} refers to {key.to}.",
        }
        for key in keys
        for monitor in ("key_coverage", "entity_ratio")
    ]
