import json

import pytest

DBT = """
    version: 2
    models:
      - name: orders
        description: One row an order.
        data_tests:
          - dbt_utils.expression_is_true: {expression: net >= 0}
          - my_package.is_fresh
        columns:
          - name: id
            tests: [unique, not_null]
          - name: status
            data_tests:
              - accepted_values: {arguments: {values: [paid, NO]}, config: {severity: warn, where: net > 0}}
          - name: city
            tests:
              - relationships: {to: "source('ref', 'cities')", field: name}
              - relationships: {to: "ref('elsewhere')", field: name}
    sources:
      - {name: ref, tables: [{name: cities}]}
"""
SUITE = json.dumps(
    {
        "expectation_suite_name": "orders",
        "expectations": [
            {"expectation_type": "expect_column_values_to_be_unique", "kwargs": {"column": "id"}},
            {
                "type": "expect_column_values_to_be_in_set",
                "kwargs": {"column": "status", "value_set": ["paid", "NO"], "mostly": 0.7},
            },
            {
                "type": "expect_column_values_to_be_between",
                "kwargs": {"column": "net", "min_value": 0, "max_value": None, "strict_min": True},
            },
            {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "city", "regex": "(?=a)"}},
            {"type": "expect_column_kl_divergence_to_be_less_than", "kwargs": {"column": "net"}},
        ],
    }
)
CONTRACT = """
    apiVersion: v3.1.0
    kind: DataContract
    schema:
      - name: orders
        quality:
          - {metric: rowCount, mustBeGreaterThan: 3}
          - {type: sql, query: "select count(*) from ${object} where net = 0", mustBe: 0}
          - {type: custom, engine: soda, name: by_soda}
        properties:
          - {name: id, logicalType: integer, primaryKey: true}
          - {name: status, logicalType: string, quality: [{metric: nullValues, mustBeLessOrEqualTo: 25, unit: percent}]}
          - {name: city, physicalType: varchar(20), required: true, classification: confidential}
          - {name: net, logicalType: number, logicalTypeOptions: {maximum: 4, step: 5}}
"""


@pytest.mark.parametrize(
    ("text", "left", "failed"),
    [
        (DBT, ["my_package.is_fresh", "relationships of city"], ["unique_id", "containment_status", "reference_city"]),
        (
            SUITE,
            ["expect_column_values_to_match_regex of city", "expect_column_kl_divergence_to_be_less_than of net"],
            ["unique_id", "containment_status", "column_values_to_be_between_net"],
        ),
        (CONTRACT, ["by_soda", "step of net"], ["primary_key_id", "sql", "between_net"]),
    ],
    ids=["dbt", "great expectations", "contract"],
)
def test_rules_are_carried_over_or_listed_by_name(shop, text, left, failed):
    ended = shop.dq("import", shop.write("rules.yml", text), "--json")
    assert [each["name"] for each in ended.json["tables"][0]["not_carried_over"]] == left
    shop.write("data/ref.cities/a.csv", "name\na\n")
    shop.write("data/raw.orders/a.csv", "id,status,city,net\n1,paid,a,5\n1,NO,a,0\n2,lost,b,1\n3,,a,1\n")
    assert shop.dq("run", "--json").json[-1]["failed_checks"] == failed
    assert "never overwritten" in shop.dq("import", shop.root / "rules.yml").err


def test_another_kind_of_file_is_refused(shop):
    assert "This is neither" in shop.dq("import", shop.write("a.yml", "a: 1")).err


def test_tables_that_would_gate_each_other_keep_one_direction(shop):
    compared = "{name: %s, tests: [{dbt_utils.equal_rowcount: {compare_model: ref('%s')}}]}"
    file = shop.write("a.yml", f"models: [{compared % ('a', 'b')}, {compared % ('b', 'a')}]")
    first, second = shop.dq("import", file, "--json").json["tables"]
    assert (first["checks"], second["checks"]) == (1, 0)
    assert "waits for raw.b already" in second["not_carried_over"][0]["why"]


def test_two_tables_of_one_name_are_refused(shop):
    assert "both be named raw.a_b" in shop.dq("import", shop.write("a.yml", "models: [{name: a-b}, {name: a_b}]")).err
    assert not shop.project.tables


def test_a_query_follows_its_table_to_another_name(shop):
    shop.dq("import", shop.write("a.yml", CONTRACT), "--name", "mart.sales", "--data", "a.csv")
    shop.write("a.csv", "id,status,city,net\n1,a,a,1\n2,a,a,1\n3,a,a,1\n4,a,a,0\n")
    assert shop.run("mart.sales")[0].findings == ("sql",)
