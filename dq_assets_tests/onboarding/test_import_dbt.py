from datetime import UTC, datetime, timedelta

import pytest

from dq_assets.onboarding.importers.dbt.data_tests import TESTS
from dq_assets_tests.onboarding import peer_cases
from dq_assets_tests.onboarding.importing import imported, light
from dq_assets_tests.onboarding.peer_cases import DBT_CASES


def model(*tests, column=None, **keys):
    return {"models": [{"name": "t", "columns": [{"name": "a", "data_tests": tests, **(column or {})}], **keys}]}


def test_the_verdicts_are_those_that_dbt_gave(tmp_path):
    peer_cases.write_dbt_project(tmp_path)
    ours, left = peer_cases.imported_dbt_verdicts(tmp_path)
    assert (peer_cases.differences(DBT_CASES, ours), left) == ([], [])


def test_each_translation_is_seen_to_pass_and_to_fail():
    covered = {case.test for case in DBT_CASES if {"p", "f"} <= set(case.evaluation)}
    assert {name.rpartition("_to_be_")[2] for name in TESTS.keys() - covered if not name.startswith("dbt.")} == {
        "of_type",  # These three only say why they are not carried over.
        "in_type_list",
        "within_n_moving_stdevs",
    }


def test_no_test_takes_an_argument_that_it_does_not_know(shop):
    cases = {case.test: case for case in reversed(DBT_CASES)}.values()
    tests = "".join(f"  - {{test_name: {case.test}, unheard_of: 1, {case.arguments[1:]}\n" for case in cases)
    [table] = shop.dq("import", shop.write("a.yml", f"models:\n- name: other\n  tests:\n{tests}"), "--json").json[
        "tables"
    ]
    assert table["checks"] == 0
    assert [rule["why"] for rule in table["not_carried_over"]] == ["Its `unheard_of` has no translation."] * len(cases)


@pytest.mark.parametrize(
    ("rules", "name", "why"),
    [
        (model({"unique": {"config": {"sql_header": "set x"}}}), "unique of a", "`sql_header` has no translation"),
        (model({"unique": {"config": {"enabled": False}}}), "unique of a", "It is disabled."),
        (model({"unique": {"enabled": "{{ var('on', true) }}"}}), "unique of a", "no dbt_project.yml"),
        (model({"unique": {"enabled": "{{ target.type == 'x' }}"}}), "unique of a", "`--dialect`"),
        (model({"unique": {"severity": "{{ env_var('HOME') }}"}}), "unique of a", "'env_var' is undefined"),
        (model({"unique": {"severity": "{{ target.name }}"}}), "unique of a", "cannot be evaluated"),
        (model({"unique": {"severity": "loud"}}), "unique of a", "`severity` is not understood"),
        (model({"unique": {"where": "a > nvl9(1)"}}), "unique of a", "DuckDB has no function `NVL9`"),
        (model({"unique": {"where": "a >"}}), "unique of a", "cannot be read as duckdb SQL"),
        (model({"unique": {"fail_calc": "max(unique_field)"}}), "unique of a", "`fail_calc`"),
        (model({"accepted_values": {"values": ["${X}"]}}), "accepted_values of a", "environment variable"),
        (model("accepted_values"), "accepted_values of a", "It has no `values`."),
        (model("mine.not_null"), "mine.not_null of a", "not a test of dbt"),
        (model(column={"test": ["unique"]}), "test of a", "has no translation"),
        (model(checks=["x"]), "checks of t", "has no translation"),
        (model("unique", config={"enabled": False}), "all tests of t", "It is disabled."),
        (model(config={"column_types": {"a": "text"}}), "column_types of t", "has no translation"),
        (model(constraints=[{"type": "custom", "expression": "x"}]), "the constraint custom", "No check here"),
        ({**model(), "unit_tests": [{"name": "u"}]}, "the unit test u", "not its data"),
        ({**model(), "modles": [{"name": "u"}]}, "modles of rules.yml", "has no translation"),
    ],
)
def test_what_is_left_over_is_listed_with_its_reason(shop, rules, name, why):
    left = imported(shop, rules)
    assert (list(left), why in left[name], shop.project.table("raw.t").checks) == ([name], True, ())


