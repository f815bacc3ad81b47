"""A project's folder: `dq.yaml` and the files under `tables/`."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ByteSize, Field

from dq_assets.config.alerts import Alerts, Links
from dq_assets.config.model import EngineName, Model, Zone, parse
from dq_assets.config.timing import Retention, Sensors
from dq_assets.config.yaml_reader import Entries, read_yaml
from dq_assets.errors import DqError
from dq_assets.storage import resolve

_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
_DEFINITIONS = (".yaml", ".yml", ".sql", ".py")
_ENGINE_SCHEMAS = ("temp", "system", "memory", "information_schema", "pg_catalog")


class Settings(Model):
    timezone: Zone = Field("UTC", description="Where days begin and end.")
    engine: EngineName = Field("duckdb", description="What runs the queries. A table can name another.")
    spark: dict[str, str] = Field({}, repr=False, description="Spark's own settings, such as `spark.master`.")
    memory: ByteSize | None = Field(
        None, description="For DuckDB in each step, such as 8GB. Default: an equal share for `sensors.max_runs` runs."
    )
    lake: str = Field(".dq/lake", description="The folder or URL of the published Delta tables.")
    storage_options: dict[str, str] = Field({}, repr=False, description="For object stores, as `deltalake` takes them.")
    ledger: str | None = Field(None, description="A SQLAlchemy URL. Default: SQLite in `.dq/ledger.db`.", repr=False)
    alerts: Alerts = Field(default_factory=Alerts, description="Who is alerted.")
    query_log: str | None = Field(None, description="A file of the SQL that people run, for ranking columns by use.")
    retention: Retention = Field(default_factory=Retention, description="What `dq clean` keeps.")
    links: Links = Field(default_factory=Links, description="The addresses that alerts and pages link to.")
    sensors: Sensors = Field(default_factory=Sensors, description="How sources are watched.")

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {**given, "sensors": {"enabled": given["sensors"]}} if isinstance(given.get("sensors"), str) else given


@dataclass(frozen=True)
class ProjectFolder:
    root: Path
    settings: Settings

    @property
    def state(self) -> Path:
        return self.root / ".dq"

    @property
    def lake(self) -> Path:
        return resolve(self.settings.lake, self.root, self.settings.storage_options)

    def yaml_files(self) -> list[Path]:
        return sorted(self._files_in_tables((".yaml", ".yml"), skipped=(".", "_")))

    def new_table_file(self, name: str) -> Path:
        parts = name.lower().split(".")
        if not _is_table_name(parts):
            raise DqError(
                f"`{name}` is not a table's name. Write it like raw.orders: letters, digits and single underscores."
            )
        return self.root / "tables" / parts[0] / f"{parts[1]}.yaml"

    def name_of(self, path: Path) -> str:
        return ".".join(self._parts_of(path))

    def check_name(self, path: Path) -> None:
        if not _is_table_name(self._parts_of(path)):
            raise DqError(
                "A table's file is tables/<schema>/<table>.yaml, named with letters, digits and single "
                f"underscores, and the schema is none of {', '.join(_ENGINE_SCHEMAS)}. Rename it, "
                "or start its name with `_` if it is not a table.",
                path,
            )

    def definition_files(self) -> list[Path]:
        return sorted([*self.root.glob("dq*.yaml"), *self._files_in_tables(_DEFINITIONS, skipped=(".",))])

    def _files_in_tables(self, endings: tuple[str, ...], skipped: tuple[str, ...]) -> Iterator[Path]:
        """Leaves out the files and folders whose names start with one of `skipped`."""
        for folder, subfolders, names in os.walk(self.root / "tables"):
            subfolders[:] = [name for name in subfolders if not name.startswith(skipped)]
            for name in names:
                if not name.startswith(skipped) and name.lower().endswith(endings):
                    yield Path(folder, name)

    def _parts_of(self, path: Path) -> list[str]:
        return [part.lower() for part in path.relative_to(self.root / "tables").with_suffix("").parts]


def _is_table_name(parts: list[str]) -> bool:
    return len(parts) == 2 and all(map(_NAME.fullmatch, parts)) and parts[0] not in _ENGINE_SCHEMAS


def as_name(text: str) -> str:
    """The nearest valid name of a schema or a table."""
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
    return name if name[:1].isalpha() else f"t_{name}".rstrip("_")


def find_folder(given: str | Path | None = None) -> ProjectFolder:
    """The project at `given`, else at `DQ_PROJECT`, else the nearest one at or above the working folder."""
    named = given or os.environ.get("DQ_PROJECT")
    start = Path(named or ".").expanduser().resolve()
    candidates = [start] if named else [start, *start.parents]
    root = next((folder for folder in candidates if (folder / "dq.yaml").is_file()), None)
    if root is None:
        raise DqError(
            f"There is no dq.yaml in {start}{'' if named else ' or above it'}. "
            "Name the project with --project, or start one with `dq init`."
        )
    raw = read_yaml(root / "dq.yaml")
    if environment := os.environ.get("DQ_ENV"):
        overlay = root / f"dq.{environment}.yaml"
        if not overlay.is_file():
            raise DqError(f"DQ_ENV is `{environment}`, but there is no {overlay}. Add it, or unset DQ_ENV.")
        raw = _overlaid(raw, read_yaml(overlay))
    return ProjectFolder(root, parse(Settings, raw, root / "dq.yaml"))


def _overlaid(base: Any, overlay: Any) -> Any:
    if not (isinstance(base, Entries) and isinstance(overlay, Entries)):
        return overlay
    base.update({key: _overlaid(base.get(key), value) for key, value in overlay.items()})
    base.locations.update(overlay.locations)
    return base
