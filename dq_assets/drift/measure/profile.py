"""Learns each column's role from its first days."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import product
from typing import Any

from dq_assets.drift.measure.plan import DATE, between_days, present
from dq_assets.drift.monitors import Role
from dq_assets.drift.roles import SETTLED_AFTER, ColumnProfile, role_of
from dq_assets.engines.engine import Engine
from dq_assets.metrics.portions import portions
from dq_assets.metrics.segments import grouped
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

_MINHASH = ", ".join(f"MIN(IF(:x IS NULL, NULL, HASH(HASH(:x) // {odd}))) % 65536" for odd in range(1, 12, 2))
# The SQL of `ColumnProfile`'s fields after `day`, and the same for a column whose values are not read.
_MIN, _MAX = "LEFT(CAST(MIN(:x) AS TEXT), 40)", "LEFT(CAST(MAX(:x) AS TEXT), 40)"
_FIELDS = ("COUNT(:x)", "COUNT(DISTINCT :x)", _MIN, _MAX, f"[{_MINHASH}]")
_COUNT_ONLY = ("COUNT(:x)", "0", "''", "''", "CAST([] AS BIGINT[])")


@dataclass
class Profile:
    """For each column and kind of type, a `ColumnProfile` of its first days with values. It is stored as JSON."""

    profiles: dict[str, list[Any]] = field(default_factory=dict)

    def learn(
        self, engine: Engine, rows: Relation, days: Sequence[date], columns: Sequence[str], sensitive: Container[str]
    ) -> None:
        schema = rows.schema
        hidden = {
            name for name in columns if name.lower() in sensitive or types.kind(schema[name]) in ("other", "blank")
        }
        for name in columns:
            if name not in hidden:  # Days on which it was hidden show nothing of its role.
                self._days(name, schema)[:] = [day for day in self._days(name, schema) if ColumnProfile(*day).minhash]
        # The first days are nearly always enough, and then the others need not be read.
        for chunk in (days[:SETTLED_AFTER], days[SETTLED_AFTER:]):
            if chunk and (young := [name for name in columns if len(self._days(name, schema)) < SETTLED_AFTER]):
                self._measure(engine, rows.where(between_days(chunk)), young, hidden)

    def roles(self, schema: Schema, columns: Sequence[str], sensitive: Container[str]) -> dict[str, Role]:
        return {
            name: role_of(name, schema[name], [ColumnProfile(*day) for day in days], name.lower() in sensitive)
            for name in columns
            if (days := self._days(name, schema))
        }

    def since(self, name: str, schema: Schema) -> date:
        """The column's first day with a value. Before that, it is taken not to have been there."""
        days = self._days(name, schema)
        return date.fromisoformat(ColumnProfile(*days[0]).day) if days else date.max

    def _days(self, name: str, schema: Schema) -> list[Any]:
        return self.profiles.setdefault(f"{name} {types.kind(schema[name])}", [])

    def _measure(self, engine: Engine, rows: Relation, columns: Sequence[str], hidden: Container[str]) -> None:
        aggregates = {
            (name, index): trees.template(text, x=present(name, rows.schema))
            for name in columns
            for index, text in enumerate(_COUNT_ONLY if name in hidden else _FIELDS)
        }
        by_day: dict[date, dict[tuple[str, int], Any]] = defaultdict(dict)
        for portion in portions(aggregates) if engine.in_process else [aggregates]:
            for day, *values in engine.rows(grouped(rows, [[DATE]], list(portion.values()))):
                by_day[day].update(zip(portion, values, strict=True))
        for day, name in product(sorted(by_day), columns):
            days = self._days(name, rows.schema)
            profile = ColumnProfile(str(day), *(by_day[day][name, index] for index in range(len(_FIELDS))))
            if profile.present and len(days) < SETTLED_AFTER:
                days[:] = sorted([*(other for other in days if other[0] != profile.day), list(profile)])