def test_each_version_is_a_table_with_its_own_tests(shop):
    versions = [
        {"v": 2, "columns": [{"include": "all"}, {"name": "b", "tests": ["unique"]}]},
        {"v": 10, "columns": [{"include": "*", "exclude": ["a"]}], "tests": [{"not_null": {"column_name": "c"}}]},
        {"v": 1},
    ]
    assert imported(shop, model("not_null", versions=versions, tests=[{"unique": {"column_name": "c"}}])) == {}
    assert {name: [check.name for check in table.checks] for name, table in shop.project.tables.items()} == {
        "raw.t_v1": ["unique_c", "complete_a"],
        "raw.t_v2": ["unique_c", "complete_a", "unique_b"],
        "raw.t": ["complete_c"],
    }


def test_the_project_file_configures_tests_and_gives_variables(shop):
    shop.write(
        "dbt_project.yml", "name: p\nvars: {p: {top: 3}}\ndata_tests: {p: {+where: a > 0, marts: {+severity: warn}}}"
    )
    rules = model({"dbt_utils.accepted_range": {"min_value": 1, "max_value": "{{ var('top', 9) }}"}})
    assert imported(shop, rules, file="models/marts/a.yml") == {}
    assert [light(shop, a=[0, 3]), light(shop, a=[4])] == ["green", "yellow"]


def test_the_project_file_enforces_contracts_and_names_owners(shop):
    models = "models: {p: {+contract: {enforced: true}, +meta: {owner: ops}}}"
    shop.write("dbt_project.yml", f"name: p\n{models}\ntests: {{p: {{unique_t_a: {{+severity: warn}}}}}}")
    left = imported(shop, model("unique", column={"data_type": "int"}), file="models/a.yml")
    file = shop.project.table("raw.t").file
    assert (list(left), file.owner, file.columns) == (["the config of unique_t_a"], "ops", {"a": "INT"})


def test_sql_is_read_in_the_warehouses_dialect(shop):
    tests = [
        {"dbt_utils.expression_is_true": {"expression": "= iff(b, 'x1', \"A\")"}},
        {"dbt_expectations.expect_column_values_to_match_regex": {"regex": "\\\\d"}},
    ]
    assert imported(shop, model(*tests), "--dialect", "snowflake") == {}
    assert [light(shop, a=[text], b=[flag]) for text, flag in (("x1", True), ("y1", True), ("y", False))] == [
        "green",
        "red",
        "red",
    ]
    assert "Unknown dialect" in shop.dq("import", shop.root / "rules.yml", "--dialect", "nope").err


def test_a_contract_its_constraints_and_the_owner(shop):
    column = {"name": "a b", "quote": True, "data_type": "varchar(2)", "constraints": [{"type": "not_null"}]}
    config = {"contract": {"enforced": True}, "meta": {"owner": "ana@example.com"}, "materialized": "table"}
    rules = model(column=column, config=config, constraints=[{"type": "check", "expression": "\"a b\" <> 'no'"}])
    assert imported(shop, rules) == {}
    file = shop.project.table("raw.t").file
    assert (file.owner, file.columns) == ("ana@example.com", {"a b": "TEXT"})
    assert [light(shop, **{"a b": ["ok", text]}) for text in ("ok", None, "long", "no")] == [
        "green",
        "red",
        "red",
        "red",
    ]


