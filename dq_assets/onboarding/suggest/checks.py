"""The checks that suit some data: few that block, more that warn, and none that its own history would often fail."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median

from sqlglot import exp

from dq_assets.checks.wording import percent
from dq_assets.drift.measure.plan import DATE
from dq_assets.engines.engine import Engine
from dq_assets.onboarding.sample.read import Sample
from dq_assets.onboarding.suggest.backtest import Trial
from dq_assets.onboarding.suggest.contracts import is_steady
from dq_assets.onboarding.suggest.profiling import Profiled
from dq_assets.onboarding.suggest.proposal import Suggestion
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation

_MOST_FAILURES = 0.01  # Of the days, for any one suggestion.
_IDENTIFIERS = ("key", "identifier", "code")
_KEY_COLUMNS, _CANDIDATES, _LISTED = 4, 12, 12


class Suggester:
    def __init__(
        self,
        engine: Engine,
        sample: Sample,
        layer: Profiled,
        parents: Mapping[str, tuple[Relation, Sequence[str]]],
    ) -> None:
        """`parents` are the project's published tables, with the columns of each that may be its key."""
        # A check of a column that some day lacks could not run.
        roles = {name: role for name, role in layer.roles.items() if is_steady(name, sample.daily_columns)}
        self._engine, self._sample, self._roles, self._parents = engine, sample, roles, parents
        self._rows = layer.rows
        self._trial = Trial(engine, layer.rows, lambda name: parents[name][0])
        self._days = (
            f"on each of the {len(sample.sizes):,} days with rows"
            if sample.column
            else f"in all {sample.rows.size:,} rows"
        )
        complete = self._trial.shares([{"type": "complete", "column": name} for name in roles])
        self._present = dict(zip(roles, complete, strict=True))
        self._full = [
            name for name, shares in self._present.items() if shares and shares[0] == 1 and name != sample.column
        ]

    def of_items(self) -> list[Suggestion]:
        """Only what holds of every item, since a check's share is of rows."""
        present = {"type": "complete", "columns": self._full, "severity": "warn"}, f"No item lacks these {self._days}."
        return [*([present] if self._full else []), *self._values()]

    def of_rows(self) -> list[Suggestion]:
        key = self._key()
        ids = [name for name in self._full if name in key or self._roles[name] in _IDENTIFIERS]
        made = [*self._size(), *self._repeats(key), *self._presence(ids), *self._values(), *self._references()]
        # An entry of several columns was found by replaying each of them.
        single = [entry for entry, _ in made if entry["type"] not in ("complete", "non_negative") or "column" in entry]
        failures = {
            id(entry): sum(each.status != "pass" for each in days) if days else math.inf
            for entry, days in zip(single, self._trial.verdicts(single), strict=True)
        }
        return [
            (entry, f"{why} It fails on {failed} of those days." if (failed := failures.get(id(entry))) else why)
            for entry, why in made
            if failures.get(id(entry), 0) <= _MOST_FAILURES * len(self._sample.sizes)
        ]

    def _size(self) -> Iterator[Suggestion]:
        sizes = sorted(self._sample.sizes.values())
        if self._sample.column:
            # With few days, the lowest so far says little about the lowest to come.
            least = sizes[int(len(sizes) * _MOST_FAILURES)] * (0.8 if len(sizes) >= 28 else 0.6)
            spread = f" to {sizes[-1]:,}, usually {median(sizes):,.0f}" if sizes[0] < sizes[-1] else ""
            why = f"A day with rows has {sizes[0]:,}{spread}."
        else:
            least, why = sizes[0] * 0.6, f"It has {sizes[0]:,} rows."
        step = 10 ** max(0, len(str(int(least))) - 2)
        yield {"type": "size", "threshold": max(1, int(least // step * step))}, why

    def _key(self) -> list[str]:
        """Adds the column that leaves the fewest repeats, until there are none."""
        schema, order = self._rows.schema, ("key", "identifier", "code", "category", "time", "text", "number")
        names = [
            name
            for name in self._present
            if self._present[name][:1] == [1]
            and self._roles[name] in order
            and types.kind(schema[name]) not in ("float", "decimal")
        ]
        names = sorted(names, key=lambda name: order.index(self._roles[name]))
        key: list[str] = []
        # A measure can tell rows apart, but that does not make it part of their key.
        for allowed in (
            [name for name in names if self._roles[name] not in ("number", "text")],
            [name for name in names if self._roles[name] == "text"],
        ):
            while len(key) < _KEY_COLUMNS and (left := [name for name in allowed if name not in key][:_CANDIDATES]):
                counts = [trees.template("COUNT(DISTINCT :x)", x=_hash([DATE, *key, name])) for name in left]
                [distinct] = self._engine.rows(self._rows.select(*counts))
                key.append(left[distinct.index(max(distinct))])
                if max(distinct) == self._sample.rows.size:
                    return key if (self._sample.rows.size or 0) > len(self._sample.sizes) else []
            key = []
        return []

    def _repeats(self, key: list[str]) -> Iterator[Suggestion]:
        if len(key) == 1:
            yield {"type": "unique", "columns": key}, f"{key[0]} is unique {self._days}."
        elif key:
            why = f"Together these are unique {self._days}. That may be chance, so a few repeats pass."
            yield {"name": "key", "type": "unique", "columns": key, "threshold": 0.95}, why
        elif columns := [name for name, role in self._roles.items() if role != "other"][:30]:
            entry = {"name": "not_loaded_twice", "type": "unique", "columns": columns}
            if (shares := self._trial.shares([entry])[0]) and shares[0] >= 0.5:
                why = f"No key found. At worst {percent(shares[0])} of rows are unique; after a doubled load none is."
                yield {**entry, "threshold": _below(shares[0], 0.3)}, why

    def _presence(self, ids: list[str]) -> Iterator[Suggestion]:
        if ids:
            yield (
                {"type": "complete", "columns": ids},
                f"These look like identifiers, and are never missing {self._days}.",
            )
        if others := [name for name in self._full if name not in ids]:
            yield {"type": "complete", "columns": others, "severity": "warn"}, f"Never missing {self._days}."
        for name, shares in self._present.items():
            if (
                shares
                and shares[0] < 1
                and (low := shares[int(len(shares) * _MOST_FAILURES)]) >= 0.6
                and name != self._sample.column
            ):
                why = f"Usually present in {percent(median(shares))} of rows, and at worst in {percent(shares[0])}."
                yield {"type": "complete", "column": name, "threshold": _below(low, 0.02), "severity": "warn"}, why

    def _values(self) -> Iterator[Suggestion]:
        numbers = [name for name, role in self._roles.items() if role == "number"]
        signs = self._trial.shares([{"type": "non_negative", "column": name} for name in numbers])
        if positive := [name for name, shares in zip(numbers, signs, strict=True) if shares[:1] == [1]]:
            yield {"type": "non_negative", "columns": positive, "severity": "warn"}, f"Never negative {self._days}."
        days = sorted(self._sample.sizes)
        for name in (each for each, role in self._roles.items() if role == "category"):
            column, rows = trees.column(name), self._rows
            query = rows.select(
                column,
                trees.template("MIN(:x)", x=trees.column(DATE)),
                trees.template("COUNT(*)"),
                where=trees.template(":x IS NOT NULL", x=column),
            )
            found = sorted(self._engine.rows(query.group_by("1", copy=False).limit(_LISTED + 1, copy=False)))
            # A list that was still growing, or has values that are seen once, will grow again.
            if len(found) <= _LISTED and all(
                first <= days[len(days) // 4] and count > 2 and len(value) <= 40 and "${" not in value
                for value, first, count in found
            ):
                values = [value for value, *_ in found]
                yield (
                    {"type": "containment", "column": name, "values": values, "severity": "warn"},
                    f"It has no other value {self._days}.",
                )

    def _references(self) -> Iterator[Suggestion]:
        schema, entries = self._rows.schema, []
        for name in (each for each, role in self._roles.items() if role in (*_IDENTIFIERS, "category", "text")):
            for table, (rows, keys) in self._parents.items():
                for key in (each for each in keys if types.kind(rows.schema[each]) == types.kind(schema[name])):
                    # Small numbers are found in any list of ids, so those must be named alike too.
                    stem = table.partition(".")[2].rstrip("s")[:-2]
                    alike = key.lower() == name.lower() != "id" or stem in name.lower()
                    if alike or types.kind(schema[name]) == "text":
                        entries.append({"type": "reference", "columns": [name], "to": table, "to_columns": [key]})
        taken = set()
        for entry, shares in sorted(
            zip(entries, self._trial.shares(entries), strict=True), key=lambda each: -sum(each[1])
        ):
            [name] = entry["columns"]
            # Missing values pass, so a mostly empty column would be found anywhere.
            if shares and name not in taken and fmean(shares) >= 1 - 0.3 * fmean(self._present[name]):
                taken.add(name)
                why = f"Usually {percent(median(shares))} of rows are found in {entry['to']} or have no value, "
                why += f"and at worst {percent(shares[0])}."
                yield (
                    {**entry, **({} if shares[0] == 1 else {"threshold": _below(shares[0], 0.02)}), "severity": "warn"},
                    why,
                )


def _hash(names: Sequence[str]) -> exp.Expr:
    return exp.Anonymous(this="HASH", expressions=list(map(trees.column, names)))


def _below(share: float, margin: float) -> float:
    """With room for half as many bad rows again, and some."""
    return max(0.05, math.floor((share - (1 - share) / 2 - margin) * 100) / 100)
