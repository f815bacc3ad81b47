"""Partition keys, the schemes that give them meaning, and all arithmetic on days."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import ClassVar, NamedTuple, cast
from zoneinfo import ZoneInfo

from sqlglot import exp

from dq_assets.clock import now
from dq_assets.sql import trees

type PartitionKey = date | None  # When the partition begins. None is an unpartitioned table's only key.
type KeyRange = tuple[PartitionKey, PartitionKey]  # The first and the last. With None, all keys.
ALL_KEYS: KeyRange = (None, None)


def format_key(key: PartitionKey) -> str:
    """As Dagster and the ledger spell it. Keys sort as their texts do."""
    return key.isoformat() if key else ""


def parse_key(text: str | None) -> PartitionKey:
    return date.fromisoformat(text) if text else None


def in_order[Key: PartitionKey](keys: Iterable[Key]) -> list[Key]:
    return sorted(keys, key=str)


def key_range(keys: Iterable[PartitionKey]) -> KeyRange:
    dated = [key for key in keys if key]
    return (min(dated), max(dated)) if dated else ALL_KEYS


class PartitionRef(NamedTuple):
    """One partition of one table."""

    table: str
    key: PartitionKey

    def __str__(self) -> str:
        return f"{self.table} {self.key}" if self.key else self.table

    @classmethod
    def parse(cls, text: str) -> PartitionRef:
        table, _, key = text.partition(" ")
        return cls(table, parse_key(key))


class Window(NamedTuple):
    start: datetime
    end: datetime  # Exclusive.


@dataclass(frozen=True)
class PartitionScheme(ABC):
    """How a table's rows are divided into partitions."""

    timezone: str
    keys_are_dates: ClassVar[bool] = False  # A row's date is its key.

    @abstractmethod
    def covers(self, key: PartitionKey) -> bool:
        """Whether the table has such a partition, or will have."""

    @abstractmethod
    def keys(self, first: date | None = None, last: date | None = None) -> list[PartitionKey]:
        """The partitions of these days that have begun, in order. With no `last`, those that are over."""

    @abstractmethod
    def between(self, first: PartitionKey, last: PartitionKey) -> list[PartitionKey]:
        """The keys from one to the other, whether the table covers them or not."""

    @abstractmethod
    def key_at(self, moment: datetime) -> PartitionKey: ...

    @abstractmethod
    def window(self, key: PartitionKey) -> Window: ...

    @abstractmethod
    def shift[Key: PartitionKey](self, key: Key, steps: int) -> Key:
        """The key that is so many partitions later."""

    @abstractmethod
    def key_sql(self, local_time: exp.Expr) -> exp.Expr:
        """A row's key, from its date or its time on the zone's clocks."""

    def is_over(self, key: PartitionKey) -> bool:
        return key is None or self.window(key).end <= now()

    def last_over(self, moment: datetime | None = None) -> PartitionKey:
        """The latest partition that had ended by then, or by now."""
        return self.shift(self.key_at(moment or now()), -1)

    def matching(self, other: PartitionScheme, key: PartitionKey) -> list[PartitionKey]:
        """The keys here that overlap the other scheme's key. Across time zones, they match by the wall clock."""
        if type(other) is type(self):
            return [key]
        start, end = replace(other, timezone=self.timezone).window(key)
        return self.between(self.key_at(start), self.key_at(end.astimezone(UTC) - timedelta.resolution))

    def earlier(self, key: PartitionKey) -> Iterator[PartitionKey]:
        """The keys before this one, the latest first, back to the table's start."""
        while key and self._has_begun_by(key := self.shift(key, -1)):
            yield key

    def consecutive(self, keys: Iterable[PartitionKey], most: int) -> list[list[PartitionKey]]:
        """Splits keys that are in order into ranges with no gap, each of at most so many."""
        ranges: list[list[PartitionKey]] = []
        for key in keys:
            if ranges and key and len(ranges[-1]) < most and self.shift(ranges[-1][-1], 1) == key:
                ranges[-1].append(key)
            else:
                ranges.append([key])
        return ranges

    def _has_begun_by(self, key: PartitionKey) -> bool:
        return True


@dataclass(frozen=True)
class Unpartitioned(PartitionScheme):
    """One partition holds all rows."""

    def covers(self, key: PartitionKey) -> bool:
        return key is None

    def keys(self, first: date | None = None, last: date | None = None) -> list[PartitionKey]:
        return [None]

    def key_at(self, moment: datetime) -> PartitionKey:
        return None

    def window(self, key: PartitionKey) -> Window:
        return Window(datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))

    def between(self, first: PartitionKey, last: PartitionKey) -> list[PartitionKey]:
        return [None]

    def shift[Key: PartitionKey](self, key: Key, steps: int) -> Key:
        return key

    def key_sql(self, local_time: exp.Expr) -> exp.Expr:
        return trees.cast(exp.null(), "DATE")


@dataclass(frozen=True)
class CalendarScheme(PartitionScheme):
    """Partitions that begin at midnight. A grain adds `cron`, `floor`, `step` and `key_sql`."""

    cron: ClassVar[str]  # When each partition begins.
    start: date = date.min
    end: date | None = None

    @abstractmethod
    def floor(self, day: date) -> date:
        """The key of the partition that holds the day."""

    @abstractmethod
    def step(self, key: date, steps: int) -> date: ...

    def covers(self, key: PartitionKey) -> bool:
        return key is not None and self._has_begun_by(key) and key <= (self.end or key)

    def keys(self, first: date | None = None, last: date | None = None) -> list[PartitionKey]:
        current = self.key_at(now())
        newest = min(last, current) if last else self.step(current, -1)
        return self.between(max(first or self.start, self.start), min(newest, self.end or newest))

    def key_at(self, moment: datetime) -> date:
        return self.floor(moment.astimezone(ZoneInfo(self.timezone)).date())

    def window(self, key: PartitionKey) -> Window:
        assert key
        return Window(midnight(key, self.timezone), midnight(self.step(key, 1), self.timezone))

    def shift[Key: PartitionKey](self, key: Key, steps: int) -> Key:
        return cast(Key, key and self.step(cast(date, key), steps))

    def between(self, first: PartitionKey, last: PartitionKey) -> list[PartitionKey]:
        assert first and last
        keys: list[PartitionKey] = []
        key = self.floor(first)
        while key <= last:
            keys.append(key)
            key = self.step(key, 1)
        return keys

    def _has_begun_by(self, key: PartitionKey) -> bool:
        return key is not None and self.floor(self.start) <= key


@dataclass(frozen=True)
class Daily(CalendarScheme):
    cron = "0 0 * * *"
    keys_are_dates = True

    def floor(self, day: date) -> date:
        return day

    def step(self, key: date, steps: int) -> date:
        return add_days(key, steps)

    def key_sql(self, local_time: exp.Expr) -> exp.Expr:
        return trees.cast(local_time, "DATE")


# Calendar days, for what goes by days whatever a table's partitions are: deadlines, charts, weekly figures.


def add_days(day: date, days: int) -> date:
    return day + timedelta(days)


def days_apart(first: date, last: date) -> int:
    return (last - first).days


def days_between(first: date, last: date) -> list[date]:
    return [add_days(first, step) for step in range(days_apart(first, last) + 1)]


def week_start(day: date) -> date:
    """The Monday of its week."""
    return add_days(day, -day.weekday())


def midnight(day: date, timezone: str) -> datetime:
    """When the day begins."""
    return datetime.combine(day, time(), ZoneInfo(timezone))
