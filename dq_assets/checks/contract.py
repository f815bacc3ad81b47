"""Compares a partition's columns and nested fields with `columns:`, or else with what was last published."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from sqlglot import exp

from dq_assets.checks import wording
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.privacy.marks import HIDDEN, Sensitive
from dq_assets.sql import paths, trees, types
from dq_assets.sql.paths import Path, Step
from dq_assets.sql.types import BLANK, Schema

# How an undeclared column or field may change by itself: to a first fraction, a larger number, or a first time of day.
_WIDER = {
    "integer": ("integer", "decimal", "float"),
    "decimal": ("decimal",),
    "float": ("float",),
    "date": ("timestamp",),
}


@dataclass(frozen=True)
class Contract:
    declared: Schema
    previous: Schema = field(default_factory=Schema)  # The columns of the previous published partition.
    published: Schema = field(default_factory=Schema)  # The types of all published partitions.
    implied: str | None = None  # The partition column, which needs no declaring.
    misfits: Mapping[str, exp.Expr] = field(default_factory=dict)  # The rows that kept a column from its type.

    def evaluate(self, actual: Schema, sensitive: Sensitive) -> tuple[CheckOutcome, exp.Expr | None]:
        """The outcome, and a condition for the bad rows if particular ones are to blame."""
        differences = list(self._differences(actual))
        if not differences:
            return CheckOutcome("pass", "none is", 0), None
        names: dict[str, dict[str, str]] = {"retyped": {}, "missing": {}, "new": {}}
        for difference in differences:
            name, sentence = difference.described(sensitive)
            names[difference.kind][name] = sentence
        problems = [f"missing: {wording.listing(names['missing'])}"] if names["missing"] else []
        problems += names["retyped"].values()
        blocks = bool(problems)
        problems += [f"new: {wording.listing(names['new'])}"] if names["new"] else []
        advice = ". If the change is meant, approve it in `columns:`" if blocks or self.declared else ""
        columns = tuple(dict.fromkeys(name for of_kind in names.values() for name in of_kind))
        paths_retyped = [difference.path for difference in differences if difference.kind == "retyped"]
        retyped = {name for path in paths_retyped for name in (path.column, path.name)}
        misfits = [condition for name, condition in self.misfits.items() if name in retyped]
        detail = "; ".join(problems) + advice
        outcome = CheckOutcome("fail", detail, len(columns), only_warns=not blocks, columns=columns)
        return outcome, trees.any_of(misfits) if misfits else None

    def _differences(self, actual: Schema) -> Iterator[_Difference]:
        expected = self._expected(actual)
        was = self.published.merged(expected)
        nested = [name for name in actual if types.same_shape(actual[name], expected.get(name, BLANK))]
        for name, type_ in expected.items():
            if name not in actual:
                yield _Difference("missing", Path(name, type_))
            elif actual.name(name) not in nested and types.storable(type_) != types.storable(actual[name]):
                yield from self._compared(Path(actual.name(name), actual[name]), type_, was[name])
        for name in (*nested, *(name for name in actual if name not in expected)):
            yield from self._compared(Path(name, actual[name]), expected.get(name), was.get(name, BLANK))

    def _expected(self, actual: Schema) -> Schema:
        """The expected columns. Fields that `columns:` leaves out of a column are expected as last published."""
        undeclared = (self.previous or actual).fitted(self.published)
        if not self.declared:
            expected = undeclared
        else:
            known = actual.fitted(self.published)
            columns = (paths.column_of(actual.merged(self.previous), name) for name in self.declared)
            holders = {
                name: undeclared.get(name) or known[name] for name in columns if name and name not in self.declared
            }
            expected = paths.with_types(Schema(holders), self.declared)
        if self.implied and (column := paths.column_of(actual, self.implied)) and column not in expected:
            type_ = self.previous.get(column, actual[column])
            return Schema({**expected, column: types.fitted(type_, self.published.get(column, BLANK))})
        return expected

    def _compared(self, path: Path, expected: str | None, was: str) -> Iterator[_Difference]:
        """`path` has the actual type. `expected` is None for what is new; `was` is its type so far."""
        if expected is None:
            yield _Difference("new", path)
        shape = types.same_shape(path.type, was)
        if shape is None:
            widens = types.kind(path.type) in _WIDER.get(types.kind(was), ())
            if types.conflicts(was, path.type) and (self._is_declared(path) or not widens):
                yield _Difference("retyped", path, was)
            return
        actual_parts, old_parts = types.parts(path.type), types.parts(was)
        # Nothing more is asked of the fields of what is new, or was blank until now.
        expected_parts = types.parts(expected) if expected and types.shape(expected) == shape else actual_parts
        kind: Literal["items", "field"] = "items" if shape == "list" else "field"
        for name, type_ in actual_parts.items():
            child = path.then(Step(kind, name), type_)
            yield from self._compared(child, expected_parts.get(name), old_parts.get(name, BLANK))
        for name, type_ in expected_parts.items():
            if name not in actual_parts:
                yield _Difference("missing", path.then(Step(kind, name), type_))

    def _is_declared(self, path: Path) -> bool:
        if not path.steps:
            return path.column in self.declared
        return any(name in self.declared for name in (path.name, *paths.parents(path.name)))


@dataclass(frozen=True)
class _Difference:
    kind: Literal["missing", "retyped", "new"]
    path: Path
    was: str = BLANK

    def described(self, sensitive: Sensitive) -> tuple[str, str]:
        """Its name, and the sentence for a change of type. Neither gives the fields of a hidden struct."""
        name = self.path.name
        holders = [parent for parent in paths.parents(name) if len(parent) >= len(self.path.column)]
        if holder := next(filter(sensitive.hides_fields, holders), None):
            return f"{holder}.{HIDDEN}", f"a field of {holder} has another type"
        actual, was = (sensitive.type_shown(name, type_) for type_ in (self.path.type, self.was))
        return name, f"{name} holds {actual} that does not fit {was}"
