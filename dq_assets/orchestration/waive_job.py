"""The job that waives a red partition from the Dagster UI."""

from dataclasses import replace

import dagster as dg
from pydantic import Field

from dq_assets.errors import DqError
from dq_assets.operations.waive import waive
from dq_assets.orchestration import runner
from dq_assets.orchestration.resources import engine_of, resources_of, run_of
from dq_assets.partitions import parse_key
from dq_assets.project.project import Project
from dq_assets.project.selection import one_partition
from dq_assets.scheduler.resume import to_resume


class WaiveConfig(dg.Config):
    table: str = Field(description="Such as raw.orders.")
    partition: str = Field("", description="The day, such as 2026-01-31. Leave it out for an unpartitioned table.")
    reason: str = Field(description="Why the data is right.")
    by: str = Field("", description="Your name. Open-source Dagster does not know who launched a run.")
    attempt: str = Field("", description="The attempt that you reviewed. The job fails if a later one has replaced it.")


def waive_job(project: Project) -> dg.JobDefinition:
    @dg.op(name="dq_waive_partition", required_resource_keys=set(resources_of(project)))
    def step(context: dg.OpExecutionContext, config: WaiveConfig) -> None:
        try:
            table = project.table(config.table)
            key = one_partition(table, parse_key(config.partition))
            run = replace(run_of(context), user=config.by) if config.by else run_of(context)
            with to_resume(project, table, key) as waiting:
                with engine_of(context, project) as engine:
                    attempt = waive(project, engine, table, key, config.reason, run, config.attempt or None)
                runner.run(project, waiting, lambda *_: None, context.instance)
        except (DqError, ValueError) as error:
            raise dg.Failure(str(error)) from None
        if attempt.outcome != "published":
            raise dg.Failure(f"The input check was waived, but the build is {attempt.light}: {attempt.message}")

    @dg.job(name="dq_waive", description="Publishes a red partition as it is, and resumes what it blocked.")
    def job() -> None:
        step()

    return job
