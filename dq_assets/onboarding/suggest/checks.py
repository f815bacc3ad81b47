"""The checks that suit some data: few that block, more that warn, and none that its own history would often fail."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median

from sqlglot import exp

from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.checks.parsing import parse_checks
from dq_assets.checks.wording import percent
from dq_assets.clock import now
from dq_assets.drift.measure.plan import DATE
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.metrics.planner import Request, measure
from dq_assets.onboarding.sample.read import Sample
from dq_assets.onboarding.suggest.contracts import is_steady
from dq_assets.onboarding.suggest.profiling import Profiled
from dq_assets.onboarding.suggest.proposal import Entry, Suggestion
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation

Parents = Mapping[str, tuple[Relation, Sequence[str]]]  # Published tables, with the columns that may be their keys.

_MOST_FAILURES = 0.01  # Of the days, for any one suggestion.
_IDENTIFIERS = ("key", "identifier", "code")
_KEY_COLUMNS, _CANDIDATES, _LISTED = 4, 12, 12


class Backtest:
    """Evaluates checks on each day of the data, as a run would."""

    def __init__(self, engine: Engine, rows: Relation, others: Callable[[str], Relation]) -> None:
        self._engine, self._rows, by_day = engine, rows, (trees.column(DATE),)
        self._subject = CheckData(rows, others, others, engine.frame, now(), timezone=engine.timezone, by=by_day)

    def outcomes(self, entries: Sequence[Entry]) -> list[list[CheckOutcome]]:
        """For each entry, which must be one check, its outcome on each day. One that cannot run has none."""
        probes = [parsed.check.probe(self._subject) for parsed in parse_checks(entries, Path(), "a suggestion")]
        requests = [Request(self._rows, list(probe.metrics.values()), self._subject.by) for probe in probes]
        outcomes = []
        for probe, days in zip(probes, measure(self._engine, requests), strict=True):
            measured = [] if isinstance(days, DqError) else days.values()
            arguments = ({name: values[metric] for name, metric in probe.metrics.items()} for values in measured)
            outcomes.append([probe.evaluate(**values) for values in arguments])
        return outcomes

    def shares(self, entries: Sequence[Entry]) -> list[list[float]]:
        """The same, as each day's share of passing rows, the worst first."""
        return [sorted(day.value or 0 for day in days) for days in self.outcomes(entries)]


