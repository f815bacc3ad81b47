"""What every step does around its work: holds a lease, alerts on a crash, and delivers the alerts that it caused."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from dq_assets import privacy
from dq_assets.alerts.outbox import deliver
from dq_assets.alerts.triggers.operational import alert_on_crash
from dq_assets.errors import DqError
from dq_assets.hashing import short_hash
from dq_assets.orchestration.keys import keys_of_step
from dq_assets.orchestration.resources import PROJECT_TAG, project_tag
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.redaction import in_traceback


@contextmanager
def step_scope(context: dg.AssetExecutionContext, project: Project, table: Table, asset: str) -> Iterator[str]:
    """Yields a lease that is named after the run, by which the sensor can see that the run is alive."""
    try:
        with project.database.lease(lease_of(context.run.run_id, asset)) as lease:
            if PROJECT_TAG not in context.run.tags:
                context.instance.add_run_tags(context.run.run_id, {PROJECT_TAG: project_tag(project)})
            yield lease
    except dg.Failure, dg.DagsterExecutionInterruptedError, KeyboardInterrupt, GeneratorExit:
        raise
    except BaseException as error:  # A panic in Polars is no `Exception`.
        message = privacy.message_of(error, table.sensitive)
        with suppress(DqError):  # The ledger may be what failed.
            alert_on_crash(project, table, asset, keys_of_step(context, table), message)
        if isinstance(error, DqError) or table.sensitive or in_traceback(error):
            error.__context__ = error.__cause__ = None
            raise dg.Failure(message) from None
        raise
    finally:
        for problem in deliver(project):
            context.log.warning(problem)


def lease_of(run_id: str, asset: str) -> str:
    return short_hash(run_id, asset)
