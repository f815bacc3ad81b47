"""The workloads by name, cached in the work folder. Delete its `checks` folder after changing `data.py`."""

import json
import multiprocessing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.checks.suites import flights_checks, orders_checks, wide_checks
from benchmarks.harness import WORK

ROWS = {
    "orders": 10_000_000,
    "orders_bad": 10_000_000,
    "text_key": 10_000_000,
    "wide": 1_000_000,
    "csv": 2_000_000,
    "csv_bad": 2_000_000,
    "jsonl": 500_000,
    "excel": 100_000,
    "small": 10_000,
    "flights": 336_776,
}
SUFFIXES = {"csv": "csv", "csv_bad": "csv", "jsonl": "jsonl", "excel": "xlsx"}
UNSCALED = {"small", "flights"}


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    checks: list[dict]
    data: Path
    suite: Path


def prepare(name: str, scale: float) -> Workload:
    rows = ROWS[name] if name in UNSCALED else max(1, round(ROWS[name] * scale))
    checks = {"wide": wide_checks(), "flights": flights_checks()}.get(name) or orders_checks(rows)
    data = WORK / "checks" / f"{name}_{rows}.{SUFFIXES.get(name, 'parquet')}"
    workload = Workload(name, rows, checks, data, data.with_suffix(".yaml"))
    data.parent.mkdir(parents=True, exist_ok=True)
    workload.suite.write_text(json.dumps({"checks": checks}))
    if not data.exists():
        # In another process, since a child's peak memory starts from the size of its parent.
        writer = multiprocessing.get_context("spawn").Process(target=generate, args=[workload])
        writer.start()
        writer.join()
        if writer.exitcode:
            raise SystemExit(f"Could not write {data}.")
    return workload


def generate(workload: Workload) -> None:
    from benchmarks.checks import data

    match workload.name:
        case "flights":
            data.write_flights(workload.data)
        case "wide":
            data.write_wide(workload.data, workload.rows)
        case name:
            bad_share = 0.01 if name.endswith("_bad") else 0
            data.write_orders(workload.data, workload.rows, bad_share=bad_share, text_key=name == "text_key")
