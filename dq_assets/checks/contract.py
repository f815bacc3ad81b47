"""The schema check: a partition's columns against `columns:`, or else against what was last published."""

import warnings
from dataclasses import dataclass

from dq_assets.checks import wording
from dq_assets.results import Result
from dq_assets.sql import types
from dq_assets.sql.delta_types import to_delta
from dq_assets.sql.types import BLANK, Schema

NAME = "schema"


@dataclass(frozen=True)
class Differences:
    missing: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    retyped: tuple[str, ...] = ()


def differences(expected: Schema, found: Schema) -> Differences:
    if expected == found:
        return Differences()  # The usual case, which saves the second that importing pandera takes.
    import deltalake
    import polars as pl

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Importing pandera imports pyspark, which warns about pandas.
        import pandera.polars as pa
        from pandera.errors import SchemaErrors

    def dtypes(schema: Schema) -> pl.Schema:
        lowered = Schema((name.lower(), type_) for name, type_ in schema.items())
        return pl.Schema(deltalake.Schema.from_json(to_delta(lowered)).to_arrow())

    # The values were proven as they were converted, so the columns alone are left to hold to the contract.
    contract = pa.DataFrameSchema({name: pa.Column(dtype) for name, dtype in dtypes(expected).items()}, strict=True)
    try:
        contract.validate(pl.DataFrame(schema=dtypes(found)), lazy=True)
    except SchemaErrors as errors:
        faults = [(each.reason_code.name, each) for each in errors.schema_errors]
        return Differences(
            tuple(expected.name(each.failure_cases) for code, each in faults if code == "COLUMN_NOT_IN_DATAFRAME"),
            tuple(found.name(each.failure_cases) for code, each in faults if code == "COLUMN_NOT_IN_SCHEMA"),
            tuple(found.name(each.schema.name) for code, each in faults if code == "WRONG_DATATYPE"),
        )
    return Differences()


def widens(old: str, new: str) -> bool:
    """Whether an undeclared column may change so by itself: a first value, or a first fraction or larger number."""
    wider = {
        "integer": ("integer", "decimal", "float"),
        "decimal": ("decimal",),
        "float": ("float",),
        "date": ("timestamp",),
    }
    return BLANK in (old, new) or types.kind(new) in wider.get(types.kind(old), ())


def judge_schema(found: Schema, declared: Schema, previous: Schema, published: Schema, implied: str | None) -> Result:
    """`previous` has the columns of the day before, `published` the types of all days; `implied` needs no declaring."""
    named = declared or previous or found
    expected = {name: declared.get(name) or published.get(name) or named[name] for name in named}
    if implied and implied in found and implied not in named:
        expected[found.name(implied)] = published.get(implied, found[implied])
    changes, was = differences(Schema(expected), found), published.merged(Schema(expected))
    retyped = [
        name
        for name in (*changes.retyped, *changes.added)
        if was.get(name, found[name]) != found[name] and (name in declared or not widens(was[name], found[name]))
    ]
    faults = [f"missing: {wording.listing(changes.missing)}"] if changes.missing else []
    faults += [f"{name} is {found[name]} and does not fit {was[name]}" for name in retyped]
    blocks = bool(faults)
    faults += [f"new: {wording.listing(changes.added)}"] if changes.added else []
    source = "the columns in `columns:`" if declared else "the columns that were last published"
    mend = " If the change is meant, approve it in `columns:`." if blocks or (faults and declared) else ""
    return Result(
        name=NAME,
        type=NAME,
        severity="warn" if faults and not blocks else "block",
        status="fail" if faults else "pass",
        failed=bool(faults),
        message=f"Expected {source}; {'; '.join(faults) or 'they match'}.{mend}",
        value=len(changes.missing) + len(retyped) + len(changes.added),
        limit="no differences",
        columns=tuple(dict.fromkeys((*retyped, *changes.missing, *changes.added))),
    )
