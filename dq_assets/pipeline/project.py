"""An open project: its tables, its lake and its ledger."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from dq_assets.checks import privacy
from dq_assets.engines.cluster import Cluster, session_of
from dq_assets.errors import DqError, nearest
from dq_assets.lake.delta import Lake
from dq_assets.ledger.alerts import AlertLedger
from dq_assets.ledger.attempts import Attempts, Partitions
from dq_assets.ledger.database import Database
from dq_assets.ledger.drift import DriftLedger
from dq_assets.ledger.records import Attempt, Partition
from dq_assets.pipeline.catalog import DRIFT_CHECK, Table, load_tables
from dq_assets.places import is_remote
from dq_assets.project.alerting import Links
from dq_assets.project.folder import find_folder
from dq_assets.results import Result

if TYPE_CHECKING:
    from dq_assets.engines.duck import Engine


class Project:
    def __init__(self, path: str | Path | None = None, only: str | None = None) -> None:
        """`only` names the one table that will be looked at, which saves reading the files of a large project."""
        self.folder = find_folder(path)
        self.tables = load_tables(self.folder, only and only.lower())
        self.lake = Lake(self.folder.lake, self.folder.settings.storage_options)

    @property
    def timezone(self) -> str:
        return self.folder.settings.timezone

    def engine(
        self, connection: Any = None, spark: Callable[[], Any] | None = None
    ) -> "AbstractContextManager[Engine]":
        """DuckDB, whose `named` gives a table's own engine. `spark` gives the session, when it is first needed."""
        from dq_assets.engines.duck import open_engine

        settings = self.folder.settings
        cluster = Cluster(spark or partial(session_of, settings.spark), self.lake.root / "_scratch")
        return open_engine(self.timezone, connection, settings.storage_options, cluster)

    @cached_property
    def uses_spark(self) -> bool:
        return any(each.engine == "spark" for each in self.tables.values())

    @property
    def links(self) -> Links:
        return self.folder.settings.links

    @cached_property
    def database(self) -> Database:
        url = self.folder.settings.ledger or sa.URL.create("sqlite", database=".dq/ledger.db")
        return Database(
            url, self.folder.root, (self.folder.state if is_remote(self.lake.root) else self.lake.root) / "_locks"
        )

    @cached_property
    def attempts(self) -> Attempts:
        return Attempts(self.database)

    @cached_property
    def drift(self) -> DriftLedger:
        return DriftLedger(self.database)

    @cached_property
    def alerts(self) -> AlertLedger:
        return AlertLedger(self.database)

    def partitions(
        self, name: str, first: date | None = None, last: date | None = None, drift: bool = False
    ) -> Partitions:
        """As the ledger has them, with their drift verdicts if those are asked for or a consumer blocks on them."""
        found = self.attempts.partitions(name, first, last)
        if not drift and name not in self._watched_for_drift:
            return found
        records = self.drift.days(name, first, last)
        standing = [each for each in self.drift.incidents(name) if not each.accepted]

        def verdict(day: date | None, partition: Partition) -> Partition:
            record = records.get(day or max(records, default=date.min))
            if not (
                record and record.limits_config and partition.published and record.attempt == partition.published.id
            ):
                return partition
            return replace(partition, drift=tuple(each.id for each in standing if each.covers(record.day)))

        return {day: verdict(day, each) for day, each in found.items()}

    def results(self, attempt: Attempt) -> list[Result]:
        """To show: without the columns that have been marked as sensitive since."""
        [found] = self.attempts.with_results([attempt])
        return [privacy.masked(each, self.tables[attempt.table].sensitive) for each in found.results]

    @cached_property
    def _watched_for_drift(self) -> set[str]:
        return {
            name for each in self.tables.values() for name, use in each.inputs.items() if DRIFT_CHECK in use.block_on
        }

    def table(self, name: str) -> Table:
        """The table of this name or asset key."""
        key = name.lower().replace("/", ".").removesuffix("__drift")
        if key not in self.tables:
            raise DqError(f"There is no table `{name}`. {nearest(key, self.tables)}")
        return self.tables[key]
