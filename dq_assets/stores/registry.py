"""Picks a table's store."""

from pathlib import Path
from typing import Any

from dq_assets.config.project import ProjectFolder
from dq_assets.config.table import TableFile
from dq_assets.stores.delta.lake import Lake
from dq_assets.stores.delta.store import DeltaStore
from dq_assets.stores.external import ExternalStore
from dq_assets.stores.store import TableStore


def store_of(name: str, path: Path, file: TableFile, folder: ProjectFolder, lake: Lake) -> TableStore[Any]:
    if file.external:
        return ExternalStore(name, path, file, folder, lake)
    return DeltaStore(name, path, file, folder, lake)
