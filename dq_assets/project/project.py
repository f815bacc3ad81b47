"""An open project: its tables, its lake and its ledger."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from dq_assets.config.alerts import Links
from dq_assets.config.project import ProjectFolder, find_folder
from dq_assets.engines.registry import ENGINES, open_engine
from dq_assets.engines.spark.session import Cluster, session_of
from dq_assets.errors import DqError, did_you_mean
from dq_assets.ledger.alerts import AlertLedger
from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.claims import Claims
from dq_assets.ledger.database import Database
from dq_assets.ledger.drift import DriftLedger
from dq_assets.ledger.properties import read_properties
from dq_assets.ledger.records import Attempt
from dq_assets.project.graph import load_tables
from dq_assets.project.masking.mask import ProjectMask
from dq_assets.project.table import Table
from dq_assets.project.upgrade import upgrade_tables
from dq_assets.results import Result
from dq_assets.storage import is_remote
from dq_assets.stores.delta.identity import check_lake
from dq_assets.stores.delta.lake import Lake

if TYPE_CHECKING:
    from dq_assets.engines.duckdb import DuckDBEngine


class Project:
    def __init__(self, path: str | Path | ProjectFolder | None = None, only: str | None = None) -> None:
        """`only` names the one table that will be looked at, which saves reading the files of a large project."""
        self.folder = path if isinstance(path, ProjectFolder) else find_folder(path)
        self.lake = Lake(self.folder.lake, self.folder.settings.storage_options)
        self.tables, self.broken = load_tables(self.folder, self.lake, only and only.lower())
        self._opening = threading.Lock()

    @property
    def timezone(self) -> str:
        return self.folder.settings.timezone

    def engine(
        self, connection: Any = None, spark: Callable[[], Any] | None = None
    ) -> AbstractContextManager[DuckDBEngine]:
        """DuckDB, whose `named` gives a table's own engine. `spark` gives the session, when it is first needed."""
        settings = self.folder.settings
        cluster = Cluster(spark or partial(session_of, settings.spark), self.lake.root / "_scratch")
        return open_engine(self.timezone, connection, settings.storage_options, cluster)

    @cached_property
    def needs_cluster(self) -> bool:
        return any(ENGINES[table.engine].needs_cluster for table in self.tables.values())

    @property
    def links(self) -> Links:
        return self.folder.settings.links

    @property
    def database(self) -> Database:
        return self._ledger()[0]

    @property
    def mask(self) -> ProjectMask:
        return self._ledger()[1]

    def _ledger(self) -> tuple[Database, ProjectMask]:
        with self._opening:  # With a second `Database`, a transaction inside another would wait for it for ever.
            return self._opened

    @cached_property
    def _opened(self) -> tuple[Database, ProjectMask]:
        url = self.folder.settings.ledger or sa.URL.create("sqlite", database=".dq/ledger.db")
        locks = (self.folder.state if is_remote(self.lake.root) else self.lake.root) / "_locks"
        database = Database(url, self.folder.root, locks)
        check_lake(self.folder, self.lake, database, properties := read_properties(database))
        upgrade_tables(database, self.tables, properties)
        return database, ProjectMask(database, self.sensitive_tables)

    @cached_property
    def attempts(self) -> Attempts:
        return Attempts(self.database, self.mask)

    @cached_property
    def drift(self) -> DriftLedger:
        return DriftLedger(self.database, self.mask)

    @cached_property
    def alerts(self) -> AlertLedger:
        return AlertLedger(self.database, self.mask)

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.database)

    @property
    def sensitive_tables(self) -> list[Table]:
        """Broken ones too, whose history can still be shown."""
        tables = (*self.tables.values(), *(broken.table for broken in self.broken.values()))
        return [table for table in tables if table and table.sensitive]

    @property
    def mistakes(self) -> list[str]:
        """What is wrong with the tables' files, each once."""
        return [broken.error for name, broken in self.broken.items() if broken.cause == name]

    def results(self, attempt: Attempt) -> list[Result]:
        [with_results] = self.attempts.with_results([attempt])
        return list(with_results.results)

    def table(self, name: str) -> Table:
        """The table of this name or asset key."""
        key = name.lower().replace("/", ".").removesuffix("__drift")
        if key in self.broken:
            raise DqError(self.broken[key].error)
        if key not in self.tables:
            raise DqError(f"There is no table `{name}`. {did_you_mean(key, self.tables)}")
        return self.tables[key]
