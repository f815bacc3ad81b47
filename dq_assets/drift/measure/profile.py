"""Learns each column's role from its first days."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import product
from typing import Any

from dq_assets.drift.measure.plan import DATE, present
from dq_assets.drift.monitors import Role
from dq_assets.drift.roles import SETTLED_AFTER, ColumnProfile, role_of
from dq_assets.engines.engine import Engine
from dq_assets.metrics.portions import portions
from dq_assets.metrics.segments import grouped
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

_MARKS = ", ".join(f"MIN(IF(:x IS NULL, NULL, HASH(HASH(:x) // {odd}))) % 65536" for odd in range(1, 12, 2))
_ENDS = ("LEFT(CAST(MIN(:x) AS TEXT), 40)", "LEFT(CAST(MAX(:x) AS TEXT), 40)")
_FACTS = ("COUNT(:x)", "COUNT(DISTINCT :x)", *_ENDS, f"[{_MARKS}]")
_SHAPELESS = ("other", "blank")


@dataclass
class Profile:
    """For each column and kind of type, its first days that had values. It is kept between runs, as JSON."""

    glimpses: dict[str, list[Any]] = field(default_factory=dict)

    def learn(
        self, engine: Engine, rows: Relation, days: Sequence[date], columns: Sequence[str], sensitive: Container[str]
    ) -> None:
        for name in columns:
            if name.lower() not in sensitive and types.kind(rows.schema[name]) not in _SHAPELESS:
                # Days on which it was hidden tell nothing of its role.
                self._of(name, rows.schema)[:] = [
                    day for day in self._of(name, rows.schema) if ColumnProfile(*day).marks
                ]
        # The first days nearly always settle it, and then the others need not be read.
        for part in (days[:SETTLED_AFTER], days[SETTLED_AFTER:]):
            if part and (young := [name for name in columns if len(self._of(name, rows.schema)) < SETTLED_AFTER]):
                within = trees.template(
                    ":x BETWEEN :first AND :last", x=trees.column(DATE), first=part[0], last=part[-1]
                )
                self._look(engine, rows.where(within), young, sensitive)

    def roles(self, schema: Schema, columns: Sequence[str], sensitive: Container[str]) -> dict[str, Role]:
        return {
            name: role_of(name, schema[name], [ColumnProfile(*each) for each in days], name.lower() in sensitive)
            for name in columns
            if (days := self._of(name, schema))
        }

    def since(self, name: str, schema: Schema) -> date:
        """Before it had any value, a column is taken not to have been there."""
        return date.fromisoformat(days[0][0]) if (days := self._of(name, schema)) else date.max

    def _of(self, name: str, schema: Schema) -> list[Any]:
        return self.glimpses.setdefault(f"{name} {types.kind(schema[name])}", [])

    def _look(self, engine: Engine, rows: Relation, columns: Sequence[str], sensitive: Container[str]) -> None:
        def facts(name: str) -> Sequence[str]:
            hidden = name.lower() in sensitive or types.kind(rows.schema[name]) in _SHAPELESS
            return ("COUNT(:x)", "0", "''", "''", "CAST([] AS BIGINT[])") if hidden else _FACTS

        wanted = {
            (name, place): trees.template(text, x=present(name, rows.schema))
            for name in columns
            for place, text in enumerate(facts(name))
        }
        found: dict[date, dict[tuple[str, int], Any]] = defaultdict(dict)
        for part in portions(wanted) if engine.in_process else [wanted]:
            for day, *values in engine.rows(grouped(rows, [[DATE]], list(part.values()))):
                found[day].update(zip(part, values, strict=True))
        for day, name in product(sorted(found), columns):
            own, glimpse = self._of(name, rows.schema), [str(day), *(found[day][name, at] for at in range(len(_FACTS)))]
            if glimpse[1] and len(own) < SETTLED_AFTER:
                own[:] = sorted({each[0]: each for each in (*own, glimpse)}.values())
