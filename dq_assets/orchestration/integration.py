"""Adds dq-assets to a Dagster project that a team already has: by a call, or as a component."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dagster as dg

from dq_assets.config.project import as_name, find_folder
from dq_assets.config.yaml_writer import table_text
from dq_assets.errors import DqError, did_you_mean
from dq_assets.onboarding.new_project import write_starter
from dq_assets.orchestration.definitions import build_definitions
from dq_assets.orchestration.keys import KEY_FORMAT
from dq_assets.partitions import Daily, add_days
from dq_assets.results import plain

_HEADER = "Written by dq_assets.guard(), and written again whenever the definitions load. Edit the call."


def guard(
    definitions: dg.Definitions, assets: Mapping[str, Mapping[str, Any]], project: str | Path = "dq"
) -> dg.Definitions:
    """The definitions, with checks on these assets and with all else that the project holds.

    `assets` maps a key, such as `shop/orders`, to the keys of a table's file, such as `checks` and `drift`. Those
    files are written to the project, which is started if need be, so that the commands and the portal know them.
    """
    if not (Path(project) / "dq.yaml").exists():
        write_starter(Path(project))
    folder = find_folder(project)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    for key, settings in assets.items():
        if key not in specs:
            raise DqError(f"There is no asset `{key}`. {did_you_mean(key, specs)}")
        *prefix, name = specs[key].key.path
        document = {"asset": key, **plain(settings)}
        if specs[key].partitions_def is not None:
            document["partition"] = _partitioning(specs[key]) | plain(settings.get("partition") or {})
        checks = [(check, "") for check in document.pop("checks", ())]
        text = table_text(document, checks, {"": _HEADER})
        path = folder.new_table_file(f"{as_name('_'.join(prefix) or 'assets')}.{as_name(name)}")
        if path.exists() and _HEADER not in path.read_text(encoding="utf-8"):
            raise DqError("This file was not written by guard(). Remove it, or leave the asset out of the call.", path)
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    return dg.Definitions.merge(definitions, build_definitions(folder.root))


def _partitioning(spec: dg.AssetSpec) -> dict[str, Any]:
    """The asset's partitions as the key `partition:` of a table's file."""
    days = spec.partitions_def
    daily = (Daily.cron, KEY_FORMAT)
    if not isinstance(days, dg.TimeWindowPartitionsDefinition) or (days.cron_schedule, days.fmt) != daily:
        raise DqError(f"{spec.key.to_user_string()} can be guarded only if it is daily or unpartitioned.")
    end = {"end": add_days(days.end.date(), -1)} if days.end else {}
    return {"column": spec.metadata.get("partition_expr", "day"), "start": days.start.date(), **end}


class DqProject(dg.Component, dg.Model, dg.Resolvable):
    """The tables, checks and sensors of a dq-assets project."""

    project: str = "."  # Its folder, from that of `defs.yaml`.

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.path / self.project)
