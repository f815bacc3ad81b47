"""Finds the alerts whose table, day or setting was removed from the project's files."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from dq_assets.ledger.alerts import Alert
from dq_assets.partitions import parse_key
from dq_assets.project.drift import DRIFT
from dq_assets.project.table import Table


class Ending(NamedTuple):
    alert: Alert
    days: list[str] | None  # None for all of them.
    how: str


def ending_of(alert: Alert, tables: Mapping[str, Table], names: Collection[str]) -> Ending | None:
    """`names` include the tables whose files have a mistake. Their alerts stay, since their settings are unknown."""
    name = alert.subject if alert.subject in names else alert.subject.removesuffix(DRIFT)
    if alert.kind in ("check", "warning") or name == "dq.yaml":
        return None
    if name not in names:
        return Ending(alert, None, f"{name} was removed from the project.")
    if not (table := tables.get(name)):
        return None
    if alert.kind == "drift" or name != alert.subject:
        return None if table.file.drift else Ending(alert, None, f"{name} no longer has `drift`.")
    if alert.kind == "late" and not table.file.freshness.due:
        return Ending(alert, None, f"{name} no longer has a time by which it is due.")
    if "a lost source" in alert.causes and table.file.source and table.file.source.rolling:
        return Ending(alert, None, f"The source of {name} is now `rolling`, so its days may age out.")
    if "an outside change" in alert.causes:  # Those rows are in the lake, whether or not the table has their day.
        return None
    gone = [day for day in alert.days if day != "source" and not table.covers(parse_key(day))]
    return Ending(alert, gone, f"{name} no longer has the partitions that this was about.") if gone else None
