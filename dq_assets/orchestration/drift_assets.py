"""The drift asset of each table that has `drift:`."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from dq_assets.orchestration import check_events, metadata, reporting
from dq_assets.orchestration.keys import DRIFT, asset_key, days_of, partitions_of
from dq_assets.orchestration.resources import RESOURCES, engine_of
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.following import Followed, follow
from dq_assets.pipeline.project import Project
from dq_assets.results import Result, plain


def drift_asset(project: Project, table: Table, with_today: bool = False) -> dg.AssetsDefinition:
    key, partitions = asset_key(table.name + DRIFT), partitions_of(table, with_today)
    description = f"The statistics of {table.name}, judged against limits from earlier days."

    @dg.multi_asset(
        name="__".join(key.path),
        specs=[
            dg.AssetSpec(
                key,
                deps=[asset_key(table.name)],
                description=description,
                group_name=key.path[0],
                partitions_def=partitions,
                skippable=True,
            )
        ],
        check_specs=[check_events.spec(key, "drift", "Every series is within its limits.", False, partitions)],
        required_resource_keys=set(RESOURCES),
    )
    def step(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with engine_of(context, project) as engine:
            followed = follow(project, engine, table, [day for day in days_of(context) if day])
        yield from reporting.step_events(context, key, [_report(each) for each in followed])
        if refused := [each.refused for each in followed if each.refused]:
            raise reporting.verdict(refused)

    return step


def _report(followed: Followed) -> reporting.Report:
    if followed.refused:
        return reporting.Report(followed.day, None, [])
    count, learning = len(followed.breaches), followed.learning == followed.series
    message = (
        "Learning: there is too little history."
        if learning
        else f"{count} of {followed.series} series are outside their limits."
    )
    result = Result(
        "drift",
        "drift",
        "warn",
        "no_data" if learning else "fail" if count else "pass",
        bool(count) or learning,
        message,
        count,
        "0",
    )
    extra = {"breaches": metadata.markdown_table(plain(followed.breaches))} if count else {}
    return reporting.Report(followed.day, {"rows": followed.series, "breaches": count}, [result], extra)
