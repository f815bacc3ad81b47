"""A ledger belongs to one lake. With another, every light in it would be about files that are not there."""

from collections.abc import Mapping
from pathlib import Path

from dq_assets import storage
from dq_assets.config.project import ProjectFolder
from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.database import Database
from dq_assets.ledger.properties import read_properties, write_property
from dq_assets.ledger.records import new_id
from dq_assets.stores.delta.lake import Lake

_MARKER = "_dq_lake_id"
_ID, _LOCATION = "lake id", "lake place"


def check_lake(folder: ProjectFolder, lake: Lake, database: Database, properties: Mapping[str, str]) -> None:
    """Raises unless the lake is the ledger's own, where it was or moved. Writes nothing."""
    marker = _marker_at(lake.root)
    if _ID not in properties:  # Format 0002 did not say, but one of the tables that it published must be there.
        published = Attempts(database).published_tables()
        is_ours = not published or any(lake.holds(table, attempt) for table, attempt in published.items())
    elif properties[_LOCATION] == _location(folder, lake):
        is_ours = marker in (
            properties[_ID],
            None,
        )  # Without one, it was emptied: then its days are lost, not another's.
    else:
        was = storage.resolve(properties[_LOCATION], folder.root, folder.settings.storage_options)
        is_ours = marker == properties[_ID] and _marker_at(was) != marker  # If that is still there too, this is a copy.
        is_ours = is_ours or not Attempts(database).published_tables()
    if not is_ours:
        its_lake = f"the lake at {properties[_LOCATION]}" if _LOCATION in properties else "another lake"
        raise DqError(
            f"The ledger belongs to {its_lake}, not to the one that is at {lake.root}. Give this lake a `ledger:` of "
            "its own, such as sqlite:///.dq/other.db. To move a lake, move its whole folder.",
            folder.root / "dq.yaml",
        )


def bind_lake(folder: ProjectFolder, lake: Lake, database: Database) -> None:
    """Call it before writing to either."""

    def is_bound(properties: Mapping[str, str]) -> bool:
        return properties.get(_LOCATION) == _location(folder, lake) and _marker_at(lake.root) == properties.get(_ID)

    if is_bound(read_properties(database)):
        return
    with database.lock("lake"), database.connect(write=True):
        check_lake(folder, lake, database, properties := read_properties(database))
        if not (id_ := _marker_at(lake.root)):
            storage.make_folder(lake.root)
            (lake.root / _MARKER).write_text(id_ := properties.get(_ID) or new_id())
        write_property(database, _ID, id_)
        write_property(database, _LOCATION, _location(folder, lake))


def _location(folder: ProjectFolder, lake: Lake) -> str:
    """A ledger and a lake that both lie in the project are copied and moved together."""
    if storage.is_remote(lake.root):
        return str(lake.root).rstrip("/")
    root, ledger = lake.root.resolve(), folder.settings.ledger or "sqlite:///"
    move_together = root.is_relative_to(folder.root) and ledger.startswith("sqlite:///") and ledger[10:11] != "/"
    return str(root.relative_to(folder.root) if move_together else root)


def _marker_at(root: Path) -> str | None:
    try:
        with storage.reaching(root):
            return (root / _MARKER).read_text().strip() or None
    except FileNotFoundError:
        return None
