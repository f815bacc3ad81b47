from pathlib import Path

import pandera.pyspark as pa

from benchmarks.spark.adapters import read


def run(path: Path, checks: list[dict]) -> dict[str, bool | str]:
    on_table, on_column, key = [], {}, None
    names = {}  # By the column and the check that an error reports.
    for check in checks:
        if column := check.get("column"):
            options = on_column.setdefault(column, {"nullable": True, "checks": []})
        match check["type"]:
            case "complete":
                options["nullable"] = False
                names[column, "not_nullable"] = check["name"]
            case "unique":
                key = [column]  # On PySpark, only the table has `unique`.
                names[None, "unique"] = check["name"]
            case _:
                (options["checks"] if column else on_table).append(translate(check))
                names[column, check["name"]] = check["name"]
    frame = read(path, checks)
    # Its built-in checks raise unless the column's type is declared.
    columns = {
        name: pa.Column(frame.schema[name].dataType if options["checks"] else None, **options)
        for name, options in on_column.items()
    }
    report = pa.DataFrameSchema(columns, checks=on_table, unique=key).validate(frame).pandera.errors
    verdicts = dict.fromkeys(names.values(), True)
    for reason, errors in (each for category in report.values() for each in category.items()):
        for error in errors:
            verdicts[names[error["column"], error["check"]]] = "error" if reason == "CHECK_ERROR" else False
    return verdicts


def translate(check: dict) -> pa.Check:
    error = check["name"]
    match check["type"]:
        case "size":
            return pa.Check(lambda frame: frame.count() >= check["threshold"], error=error)
        case "between":
            return pa.Check.in_range(check["min"], check["max"], error=error)
        case "containment":
            return pa.Check.isin(check["values"], error=error)
        case "pattern":
            return pa.Check.str_contains(check["regex"], error=error)
        case "rule":
            return pa.Check(lambda frame: frame.filter(f"NOT ({check['condition']})").isEmpty(), error=error)
    raise ValueError(check["type"])
