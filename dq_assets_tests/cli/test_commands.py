import os
import signal
import subprocess
import sys
import time

import pytest

from dq_assets.cli.app import app
from dq_assets_tests.shop import DAILY, dq, jan


@pytest.fixture
def shop(shop):
    three_days = DAILY.replace("01-09", "01-03")
    shop.table("raw.t", "load: {path: all.csv}\nchecks: [{type: unique, column: id}]\n" + three_days)
    shop.table("mart.a", three_days, "select * from raw.t")
    shop.table("mart.b", three_days, "select * from mart.a")
    shop.write("all.csv", "day,id\n2026-01-01,1\n2026-01-02,2\n2026-01-02,2\n2026-01-03,3\n")
    return shop


@pytest.mark.parametrize("command", [each.name or each.callback.__name__ for each in app.registered_commands])
def test_each_command_has_an_example(command):
    assert f"Example: dq {command}" in dq(command, "--help").out


def test_help_imports_nothing_heavy():
    code = "import sys, dq_assets.cli.app; print(sorted({'dagster', 'duckdb', 'pydantic', 'sqlglot', 'rich'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_init_starts_a_project_whose_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert dq("init").code == 0
    assert dq("init").code == 2
    (tmp_path / "tables/raw/_example.yaml").rename(tmp_path / "tables/raw/orders.yaml")
    (tmp_path / "landing/orders").mkdir(parents=True)
    (tmp_path / "landing/orders/2026-01-01.csv").write_text("order_id,order_date,city,net\n1,2026-01-01,Oslo,9.50\n")
    monkeypatch.chdir(tmp_path / "tables")
    assert "1 green" in dq("run", "--partition", "2026-01-01").out


def test_with_no_days_named_only_what_changed_runs(shop):
    first = shop.dq("run")
    assert (first.code, "Ran 9 partitions." in first.out, "dq why raw.t --partition 2026-01-02" in first.out) == (
        1,
        True,
        True,
    )
    again = shop.dq("run")
    assert (again.code, "Nothing is missing" in again.out) == (1, True)
    shop.write("all.csv", "day,id\n2026-01-03,3\n2026-01-01,1\n2026-01-02,2\n")
    mended = shop.dq("run")
    assert (mended.code, "Ran 3 partitions." in mended.out) == (0, True)


def test_downstream_adds_what_is_built_from_the_table(shop):
    assert [each["table"] for each in shop.dq("run", "raw.t", "--partition", jan(1), "--json").json] == ["raw.t"]
    assert [
        each["table"] for each in shop.dq("run", "mart.a", "--downstream", "--partition", jan(1), "--json").json
    ] == ["mart.a", "mart.b"]


def test_why_goes_back_to_the_first_cause(shop):
    shop.dq("run")
    causes = shop.dq("why", "mart.b", "--partition", jan(2), "--json").json
    assert [(each["table"], each["state"]) for each in causes] == [
        ("mart.b", "blocked"),
        ("mart.a", "blocked"),
        ("raw.t", "red"),
    ]
    assert (
        "Expected id to be unique in every row; 2 of 2 rows (100%) failed."
        in shop.dq("why", "mart.b", "--partition", jan(2)).out
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "raw.tt"], "Did you mean `raw.t`?"),
        (["run", "--partition", "2025-01-01"], "Its days run from 2026-01-01 to 2026-01-03"),
        (["run", "--partition", "1/2/26"], "Write it like 2026-01-31"),
        (["run", "--from", "2026-01-02", "--to", "2026-01-01"], "is before"),
        (["why", "raw.t"], "Name a day"),
        (["query", "drop table raw.t"], "one query"),
        (["query", "select * from raw.t"], "has not been published yet"),
    ],
)
def test_wrong_usage_exits_with_2_and_says_how_to_mend_it(shop, arguments, message):
    ended = shop.dq(*arguments)
    assert (ended.code, message in ended.err) == (2, True), ended.err


def test_ctrl_c_stops_a_run_and_the_next_one_finishes_the_work(shop):
    shop.table("mart.slow", "python: slow.py:build")
    code = "import pathlib, time, polars\ndef build(inputs, day):\n    pathlib.Path({!r}).touch(); time.sleep({}); return polars.DataFrame({{'a': [1]}})"
    shop.write("tables/mart/slow.py", code.format(str(shop.root / "began"), 60))
    command = [sys.executable, "-m", "dq_assets.cli", "run", "mart.slow", "--project", shop.root]
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while not os.path.exists(shop.root / "began") and process.poll() is None:
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=20)[1]
    assert process.returncode == 130
    assert shop.states("mart.slow") == {None: "missing"}
    shop.write("tables/mart/slow.py", code.format(str(shop.root / "began"), 0))
    assert shop.dq("run", "mart.slow").code == 0
