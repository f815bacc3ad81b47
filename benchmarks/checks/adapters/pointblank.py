from pathlib import Path

import pointblank as pb
import polars as pl

from benchmarks.checks.adapters import columns_of
from benchmarks.checks.adapters.reading import polars_scan


def run(path: Path, checks: list[dict]) -> dict[str, bool]:
    scan = polars_scan(path, checks)
    # Each step scans on its own, which is lean and fast on Parquet but would parse other files every time.
    plan = pb.Validate(scan if path.suffix == ".parquet" else scan.collect())
    for check in checks:
        add(plan, check)
    # By default it keeps a copy of the table and the failed rows for every step.
    failed = plan.interrogate(collect_extracts=False, collect_tbl_checked=False).n_failed()
    return {check["name"]: failed[step] == 0 for step, check in enumerate(checks, 1)}


def add(plan: pb.Validate, check: dict) -> None:
    match check["type"]:
        case "size":
            plan.specially(lambda data: data.lazy().select(pl.len()).collect().item() >= check["threshold"])
        case "complete":
            plan.col_vals_not_null(check["column"])
        case "between":
            plan.col_vals_between(check["column"], check["min"], check["max"], na_pass=True)
        case "containment":
            plan.col_vals_in_set(check["column"], [*check["values"], None])
        case "pattern":
            plan.col_vals_regex(check["column"], check["regex"], na_pass=True)
        case "rule":
            plan.col_vals_expr(pl.sql_expr(check["condition"]).fill_null(True))
        case "unique":
            plan.rows_distinct(columns_of(check))