class Suggester:
    def __init__(self, engine: Engine, sample: Sample, layer: Profiled, parents: Parents) -> None:
        # A check of a column that some day lacks could not run.
        roles = {name: role for name, role in layer.roles.items() if is_steady(name, sample.daily_columns)}
        self._engine, self._sample, self._roles, self._parents = engine, sample, roles, parents
        self._rows = layer.rows
        self._backtest = Backtest(engine, layer.rows, lambda name: parents[name][0])
        on_days = f"on each of the {len(sample.sizes):,} days with rows"
        self._days = on_days if sample.column else f"in all {sample.rows.size:,} rows"
        complete = self._backtest.shares([{"type": "complete", "column": name} for name in roles])
        self._present = dict(zip(roles, complete, strict=True))
        self._full = [name for name, shares in self._present.items() if shares[:1] == [1] and name != sample.column]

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
            id(entry): sum(day.status != "pass" for day in days) if days else math.inf
            for entry, days in zip(single, self._backtest.outcomes(single), strict=True)
        }
        kept = []
        for entry, why in made:
            failed = failures.get(id(entry), 0)
            if failed <= _MOST_FAILURES * len(self._sample.sizes):
                kept.append((entry, f"{why} It fails on {failed} of those days." if failed else why))
        return kept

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
        schema = self._rows.schema
        complete = [name for name, shares in self._present.items() if shares[:1] == [1]]
        names = [name for name in complete if types.kind(schema[name]) not in ("float", "decimal")]
        # Numbers are left out: a measure can distinguish rows, but that does not make it part of their key.
        for roles in (("key", "identifier", "code", "category", "time"), ("text",)):
            allowed = [name for role in roles for name in names if self._roles[name] == role]
            key: list[str] = []
            while len(key) < _KEY_COLUMNS and (left := [name for name in allowed if name not in key][:_CANDIDATES]):
                counts = [trees.template("COUNT(DISTINCT :x)", x=_hash([DATE, *key, name])) for name in left]
                [distinct] = self._engine.rows(self._rows.select(*counts))
                key.append(left[distinct.index(max(distinct))])
                if max(distinct) == self._sample.rows.size:
                    return key if (self._sample.rows.size or 0) > len(self._sample.sizes) else []
        return []

    def _repeats(self, key: list[str]) -> Iterator[Suggestion]:
        if len(key) == 1:
            yield {"type": "unique", "columns": key}, f"{key[0]} is unique {self._days}."
        elif key:
            why = f"Together these are unique {self._days}. That may be chance, so a few repeats pass."
            yield {"name": "key", "type": "unique", "columns": key, "threshold": 0.95}, why
        elif columns := [name for name, role in self._roles.items() if role != "other"][:30]:
            entry = {"name": "not_loaded_twice", "type": "unique", "columns": columns}
            if (shares := self._backtest.shares([entry])[0]) and shares[0] >= 0.5:
                why = f"No key found. At worst {percent(shares[0])} of rows are unique; after a doubled load none is."
                yield {**entry, "threshold": _below(shares[0], 0.3)}, why

    def _presence(self, ids: list[str]) -> Iterator[Suggestion]:
        if ids:
            why = f"These look like identifiers, and are never missing {self._days}."
            yield {"type": "complete", "columns": ids}, why
        if others := [name for name in self._full if name not in ids]:
            yield {"type": "complete", "columns": others, "severity": "warn"}, f"Never missing {self._days}."
        for name, shares in self._present.items():
            low = shares[int(len(shares) * _MOST_FAILURES)] if shares else 0
            if low >= 0.6 and shares[0] < 1 and name != self._sample.column:
                why = f"Usually present in {percent(median(shares))} of rows, and at worst in {percent(shares[0])}."
                yield {"type": "complete", "column": name, "threshold": _below(low, 0.02), "severity": "warn"}, why

    def _values(self) -> Iterator[Suggestion]:
        numbers = self._with_role("number")
        signs = self._backtest.shares([{"type": "non_negative", "column": name} for name in numbers])
        if positive := [name for name, shares in zip(numbers, signs, strict=True) if shares[:1] == [1]]:
            yield {"type": "non_negative", "columns": positive, "severity": "warn"}, f"Never negative {self._days}."
        days = sorted(self._sample.sizes)
        for name in self._with_role("category"):
            column = trees.column(name)
            facts = [column, trees.template("MIN(:x)", x=trees.column(DATE)), trees.template("COUNT(*)")]
            query = self._rows.select(*facts, where=trees.template(":x IS NOT NULL", x=column))
            seen = sorted(self._engine.rows(query.group_by("1", copy=False).limit(_LISTED + 1, copy=False)))
            # A list that was still growing, or has values that are seen once, will grow again.
            is_settled = all(first <= days[len(days) // 4] and count > 2 for _, first, count in seen)
            values = [value for value, *_ in seen]
            if len(seen) <= _LISTED and is_settled and all(len(value) <= 40 and "${" not in value for value in values):
                why = f"It has no other value {self._days}."
                yield {"type": "containment", "column": name, "values": values, "severity": "warn"}, why

    def _references(self) -> Iterator[Suggestion]:
        schema, entries = self._rows.schema, []
        for name in self._with_role(*_IDENTIFIERS, "category", "text"):
            for table, (rows, keys) in self._parents.items():
                for key in (key for key in keys if types.kind(rows.schema[key]) == types.kind(schema[name])):
                    # Small numbers are found in any list of ids, so those must be named alike too.
                    stem = table.partition(".")[2].rstrip("s")[:-2]
                    alike = key.lower() == name.lower() != "id" or stem in name.lower()
                    if alike or types.kind(schema[name]) == "text":
                        entries.append({"type": "reference", "columns": [name], "to": table, "to_columns": [key]})
        taken, tried = set(), zip(entries, self._backtest.shares(entries), strict=True)
        for entry, shares in sorted(tried, key=lambda pair: -sum(pair[1])):
            [name] = entry["columns"]
            # Missing values pass, so a mostly empty column would be found anywhere.
            if shares and name not in taken and fmean(shares) >= 1 - 0.3 * fmean(self._present[name]):
                taken.add(name)
                why = f"Usually {percent(median(shares))} of rows are found in {entry['to']} or have no value, "
                why += f"and at worst {percent(shares[0])}."
                threshold = {} if shares[0] == 1 else {"threshold": _below(shares[0], 0.02)}
                yield {**entry, **threshold, "severity": "warn"}, why

    def _with_role(self, *roles: str) -> list[str]:
        return [name for name, role in self._roles.items() if role in roles]


def _hash(names: Sequence[str]) -> exp.Expr:
    return exp.Anonymous(this="HASH", expressions=list(map(trees.column, names)))


def _below(share: float, margin: float) -> float:
    """With room for half as many bad rows again, and some."""
    return max(0.05, math.floor((share - (1 - share) / 2 - margin) * 100) / 100)
