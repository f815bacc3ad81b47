"""Times commands as whole processes at the usual size and at ten times that."""

import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DQ, WORK, print_header, print_machine, print_row, timed
from benchmarks.large_project import large_project
from dq_assets.project.project import Project
from dq_assets.runs.summaries import store_summaries

YESTERDAY = date.today() - timedelta(1)
DEFINITIONS = (
    "import sys, dq_assets; dq_assets.build_definitions(sys.argv[1]).get_repository_def().load_all_definitions()"
)


def seconds(*command: object) -> str:
    done = timed(command)
    return f"{done.seconds:.1f}" if done.code in (0, 1) else "failed"


def many_tables(tables: int) -> dict[str, str]:
    root = large_project(tables, 365)
    (root / ".dq/status.json").unlink(missing_ok=True)
    day = sorted((root / "in").iterdir())[-1].stem
    commands = {
        "dq gate": ["gate", "mart0.t0", "--partition", day],
        "dq status TABLE": ["status", "mart0.t0"],
        "dq why": ["why", "mart0.t0", "--partition", day],
        "dq status, when every table has changed unwatched": ["status"],
        "dq validate": ["validate"],
    }
    found = {name: seconds(*DQ, *each, "--project", root) for name, each in commands.items()}
    store_summaries(project := Project(root), project.tables)  # As `dq run` and the sensor do.
    found["dq status"] = seconds(*DQ, "status", "--project", root)
    return {**found, "loading the definitions": seconds(sys.executable, "-c", DEFINITIONS, root)}


def fresh(name: str, table: str) -> Path:
    shutil.rmtree(root := WORK / "scale" / name, ignore_errors=True)
    for folder in ("tables/raw", "in"):
        (root / folder).mkdir(parents=True)
    (root / "dq.yaml").touch()
    (root / "tables/raw/t.yaml").write_text(f"{table}\nchecks: [{{type: unique, column: c0}}]")
    return root


def long_history(days: int) -> dict[str, str]:
    root = fresh(
        "days",
        f'load: {{path: "in/{{date}}.csv"}}\npartition: {{column: day, start: {YESTERDAY - timedelta(days - 1)}}}',
    )
    for back in range(days):
        (root / f"in/{YESTERDAY - timedelta(back)}.csv").write_text("c0\n1\n2\n")
    return {
        "dq run, all days": seconds(*DQ, "run", "--project", root),
        "dq run, one more day": seconds(*DQ, "run", "--partition", YESTERDAY, "--project", root),
    }


def many_columns(columns: int) -> dict[str, str]:
    """Of each ten columns, two are categories, one is free text, and the others are numbers."""
    root, random = fresh("columns", "load: {path: in}\ndrift:"), np.random.default_rng(0)
    kinds = {3: lambda: random.choice(["a", "b", "c"], 1000), 5: lambda: random.choice(["on", "off"], 1000)}
    kinds[7] = lambda: random.random(1000).astype(str)
    values = {f"c{at}": kinds.get(at % 10, lambda: random.random(1000))() for at in range(columns)}
    pl.DataFrame(values).write_parquet(root / "in/a.parquet")
    pl.DataFrame(values).write_csv(root / "a.csv")
    return {
        "dq check on CSV": seconds(*DQ, "check", root / "a.csv", "--checks", root / "tables/raw/t.yaml"),
        "dq run with drift": seconds(*DQ, "run", "--project", root),
        "dq onboard": seconds(*DQ, "onboard", root / "in", "--name", "raw.u", "--project", root),
    }


def many_files(files: int) -> dict[str, str]:
    root = fresh("files", "load: {path: in}")
    for number in range(files):
        (root / f"in/{number}.csv").write_text(f"c0\n{number}\n")
    return {
        "dq check": seconds(*DQ, "check", root / "in", "--checks", root / "tables/raw/t.yaml"),
        "dq run": seconds(*DQ, "run", "--project", root),
    }


if __name__ == "__main__":
    print_machine()
    print_header("Grows", "Command", "Seconds", "At ten times that")
    for what, measure, size in (
        ("tables of a year", many_tables, 100),
        ("days", long_history, 110),
        ("columns", many_columns, 100),
        ("small files", many_files, 1000),
    ):
        usual, large = measure(size), measure(size * 10)
        for name in usual:
            print_row(f"{size:,} {what}", name, usual[name], large[name])
