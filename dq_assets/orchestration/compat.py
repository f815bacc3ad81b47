"""Every use of a private, beta or preview API of Dagster. `test_compat.py` has a contract test for each."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.definitions import data_version as versioning
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus
from dagster._core.instance.config import dagster_instance_config
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage

DAEMON_MODULE = "dagster._daemon"


def check_spec(name: str, partitions: dg.PartitionsDefinition[Any] | None, **fields: Any) -> dg.AssetCheckSpec:
    """Partitioned asset checks are a preview feature."""
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return dg.AssetCheckSpec(name, partitions_def=partitions, **fields)


def check_evaluation(partition: str | None, target: dg.EventLogRecord | None, **fields: Any) -> dg.AssetCheckEvaluation:
    """A partition shows a check's status only if the target is its latest materialization."""
    if target:
        fields["target_materialization_data"] = AssetCheckEvaluationTargetMaterializationData(
            storage_id=target.storage_id, run_id=target.run_id, timestamp=target.timestamp
        )
    return dg.AssetCheckEvaluation(partition=partition, **fields)


def window_mapping(start_offset: int, end_offset: int) -> dg.TimeWindowPartitionMapping:
    """Allows upstream partitions that do not exist, which is a beta feature. The gate gives the reason for those."""
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return dg.TimeWindowPartitionMapping(start_offset, end_offset, allow_nonexistent_upstream_partitions=True)


def version_tags(
    data_version: str, code_version: str, parents: Mapping[dg.AssetKey, dg.EventLogRecord | None]
) -> dict[str, str]:
    """A materialization's versions and provenance, from each parent's latest materialization.

    Dagster writes these tags only for a step's output, and then the same ones for a whole range.
    """
    tags = {versioning.DATA_VERSION_TAG: data_version, versioning.CODE_VERSION_TAG: code_version}
    for parent, record in parents.items():
        version = versioning.extract_data_version_from_entry(record.event_log_entry) if record else None
        pointer = str(record.storage_id) if record else versioning.NULL_EVENT_POINTER
        tags[versioning.get_input_data_version_tag(parent)] = (version or versioning.DEFAULT_DATA_VERSION).value
        tags[versioning.get_input_event_pointer_tag(parent)] = pointer
    return tags


def outdated_tags(parent: dg.AssetKey) -> dict[str, str]:
    """Provenance that predates every materialization of the parent. Dagster takes a pointer of 0 for none."""
    return {
        versioning.get_input_data_version_tag(parent): "outdated",
        versioning.get_input_event_pointer_tag(parent): "1",
    }


def backfill_partitions(instance: dg.DagsterInstance) -> Iterator[tuple[dg.AssetKey, str | None]]:
    """The partitions that active backfills have yet to materialize."""
    for backfill in instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED])):
        if data := backfill.asset_backfill_data:
            yield from (data.target_subset - data.materialized_subset).iterate_asset_partitions()
        else:  # A job's backfill.
            for asset in backfill.asset_selection or ():
                yield from ((asset, partition) for partition in backfill.partition_names or ())


def instance_at(home: Path) -> dg.DagsterInstance:
    """Opens the instance, with a pooled event log unless its `dagster.yaml` chooses a storage."""
    settings, _ = dagster_instance_config(str(home))
    overrides = {}
    if settings.keys().isdisjoint({"storage", "event_log_storage", "instance_class"}):
        config = {"base_dir": str(home / "history" / "runs")}
        overrides["event_log_storage"] = {"module": __name__, "class": PooledEventLog.__name__, "config": config}
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))


class PooledEventLog(SqliteEventLogStorage):
    """Dagster's SQLite event log, with its connections kept open.

    Dagster makes a new engine and connection for each statement, which is most of what a backfill's events cost.
    The files are the same, so the UI and the daemon read them with Dagster's own class.
    """

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, sa.Engine] = {}
        self._known_tables: set[str] = set()
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> PooledEventLog:
        return cls(inst_data=inst_data, **config_value)

    def has_table(self, table_name: str) -> bool:
        """Dagster asks anew for each check event and each tagged materialization."""
        if table_name not in self._known_tables and super().has_table(table_name):
            self._known_tables.add(table_name)
        return table_name in self._known_tables

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sa.Connection]:
        if shard not in self._engines:
            with super()._connect(shard):  # Creates the shard.
                pass
            for earlier_run in self._engines.keys() - {INDEX_SHARD_NAME}:
                self._engines.pop(earlier_run).dispose()
            engine = sa.create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": 30})
            # In WAL mode this cannot corrupt the log; a power cut can lose only the last events.
            sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))
            self._engines[shard] = engine
        with self._db_lock, self._engines[shard].begin() as connection:
            yield connection

    def dispose(self) -> None:
        while self._engines:
            self._engines.popitem()[1].dispose()
        super().dispose()
