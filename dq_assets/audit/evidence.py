"""Adds evidence to a failed check's result: sample rows, the segment that they cluster in, and a query for all."""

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

SAMPLES = 5
_COLUMNS = 30
_CHARACTERS = 200
_INSPECTED = 40  # Bad rows that are read to guess where failures cluster.
_HEAD = 100_000  # Rows that are read once, for the samples of all checks on a large table.
_Segment = tuple[str, Any]  # A column and one of its values.


@dataclass(frozen=True)
class BadRows:
    """A check's bad rows: those of a relation that meet a condition."""

    relation: Relation
    condition: exp.Expr | None = None
    sensitive: Container[str] = ()
    sample_condition: exp.Expr | None = None  # A cheaper condition that is good enough for samples.
    queryable: bool = True


class Evidence:
    def __init__(self, engine: Engine, audited: Relation, rows: int | None) -> None:
        self.engine, self.rows, self._audited = engine, rows, audited

    def add(self, result: Result, bad: BadRows) -> Result:
        schema, failed = bad.relation.schema, result.failed_rows
        if failed is None:
            [(failed,)] = self.engine.rows(bad.relation.select(Count().sql(), where=bad.condition))
        # A tested path is shown by itself too, since its column may be hidden, or too long to show whole.
        tested = [path for name in result.columns if (path := paths.find(schema, name))]
        shown = {path.name: path.sql() for path in tested if path.name not in bad.sensitive}
        shown |= {name: trees.column(name) for name in schema if name not in bad.sensitive}
        columns = [trees.named(value, name) for name, value in shown.items()][:_COLUMNS]
        inspected = self._first_rows(bad, columns, failed) if columns else []
        cluster = self._cluster(bad, inspected, failed) if bad.relation is self._audited else None
        return replace(
            result,
            message=f"{result.message.removesuffix('.')}, {cluster}." if cluster else result.message,
            failed_rows=failed,
            samples=tuple({name: _short(plain(value)) for name, value in row.items()} for row in inspected[:SAMPLES]),
            query=trees.as_text(bad.relation.select(where=bad.condition)) if bad.queryable else None,
        )

    @cached_property
    def _head(self) -> Relation:
        return self.engine.persist(Relation.of(self._audited.select().limit(_HEAD, copy=False), self._audited.schema))

    def _first_rows(self, bad: BadRows, columns: Sequence[exp.Expr], failed: int) -> list[dict[str, Any]]:
        def read(rows: Relation) -> list[dict[str, Any]]:
            condition = bad.condition if bad.sample_condition is None else bad.sample_condition
            return self.engine.records(rows.select(*columns, where=condition).limit(_INSPECTED, copy=False))

        rows = self.rows or 0
        likely = bad.relation is self._audited and rows > 4 * _HEAD and failed * _HEAD / rows > 2 * SAMPLES
        in_head = read(self._head) if likely else []
        return in_head if len(in_head) >= SAMPLES else read(bad.relation)

    def _cluster(self, bad: BadRows, inspected: Sequence[Mapping[str, Any]], failed: int) -> str | None:
        """The one value of another column that most failures share, though most rows do not."""
        if len(inspected) < SAMPLES or not self.rows or bad.condition is None:
            return None
        tested = {name.lower() for name in user_sql.column_names(bad.condition)}
        segments = []
        for name in inspected[0]:
            if name in bad.relation.schema and name.lower() not in tested:
                values = Counter(row[name] for row in inspected if isinstance(row[name], str | int))
                segments += [(name, value) for value, times in values.most_common(1) if times >= 0.6 * len(inspected)]
        if segments and self.rows > 4 * _HEAD:
            # A value that most of the first rows have is merely common, unless all those rows fail.
            good = trees.template("NOT COALESCE(:bad, FALSE)", bad=bad.sample_condition or bad.condition)
            segments = [segment for segment, size in self._sizes(self._head, segments, good) if size < _HEAD / 4]
        if not segments:
            return None
        sizes, clusters = dict(self._sizes(self._audited, segments, None)), []
        for (name, value), hits in self._sizes(self._audited, segments, bad.condition):
            of_failures, of_rows = hits / failed, sizes[name, value] / self.rows
            if hits >= 0.6 * failed and of_failures >= 2 * of_rows and of_rows**hits < 1e-3:
                clusters.append((of_failures - of_rows, name, value, hits))
        if not clusters:
            return None
        _, name, value, hits = max(clusters, key=lambda cluster: cluster[0])
        most = "all" if hits == failed else wording.percent(hits / failed)
        return f"{most} of them in {name}={_short(value)} ({wording.percent(hits / sizes[name, value])} of its rows)"

    def _sizes(self, rows: Relation, segments: list[_Segment], where: exp.Expr | None) -> list[tuple[_Segment, int]]:
        tests = (trees.template(":x = :value", x=trees.column(name), value=value) for name, value in segments)
        [sizes] = self.engine.rows(rows.select(*(Count(where=test).sql() for test in tests), where=where))
        return list(zip(segments, sizes, strict=True))


def _short(value: Any) -> Any:
    if len(str(value)) <= _CHARACTERS:
        return value
    text = redact(str(value))  # First, since half of a `${…}` value would not be recognised.
    return text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…"
