"""An open project: its tables, its lake and its ledger."""

from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from dq_assets.errors import DqError, nearest
from dq_assets.lake.delta import Lake
from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.database import Database
from dq_assets.ledger.drift import DriftLedger
from dq_assets.pipeline.catalog import Table, load_tables
from dq_assets.project.folder import find_folder


class Project:
    def __init__(self, path: str | Path | None = None) -> None:
        self.folder = find_folder(path)
        self.tables = load_tables(self.folder)
        self.lake = Lake(self.folder.lake)

    @property
    def timezone(self) -> str:
        return self.folder.settings.timezone

    @cached_property
    def database(self) -> Database:
        url = self.folder.settings.ledger or sa.URL.create("sqlite", database=".dq/ledger.db")
        return Database(url, self.folder.root, self.lake.root / "_locks")

    @cached_property
    def attempts(self) -> Attempts:
        return Attempts(self.database)

    @cached_property
    def drift(self) -> DriftLedger:
        return DriftLedger(self.database)

    def table(self, name: str) -> Table:
        """The table of this name or asset key."""
        key = name.lower().replace("/", ".")
        if key not in self.tables:
            raise DqError(f"There is no table `{name}`. {nearest(key, self.tables)}")
        return self.tables[key]
