"""Our names as Dagster's."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import dagster as dg

from dq_assets.partitions import days_between
from dq_assets.project.table import Table

RANGE = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")


def asset_key(table: str) -> dg.AssetKey:
    return dg.AssetKey(table.split("."))


def check_name(name: str) -> str:
    """Dagster allows only letters, digits and `_`. The suffix keeps two names that differ from becoming one."""
    safe = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return name if safe == name else f"{safe}_{hashlib.sha256(name.encode()).hexdigest()[:4]}"


def daily(start: date, end: date | None, timezone: str, with_today: bool) -> dg.DailyPartitionsDefinition:
    last = str(end + timedelta(1)) if end else None  # Dagster's end is exclusive.
    return dg.DailyPartitionsDefinition(
        start_date=str(start), end_date=last, timezone=timezone, end_offset=int(with_today)
    )


def partitions_of(table: Table, with_today: bool = False) -> dg.DailyPartitionsDefinition | None:
    if not table.partition:
        return None
    return daily(table.partition.start, table.partition.end, table.row_timezone, with_today)


def range_of(days: Sequence[date | None]) -> tuple[str | None, dict[str, str]]:
    """The partition key and the tags of a run of these days, which are in a row."""
    if len(days) == 1:
        return str(days[0]) if days[0] else None, {}
    return None, {RANGE[0]: str(days[0]), RANGE[1]: str(days[-1])}


def days_of(context: dg.AssetExecutionContext) -> list[date | None]:
    if context.assets_def.partitions_def is None:
        return [None]
    return [date.fromisoformat(key) for key in context.partition_keys]


def days_in_tags(tags: Mapping[str, str]) -> list[date | None]:
    first, last = (day_of_key(tags.get(each) or tags.get("dagster/partition")) for each in RANGE)
    return list(days_between(first, last)) if first and last else [None]


def day_of_key(key: str | None) -> date | None:
    try:
        return date.fromisoformat(key or "")
    except ValueError:  # No partition, or one of another project's kind.
        return None
