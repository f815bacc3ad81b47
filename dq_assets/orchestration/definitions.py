"""A project as Dagster `Definitions`."""

from pathlib import Path

import dagster as dg

from dq_assets.orchestration.alert_sensor import alerts_sensor
from dq_assets.orchestration.drift_assets import drift_asset
from dq_assets.orchestration.resources import resources_of
from dq_assets.orchestration.sensors import schedule_of, sources_sensor
from dq_assets.orchestration.table_assets import broken_asset, table_asset
from dq_assets.orchestration.user_assets import user_asset_checks
from dq_assets.orchestration.waive_job import waive_job
from dq_assets.project.live import LiveProject


def build_definitions(project_dir: str | Path | None = None) -> dg.Definitions:
    """The project's assets, checks and sensors. `Definitions.merge` joins them with a team's own."""
    live = LiveProject(project_dir)
    project = live.project
    tables = [table for table in project.tables.values() if not table.file.asset]
    assets = [table_asset(project, table) for table in tables]
    assets += [drift_asset(project, table) for table in tables if table.file.drift]
    broken = [table for table in project.broken.values() if not (table.audience and table.audience.asset)]
    return dg.Definitions(
        assets=[*assets, *map(broken_asset, broken)],
        asset_checks=[user_asset_checks(project, table) for table in project.tables.values() if table.file.asset],
        sensors=[sources_sensor(live, assets), alerts_sensor(live)],
        schedules=[schedule_of(project, table) for table in tables if table.file.schedule],
        jobs=[waive_job(project)],
        resources=resources_of(project),
    )
