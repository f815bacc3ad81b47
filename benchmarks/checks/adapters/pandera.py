from pathlib import Path

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrorReason, SchemaErrors

from benchmarks.checks.adapters.reading import polars_scan


def run(path: Path, checks: list[dict]) -> dict[str, bool]:
    on_table, on_column, key = [], {}, None
    # The built-in tests of a column carry no name, so their errors are told apart by reason and column.
    names = {}
    for check in checks:
        if "column" in check:
            options = on_column.setdefault(check["column"], {"nullable": True, "checks": []})
        match check["type"]:
            case "complete":
                options["nullable"] = False
                names[SchemaErrorReason.SERIES_CONTAINS_NULLS, check["column"]] = check["name"]
            case "unique" if "column" in check:
                options["unique"] = True
                names[SchemaErrorReason.SERIES_CONTAINS_DUPLICATES, check["column"]] = check["name"]
            case "unique":
                key = check["columns"]
                names[SchemaErrorReason.DUPLICATES, None] = check["name"]
            case "size" | "rule":
                on_table.append(translate(check))
            case _:
                options["checks"].append(translate(check))
    columns = {name: pa.Column(**options) for name, options in on_column.items()}
    # A DataFrame, since on a LazyFrame pandera silently skips every check of values.
    frame = polars_scan(path, checks).collect()
    failed = set()
    try:
        pa.DataFrameSchema(columns, checks=on_table, unique=key).validate(frame, lazy=True)
    except SchemaErrors as errors:
        for error in errors.schema_errors:
            named = error.reason_code == SchemaErrorReason.DATAFRAME_CHECK
            failed.add(error.check.title if named else names[error.reason_code, error.schema.name])
    return {check["name"]: check["name"] not in failed for check in checks}


def translate(check: dict) -> pa.Check:
    options = {"title": check["name"], "n_failure_cases": 1}
    match check["type"]:
        case "size":
            return pa.Check(lambda data: data.lazyframe.select(pl.len() >= check["threshold"]), **options)
        case "between":
            return pa.Check.in_range(check["min"], check["max"], **options)
        case "containment":
            return pa.Check.isin(check["values"], **options)
        case "pattern":
            return pa.Check.str_contains(check["regex"], **options)
        case "rule":
            return pa.Check(lambda data: data.lazyframe.select(pl.sql_expr(check["condition"])), **options)
    raise ValueError(check["type"])