def test_a_sources_freshness_and_owner_reach_its_tables(shop):
    after = {"warn_after": {"count": 1, "period": "hour"}, "error_after": {"count": 1, "period": "day"}}
    tables = [{"name": "t", "freshness": {"filter": "ok"}}, {"name": "still", "freshness": None}]
    source = {"name": "raw", "meta": {"owner": "ops"}, "config": {"loaded_at_field": "at", "freshness": after}}
    assert imported(shop, {"sources": [{**source, "tables": tables}]}) == {}
    now = datetime.now(UTC).replace(tzinfo=None)
    lights = [light(shop, at=[now - timedelta(hours=age), now], ok=[True, False]) for age in (0, 2, 25)]
    still = shop.project.table("raw.still")
    assert (lights, still.checks, still.file.owner) == (["green", "yellow", "red"], (), "ops")


def test_a_dotted_column_is_a_path(shop):
    tests = ["not_null", {"dbt_utils.expression_is_true": {"expression": "<> 'x'"}}, {"unique": {"error_if": ">1"}}]
    assert imported(shop, model(*tests, column={"name": "usr.geo.country"})) == {}
    rows = (["a"], ["a", None], ["x"], ["a", "a"])
    lights = [
        light(shop, usr=[{"geo": {"country": code}} for code in codes], geo=[{"country": "b"}] * len(codes))
        for codes in rows
    ]
    assert lights == ["green", "red", "red", "yellow"]


def test_unquoted_values_are_read_as_dbt_reads_them(shop):
    test = "{accepted_values: {values: [no, y, 010, 1.10, 1e3, '007', 2026-01-31]}}"
    shop.dq("import", shop.write("s.yml", f"models: [{{name: t, columns: [{{name: a, tests: [{test}]}}]}}]"))
    assert light(shop, a=["False", "y", "8", "1.1", "1e3", "007", "2026-01-31"]) == "green"
    assert {light(shop, a=[value]) for value in ("no", "010", "1.10")} == {"red"}


def test_the_project_configures_models_and_sources_by_name(shop):
    shop.write(
        "dbt_project.yml",
        "name: p\nmodels: {p: {t: {contract: {enforced: true}}}}\n"
        "sources: {p: {+freshness: {error_after: {count: 1, period: day}}, s: {u: {+loaded_at_field: at}}}}",
    )
    rules = {**model(column={"data_type": "int"}), "sources": [{"name": "s", "tables": [{"name": "u"}]}]}
    assert imported(shop, rules, file="models/s.yml") == {}
    assert list(shop.project.table("raw.t").file.columns) == ["a"]
    assert "type: freshness, column: at" in shop.project.table("s.u").path.read_text()


def test_a_test_that_the_project_redefines_or_dbt_refuses_is_listed(shop):
    shop.write("dbt_project.yml", "name: p")
    shop.write("tests/generic/own.sql", "{% test not_null(model, column_name) %} select 1 {% endtest %}")
    rules = model("not_null", "unique", {"accepted_values": None, "values": [1]})
    assert list(imported(shop, rules, file="models/s.yml")) == ["not_null of a", "accepted_values, values of a"]


def test_division_is_that_of_the_warehouse(shop):
    conditions = ("/ 2 = 1", "/ 2.0 = 1.5", "> (select sum(1) / 2)")
    tests = [{"dbt_utils.expression_is_true": {"expression": text}} for text in conditions]
    [why] = imported(shop, model(*tests), "--dialect", "postgres").values()
    assert ("remainder" in why, light(shop, a=[3]), light(shop, a=[3.0])) == (True, "green", "red")


def test_a_field_that_the_other_table_lacks_is_not_found_in_the_row_itself(shop):
    rules = model({"dbt_utils.relationships_where": {"to": "ref('p')", "field": "a"}})
    imported(shop, {"models": [*rules["models"], {"name": "p"}]})
    shop.write("data/raw.t/rows.csv", "a\n1\n")
    shop.write("data/raw.p/rows.csv", "b\n1\n")
    assert (shop.dq("run", "raw.p").code, shop.dq("run", "raw.t").code) == (0, 1)
