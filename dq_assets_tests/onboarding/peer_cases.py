"""Other tools' rules, each with its verdicts on six tables. `benchmarks.import_dbt` and `import_gx` run them there."""

import json
from pathlib import Path
from typing import NamedTuple

import duckdb

import dq_assets
from dq_assets.ledger.records import Run
from dq_assets.onboarding.importers import import_rules
from dq_assets.project.project import Project
from dq_assets.runs.execute import run_table

_COLUMNS = "id INT, g TEXT, n INT, x DOUBLE, s TEXT, d DATE, lo INT, hi INT, hours_old INT"
_CLEAN = """
    (1, 'a', 1, 0.5, 'ab', '2024-01-01', 0, 10, 1), (2, 'a', 2, 1.5, 'cd', '2024-01-02', 10, 20, 2),
    (3, 'b', 3, 2.5, 'ef', '2024-01-03', 20, 30, 3), (4, 'b', 4, 3.5, 'gh', '2024-01-04', 30, 40, 4)"""
_ROWS = {
    "clean": _CLEAN,
    "edges": """
        (1, 'a', 0, 0, 'AB', '2024-01-01', 0, 0, 1), (2, 'a', 5, 4, ' ', '2024-01-02', 5, 10, 2),
        (4, 'b', 5, 4, 'ab', '2024-01-04', 12, 20, 200), (5, 'b', 1, 1, 'O''B', '2024-01-05', 21, 30, 300)""",
    "nulls": """
        (1, 'a', 1, 0.5, 'ab', '2024-01-01', 0, 10, 1), (2, 'a', NULL, NULL, NULL, NULL, 10, NULL, NULL),
        (NULL, 'b', NULL, NULL, NULL, '2024-01-02', NULL, NULL, NULL), (NULL, NULL, NULL, 1.5, NULL, NULL, 20, 30, 2),
        (NULL, NULL, 2, NULL, 'cd', '2024-01-03', 30, 40, NULL)""",
    "broken": """
        (9, 'a', -7, -1, '', '2024-03-01', 0, 10, 900), (9, 'a', -7, 99, 'x1', '2024-01-01', 5, 4, 900),
        (9, 'a', -7, 99, 'x1', '2024-01-01', 5, 15, 900), (8, 'c', 70, 50, 'c', '2023-12-01', 2, 30, -50),
        (8, 'c', -7, 99, 'zøzzz', '2024-01-09', 8, 9, 800), (7, 'b', 7, 0, '7', '2024-01-09', 8, 9, 800)""",
    "blank": "(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
    "empty": None,
}
TABLES = list(_ROWS)
_SELECTED = {"blank": "* EXCLUDE (hours_old, lo), lo, 1 AS extra"}  # One table has other columns, in another order.


class Case(NamedTuple):
    evaluation: str  # For each table: pass, warn, fail, or - where the tool itself breaks.
    test: str
    arguments: str


def _cases(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [Case(*line.split(maxsplit=2)) for line in lines if line and not line.startswith("#")]


DBT_CASES, GX_CASES = _cases("dbt_cases.txt"), _cases("gx_cases.txt")


def data_file(root, table):
    return root / "data" / f"raw.{table}" / "rows.parquet"


def write_data(root):
    for table, rows in {**_ROWS, "other": _CLEAN}.items():
        with duckdb.connect() as connection:
            connection.execute(f"CREATE TABLE t ({_COLUMNS})" + (f"; INSERT INTO t VALUES {rows}" if rows else ""))
            at = "CAST(DATE_TRUNC('hour', NOW() AT TIME ZONE 'UTC') AS TIMESTAMP) - TO_HOURS(hours_old) AS seen"
            (file := data_file(root, table)).parent.mkdir(parents=True)
            connection.sql(f"SELECT {_SELECTED.get(table, '* EXCLUDE (hours_old)')}, {at} FROM t").to_parquet(str(file))


def write_dbt_project(root):
    write_data(root)
    (root / "models").mkdir()
    for table in (*TABLES, "other"):
        (root / "models" / f"{table}.sql").write_text(f"select * from '{data_file(root, table)}'")
    lines = ["models:", "- name: other"]
    for table in TABLES:
        lines += [f"- name: {table}", "  data_tests:"]
        for index, case in enumerate(DBT_CASES):
            lines.append(f"  - {{test_name: {case.test}, name: {table}_{index}_case, {case.arguments[1:]}")
    (root / "models" / "schema.yml").write_text("\n".join(lines))
    (root / "dbt_project.yml").write_text(
        "name: cases\nprofile: cases\nmodels: {+materialized: table}\n"
        "vars: {most: 4, lenient: false, letters: [ab, cd], 'dbt_date:time_zone': UTC}\n"
    )


def imported_dbt_verdicts(root):
    """Imports the project, and runs it. Returns each case's verdicts, and what was not carried over."""
    (root / "dq.yaml").touch()
    report = import_rules(Project(root), root / "models" / "schema.yml", "raw", dialect="duckdb")
    project, letters = Project(root), [dict.fromkeys(TABLES, "p") for _ in DBT_CASES]
    with project.engine() as engine, project.database.lease() as lease:
        for table in ("other", *TABLES):
            [attempt] = run_table(project, engine, project.table(f"raw.{table}"), [None], Run(), lease)
            for result in (result for result in attempt.results if result.failed and "_case" in result.name):
                own = letters[int(result.name.split("_")[1])]
                letter = "!" if result.status == "error" else "w" if result.severity == "warn" else "f"
                own[table] = max(own[table], letter, key="pwf!".index)
    left = [rule for table in report["tables"] for rule in table["not_carried_over"]]
    return ["".join(own.values()) for own in letters], left


def write_gx_suite(root):
    write_data(root)
    expectations = [{"type": case.test, "kwargs": json.loads(case.arguments)} for case in GX_CASES]
    (root / "suite.json").write_text(json.dumps({"name": "cases", "expectations": expectations}))


def imported_gx_verdicts(root):
    (root / "dq.yaml").touch()
    [report] = import_rules(Project(root), root / "suite.json", "raw")["tables"]
    results = [dq_assets.check(data_file(root, table), report["file"]).checks for table in TABLES]
    letters = [["!" if check.status == "error" else "pf"[check.failed] for check in checks] for checks in results]
    return ["".join(own) for own in zip(*letters, strict=True)], report["not_carried_over"]


def differences(cases, ours, theirs=None):
    """The cases in which we, the tool and the record do not all agree. Where the tool breaks, we must fail."""
    rows = zip(cases, ours, theirs or [case.evaluation for case in cases], strict=True)
    return [
        f"theirs {their}, ours {our}, recorded {case.evaluation}: {case.test} {case.arguments}"
        for case, our, their in rows
        if their != case.evaluation or their.replace("-", "f") != our
    ]
