"""A partition's columns and nested fields against `columns:`, or else against what was last published."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from sqlglot import exp

from dq_assets.checks import wording
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.privacy.marks import HIDDEN, Sensitive
from dq_assets.sql import paths, trees, types
from dq_assets.sql.delta_types import to_delta
from dq_assets.sql.paths import Path, Step
from dq_assets.sql.types import BLANK, TEXT, Schema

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
    previous: Schema = field(default_factory=Schema)  # The columns of the published day before.
    published: Schema = field(default_factory=Schema)  # The types of all published days.
    implied: str | None = None  # The partition column, which needs no declaring.
    misfits: Mapping[str, exp.Expr] = field(default_factory=dict)  # The rows that kept a column from its type.

    def judge(self, found: Schema, sensitive: Sensitive) -> tuple[CheckOutcome, exp.Expr | None]:
        """The verdict, and the rows at fault if particular ones are."""
        expected = self._expected(found)
        nested = [name for name in found if types.same_shape(found[name], expected.get(name, BLANK))]
        missing, added, changed = _differences(*(_without(nested, schema) for schema in (expected, found)))
        was = self.published.merged(expected)
        differences = [_Difference("missing", Path(name, expected[name])) for name in missing]
        for name in (*changed, *nested):
            differences += self._compared(Path(name, found[name]), expected[name], was[name])
        for name in added:
            differences += self._compared(Path(name, found[name]), None, was.get(name, BLANK))
        if not differences:
            return CheckOutcome("pass", "none is", 0), None
        names: dict[str, dict[str, str]] = {"retyped": {}, "missing": {}, "new": {}}
        for difference in differences:
            name, sentence = difference.told(sensitive)
            names[difference.kind][name] = sentence
        faults = [f"missing: {wording.listing(names['missing'])}"] if names["missing"] else []
        faults += names["retyped"].values()
        blocks = bool(faults)
        faults += [f"new: {wording.listing(names['new'])}"] if names["new"] else []
        mend = ". If the change is meant, approve it in `columns:`" if blocks or self.declared else ""
        columns = tuple(dict.fromkeys(name for of_kind in names.values() for name in of_kind))
        retyped = [difference.path for difference in differences if difference.kind == "retyped"]
        rows = [
            each for name, each in self.misfits.items() if any(name in (path.column, path.name) for path in retyped)
        ]
        verdict = CheckOutcome("fail", "; ".join(faults) + mend, len(columns), only_warns=not blocks, columns=columns)
        return verdict, trees.any_of(rows) if rows else None

    def _expected(self, found: Schema) -> Schema:
        """Where `columns:` declares only some fields of a column, the others are held to what was last published."""
        undeclared = (self.previous or found).fitted(self.published)
        if not self.declared:
            expected = undeclared
        else:
            known = found.fitted(self.published)
            columns = (paths.column_of(found.merged(self.previous), name) for name in self.declared)
            holders = {
                name: undeclared.get(name) or known[name] for name in columns if name and name not in self.declared
            }
            expected = paths.with_types(Schema(holders), self.declared)
        if self.implied and (column := paths.column_of(found, self.implied)) and column not in expected:
            own = self.previous.get(column, found[column])
            return Schema({**expected, column: types.fitted(own, self.published.get(column, BLANK))})
        return expected

    def _compared(self, path: Path, expected: str | None, was: str) -> Iterator["_Difference"]:
        """`path` has the type that was found. `expected` is None for what is new; `was` is its type so far."""
        if expected is None:
            yield _Difference("new", path)
        shape = types.same_shape(path.type, was)
        if shape is None:
            if types.conflicts(was, path.type) and (self._is_declared(path) or not _widens(was, path.type)):
                yield _Difference("retyped", path, was)
            return
        own, old = types.parts(path.type), types.parts(was)
        # Nothing more is asked of the fields of what is new, or was blank until now.
        wanted = types.parts(expected) if expected and types.shape(expected) == shape else own
        for name, type_ in own.items():
            yield from self._compared(path.then(_step(shape, name), type_), wanted.get(name), old.get(name, BLANK))
        for name in (name for name in wanted if name not in own):
            yield _Difference("missing", path.then(_step(shape, name), wanted[name]))

    def _is_declared(self, path: Path) -> bool:
        if not path.steps:
            return path.column in self.declared
        return any(name in self.declared for name in (path.name, *paths.parents(path.name)))


@dataclass(frozen=True)
class _Difference:
    kind: Literal["missing", "retyped", "new"]
    path: Path
    was: str = BLANK

    def told(self, sensitive: Sensitive) -> tuple[str, str]:
        """Its name, and the sentence for a change of type. Neither gives the fields of a hidden struct."""
        name = self.path.name
        holders = [parent for parent in paths.parents(name) if len(parent) >= len(self.path.column)]
        if holder := next(filter(sensitive.hides_fields, holders), None):
            return f"{holder}.{HIDDEN}", f"a field of {holder} has another type"
        found, was = (sensitive.type_shown(name, type_) for type_ in (self.path.type, self.was))
        return name, f"{name} holds {found} that does not fit {was}"


def _step(shape: types.Shape, name: str) -> Step:
    return Step("items" if shape == "list" else "field", name)


def _without(names: list[str], schema: Schema) -> Schema:
    left_out = {name.lower() for name in names}
    return Schema((name, type_) for name, type_ in schema.items() if name.lower() not in left_out)


def _widens(old: str, new: str) -> bool:
    return types.kind(new) in _WIDER.get(types.kind(old), ())


def _differences(expected: Schema, found: Schema) -> tuple[list[str], list[str], list[str]]:
    """The missing, the added and the retyped columns."""
    if expected == found:
        return [], [], []  # The usual case, which saves the second that importing pandera takes.
    import deltalake
    import polars as pl

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Importing pandera imports pyspark, which warns about pandas.
        import pandera.polars as pa
        from pandera.errors import SchemaErrors

    def dtypes(schema: Schema) -> pl.Schema:
        lowered = Schema((name.lower(), TEXT if types.shape(type_) else type_) for name, type_ in schema.items())
        return pl.Schema(deltalake.Schema.from_json(to_delta(lowered)).to_arrow())

    # The values were proven as they were converted, so the columns alone are left to hold to the contract.
    contract = pa.DataFrameSchema({name: pa.Column(dtype) for name, dtype in dtypes(expected).items()}, strict=True)
    # Polars has no maps, so nested columns are compared here.
    nested = [
        name
        for name in found
        if name in expected
        and found[name] != expected[name]
        and any(types.shape(side[name]) for side in (found, expected))
    ]
    try:
        contract.validate(pl.DataFrame(schema=dtypes(found)), lazy=True)
    except SchemaErrors as errors:
        faults = [(each.reason_code.name, each) for each in errors.schema_errors]
        return (
            [expected.name(each.failure_cases) for code, each in faults if code == "COLUMN_NOT_IN_DATAFRAME"],
            [name for name in found if name not in expected],  # pandera 0.37 names only the first.
            list(
                dict.fromkeys(
                    [*(found.name(each.schema.name) for code, each in faults if code == "WRONG_DATATYPE"), *nested]
                )
            ),
        )
    return [], [], nested
