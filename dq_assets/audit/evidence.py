"""What helps a person to mend a failed check: a few bad rows, where they gather, and the query that finds them."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from dq_assets.checks import wording
from dq_assets.engines.engine import Engine
from dq_assets.metrics.metric import Count
from dq_assets.redaction import redact
from dq_assets.results import Result, plain
from dq_assets.sql import paths, trees, user_sql
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

SAMPLES = 5
_COLUMNS = 30
_CHARACTERS = 200
_CLUES = 40  # Bad rows that are read to guess where failures gather.
_HEAD = 100_000  # Rows that are read once, for the samples of all checks on a large table.


@dataclass(frozen=True)
class Fault:
    """A check's bad rows: those of a relation that meet a condition."""

    relation: Relation
    condition: exp.Expr | None = None
    sensitive: Container[str] = ()
    quickly: exp.Expr | None = None  # A cheaper condition that is good enough for samples.
    queryable: bool = True

    def shown_columns(self) -> list[str]:
        return [name for name in self.relation.schema if name not in self.sensitive]


class Evidence:
    def __init__(self, engine: Engine, audited: Relation, rows: int | None) -> None:
        self.engine, self.rows, self._audited = engine, rows, audited

    def add(self, result: Result, fault: Fault) -> Result:
        schema, failed = fault.relation.schema, result.failed_rows
        if failed is None:
            [(failed,)] = self.engine.rows(fault.relation.select(Count().sql(), where=fault.condition))
        # A tested path is shown by itself too, since its column may be hidden, or too long to show whole.
        tested = [path for name in result.columns if (path := paths.find(schema, name))]
        shown = {path.name: path.sql() for path in tested if path.name not in fault.sensitive}
        shown |= {name: trees.column(name) for name in fault.shown_columns()}
        columns = [trees.named(value, name) for name, value in shown.items()][:_COLUMNS]
        clues = self._some(fault, columns, failed) if columns else []
        gathering = self._gathering(fault, clues, failed) if fault.relation is self._audited else None
        return replace(
            result,
            message=f"{result.message.removesuffix('.')}, {gathering}." if gathering else result.message,
            failed_rows=failed,
            samples=tuple({name: _short(plain(value)) for name, value in row.items()} for row in clues[:SAMPLES]),
            query=trees.as_text(fault.relation.select(where=fault.condition)) if fault.queryable else None,
        )

    @cached_property
    def _head(self) -> Relation:
        return self.engine.persist(Relation.of(self._audited.select().limit(_HEAD, copy=False), self._audited.schema))

    def _some(self, fault: Fault, columns: Sequence[exp.Expr], failed: int) -> list[dict[str, Any]]:
        def read(rows: Relation) -> list[dict[str, Any]]:
            condition = fault.condition if fault.quickly is None else fault.quickly
            return self.engine.records(rows.select(*columns, where=condition).limit(_CLUES, copy=False))

        rows = self.rows or 0
        likely = fault.relation is self._audited and rows > 4 * _HEAD and failed * _HEAD / rows > 2 * SAMPLES
        return found if likely and len(found := read(self._head)) >= SAMPLES else read(fault.relation)

    def _gathering(self, fault: Fault, clues: Sequence[Mapping[str, Any]], failed: int) -> str | None:
        """The one value of another column that most failures share, though most rows do not."""
        if len(clues) < SAMPLES or not self.rows or fault.condition is None:
            return None
        own = Schema(dict.fromkeys(user_sql.column_names(fault.condition), ""))
        usual = self._head if self.rows > 4 * _HEAD else self._audited
        guesses = []
        for name in (name for name in clues[0] if name in fault.relation.schema):
            values = Counter(row[name] for row in clues if isinstance(row[name], str | int) and name not in own)
            guesses += [(name, value) for value, times in values.most_common(1) if times >= 0.6 * len(clues)]
        segments = {guess: trees.template(":x = :value", x=trees.column(guess[0]), value=guess[1]) for guess in guesses}
        if usual is not self._audited and segments:
            # A value that most of the first rows have is merely common, unless all those rows fail.
            counts = [Count(where=each).sql() for each in segments.values()]
            [sizes] = self.engine.rows(
                usual.select(
                    *counts, where=trees.template("NOT COALESCE(:bad, FALSE)", bad=fault.quickly or fault.condition)
                )
            )
            segments = {
                guess: each for (guess, each), size in zip(segments.items(), sizes, strict=True) if size < _HEAD / 4
            }
        if not segments:
            return None
        counts = [Count(where=each).sql() for each in segments.values()]
        [sizes], [bad] = (
            self.engine.rows(self._audited.select(*counts, where=where)) for where in (None, fault.condition)
        )
        found = [
            (hits / failed - size / self.rows, guess, hits, size)
            for guess, size, hits in zip(segments, sizes, bad, strict=True)
            if hits >= 0.6 * failed and hits / failed >= 2 * size / self.rows and (size / self.rows) ** hits < 1e-3
        ]
        if not found:
            return None
        _, (name, value), hits, size = max(found, key=lambda each: each[0])
        most = "all" if hits == failed else wording.percent(hits / failed)
        return f"{most} of them in {name}={_short(value)} ({wording.percent(hits / size)} of its rows)"


def _short(value: Any) -> Any:
    if len(str(value)) <= _CHARACTERS:
        return value
    text = redact(str(value))  # First, since half of a `${…}` value would not be recognised.
    return text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…"
