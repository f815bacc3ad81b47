"""The monitors that suit a table, from its last published days."""

from typing import Any

from dq_assets.checks.types.keys import Reference
from dq_assets.config.drift import Drift
from dq_assets.drift.measure.layers import layers
from dq_assets.drift.measure.plan import DATE, monitors_for
from dq_assets.drift.measure.profile import Profile
from dq_assets.drift.roles import SETTLED_AFTER
from dq_assets.errors import DqError
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.drift import dated
from dq_assets.runs.published import PublishedTable
from dq_assets.sql import types


def suggested_monitors(project: Project, table: Table) -> list[dict[str, Any]]:
    """Each is an entry for `monitors`, with `why`. Those marked `automatic` come with `drift:` by themselves."""
    with project.engine() as engine:
        source, profile = PublishedTable(project, engine, table), Profile()
        if not (days := [day or table.today() for day in source.readable()[-SETTLED_AFTER:]]):
            raise DqError(f"Nothing of {table.name} is published yet. Run `dq run {table.name}`.")
        roles = []
        for layer in layers(dated(source, days, None), Drift(), table.sensitive):
            columns, schema = [name for name in layer.columns if name != DATE], layer.rows.schema
            profile.learn(engine, layer.rows, days, columns, table.sensitive)
            learned = profile.roles(schema, columns, table.sensitive)
            roles += [(name, role, types.kind(schema[name])) for name, role in learned.items()]
    found = [
        {"monitor": monitor.name, "column": name, "automatic": True, "why": f"The role of {name} is {role}."}
        for name, role, kind in roles
        for monitor in monitors_for(role, kind)
    ]
    keys = [each for each in table.checks if isinstance(each, Reference) and len(each.columns) == 1]
    return found + [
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
