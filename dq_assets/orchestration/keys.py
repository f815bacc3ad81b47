"""Translates tables, checks and partitions into Dagster's keys, and back."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import dagster as dg

from dq_assets.partitions import CalendarScheme, PartitionKey, PartitionScheme, format_key, parse_key
from dq_assets.project.drift import DRIFT
from dq_assets.project.project import Project
from dq_assets.project.table import DRIFT_CHECK, Table

KEY_FORMAT = "%Y-%m-%d"  # That of `format_key`.
_RANGE_TAGS = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")


def asset_key(name: str) -> dg.AssetKey:
    return dg.AssetKey(name.split("."))


def step_name(name: str) -> str:
    return name.replace(".", "__")


def check_name(name: str) -> str:
    """Dagster allows only letters, digits and `_`. The suffix keeps two names that differ from becoming one."""
    safe = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return name if safe == name else f"{safe}_{hashlib.sha256(name.encode()).hexdigest()[:4]}"


def parents_of(project: Project, table: Table) -> Iterator[tuple[dg.AssetKey, Table]]:
    """The assets that the table depends on, each with the input that it belongs to."""
    for name, dependency in table.inputs.items():
        upstream = project.tables[name]
        yield dg.AssetKey(upstream.asset_key), upstream
        if DRIFT_CHECK in dependency.block_on and not upstream.file.asset:
            yield asset_key(name + DRIFT), upstream


def partitions_of(scheme: PartitionScheme, with_current: bool = False) -> dg.TimeWindowPartitionsDefinition | None:
    """`with_current` adds the partition that is not over yet, which `dq run` may name."""
    if not isinstance(scheme, CalendarScheme):
        return None
    return dg.TimeWindowPartitionsDefinition(
        cron_schedule=scheme.cron,
        start=format_key(scheme.floor(scheme.start)),
        end=format_key(scheme.step(scheme.floor(scheme.end), 1)) if scheme.end else None,  # Dagster's is exclusive.
        timezone=scheme.timezone,
        fmt=KEY_FORMAT,
        end_offset=1 if with_current else 0,
    )


def dagster_key(key: PartitionKey) -> str | None:
    return format_key(key) or None


def range_of(keys: Sequence[PartitionKey]) -> tuple[str | None, dict[str, str]]:
    """The partition key and the tags of a run of these consecutive partitions."""
    if len(keys) == 1:
        return dagster_key(keys[0]), {}
    return None, {_RANGE_TAGS[0]: format_key(keys[0]), _RANGE_TAGS[1]: format_key(keys[-1])}


def keys_of_step(context: dg.AssetExecutionContext | dg.OpExecutionContext, table: Table) -> list[PartitionKey]:
    return [parse_key(text) for text in context.partition_keys] if table.partition else [None]


def keys_of_run(run: dg.DagsterRun, scheme: PartitionScheme) -> list[PartitionKey]:
    first, last = (try_parse_key(run.tags.get(tag) or run.tags.get("dagster/partition")) for tag in _RANGE_TAGS)
    if first is None or last is None:
        return [None]
    return scheme.between(first, last)


def try_parse_key(text: str | None) -> PartitionKey:
    with suppress(ValueError):  # Another project's partitions may be of another kind.
        return parse_key(text)
    return None
