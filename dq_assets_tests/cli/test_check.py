import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import polars as pl
import pytest
from ruamel.yaml import YAML

import dq_assets
from dq_assets.reference import reference_page
from dq_assets_tests.shop import dq

ROOT = Path(dq_assets.__file__).parent.parent


@pytest.fixture
def arguments(shop):
    data = shop.write(
        "a.csv",
        "id,city,net,when\n1,Oslo,5,01/02/2026\n2,,-1,01/02/2026\n3,=cmd(),-2,01/02/2026\n4,Rome,1,01/02/2026\n",
    )
    checks = "checks:\n- {type: complete, columns: [id, city]}\n- {type: non_negative, column: net, severity: warn}"
    return ["check", data, "--checks", shop.write("c.yaml", checks)]


def test_json_has_one_entry_a_check_in_order(arguments):
    ended = dq(*arguments, "--json")
    keys = ("name", "type", "severity", "status", "value", "failed_rows")
    assert (ended.code, ended.json["light"]) == (1, "red")
    assert [tuple(each[key] for key in keys) for each in ended.json["checks"]] == [
        ("complete_id", "complete", "block", "pass", 1, 0),
        ("complete_city", "complete", "block", "fail", 0.75, 1),
        ("non_negative_net", "non_negative", "warn", "fail", 0.5, 2),
    ]
    assert ended.json["checks"][1]["query"] == 'SELECT * FROM data WHERE "city" IS NULL'


def test_junit_fails_only_what_blocks(arguments, tmp_path):
    dq(*arguments, "--junit", tmp_path / "out/j.xml")
    suite = ElementTree.parse(tmp_path / "out/j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.find("*[failure]").get("name")) == (
        "3",
        "1",
        "complete_city",
    )


def test_failed_rows_are_saved_and_stay_text_in_a_spreadsheet(arguments, tmp_path):
    dq(*arguments, "--failed-rows", tmp_path / "bad.csv")
    assert pl.read_csv(tmp_path / "bad.csv").select("city", "net", "dq_failed_checks").rows() == [
        (None, -1, "complete_city, non_negative_net"),
        ("'=cmd()", -2, "non_negative_net"),
    ]


def test_it_imports_neither_dagster_nor_the_ledger(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "dq_assets.cli", *arguments]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "duckdb" in imported
    assert not imported & {"dagster", "sqlalchemy", "polars", "pandas", "pyarrow", "numpy", "deltalake"}


def test_the_reference_page_is_current():
    assert (ROOT / "docs/reference.md").read_text() == reference_page(), "run `make docs`"


def test_the_json_schema_accepts_the_demo_and_refuses_a_typo():
    schema = dq("schema").json
    for file in (ROOT / "dq_assets/demo/project/tables").rglob("*.yaml"):
        table = YAML(typ="base").load(file)
        jsonschema.validate(table, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"sql": "a.sql", "checks": [{"type": "size", "treshold": 1}]}, schema)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_it_imports_only_what_it_uses(shop, name):
    frame = pl.DataFrame({"id": [1, 1], "city": ["Oslo", None]})
    frame.write_csv(shop.root / "a.csv")
    frame.write_parquet(shop.root / "a.parquet")
    shop.write("c.yaml", "columns: {id: bigint, gone: text}\nchecks: [{type: unique, column: id}]")
    command = [sys.executable, "-X", "importtime", "-m", "dq_assets.cli", "check", name, "--checks", "c.yaml", "--json"]
    ended = subprocess.run(command, cwd=shop.root, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    libraries = {"dagster", "deltalake", "holidays", "numpy", "pandas", "pandera", "polars", "pyarrow", "rich"}
    ours = {"audit.failed_rows", "checks.differences", "config.table", "config.user_code", "drift", "ledger", "project"}
    assert ended.returncode == 1 and "missing: gone" in ended.stdout and "duckdb" in imported
    assert imported & {*libraries, "pyspark", "sqlalchemy", *(f"dq_assets.{module}" for module in ours)} == set()
