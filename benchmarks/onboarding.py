"""Suggests checks from the first half of a data set, and runs them on the second: as it is, and with faults."""

import shutil
import time
from collections import Counter

import polars as pl

from benchmarks.drift.data import PUBLIC, flights
from benchmarks.harness import WORK, print_header, print_row
from dq_assets.onboarding.new_project import write_starter
from dq_assets.onboarding.onboard import onboard
from dq_assets.operations.dry_run import dry_run
from dq_assets.project.project import Project
from dq_assets.project.selection import select


def measure(name: str, rows: pl.DataFrame, column: str, key: str) -> None:
    root, day = WORK / "onboarding" / name, pl.col(column).cast(pl.Date)
    shutil.rmtree(root, ignore_errors=True)
    write_starter(root)
    days = rows.select(day).to_series().unique().sort()
    middle, file = days[len(days) // 2], root / "data.parquet"
    rows.filter(day < middle).write_parquet(file)
    began = time.perf_counter()
    print(f"```yaml\n{onboard(Project(root), str(file), 'raw.data', None, {}).read_text()}```\n")
    print_header(f"{name}, onboarded in {time.perf_counter() - began:.1f} s", "Days", "Red", "Yellow")
    later = rows.filter(day >= middle)
    cases = {
        "the second half as it is": later,
        f"{key} lost in a tenth of the rows": later.with_columns(pl.when(pl.int_range(pl.len()) % 10 > 0).then(key)),
        "each day loaded twice": pl.concat([later, later]),
        "half of each day lost": later.gather_every(2),
    }
    for case, changed in cases.items():
        changed.write_parquet(file)
        project = Project(root)
        lights = Counter(each.light for each in dry_run(project, select(project, (), middle, days[-1], False)))
        judged = lights.total() - lights["closed"]
        print_row(case, judged, *(f"{lights[each]} ({lights[each] / judged:.1%})" for each in ("red", "yellow")))
    print()


if __name__ == "__main__":
    measure("flights", flights(), "date", "flight")
    if PUBLIC.exists():
        measure(
            "retail", pl.read_parquet(PUBLIC / "online-retail" / "invoice-lines.parquet"), "InvoiceDate", "InvoiceNo"
        )
