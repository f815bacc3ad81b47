import duckdb
import pytest

from dq_assets_tests.shop import dq

SUITES = """\
guard_orders:
  email_on_failure: True
  email: ON_CALL_EMAIL
  schema: raw
  table: orders
  tests:
    - {type: size, threshold: 3}
    - {type: complete, columns: [order_id], threshold: 1.0}
guard_large:
  email_on_failure: False
  email: team@example.com
  schema: raw
  table: SELECT * FROM orders WHERE net > 10;
  tests:
    - {type: size, threshold: 2}
"""


@pytest.fixture
def shop(shop):
    shop.write("tables/raw/_suites.yaml", SUITES)
    shop.write("in.csv", "order_id,net\n1,5\n2,6\n3,70\n")
    return shop


def values(*arguments):
    return [(each["name"], each["status"], each["value"]) for each in dq("check", *arguments, "--json").json["checks"]]


def test_a_suite_file_runs_unchanged_on_a_file_and_on_a_database(shop):
    suites = shop.root / "tables/raw/_suites.yaml"
    expected = [("size", "pass", 3), ("complete_order_id", "pass", 1), ("size_2", "fail", 1)]
    assert values(shop.root / "in.csv", "--checks", suites) == expected
    assert values(shop.root / "in.csv", "--checks", f"{suites}#guard_large") == [("size", "fail", 1)]
    with duckdb.connect(shop.root / "shop.duckdb") as database:
        database.execute(
            f"create schema raw; create table raw.orders as from '{shop.root}/in.csv'; create table other as select 1"
        )
    assert values(shop.root / "shop.duckdb", "--checks", suites) == expected


def test_a_table_includes_a_suite_at_a_stated_severity(shop):
    shop.table("raw.orders", "load: {path: in.csv}\nchecks: [{suite: '_suites.yaml#guard_large', severity: warn}]")
    assert shop.lights("raw.orders") == ["yellow"]
    shop.table("raw.orders", "load: {path: in.csv}\nchecks: [{suite: '_suites.yaml#guard_large'}]")
    assert "and `severity`" in shop.dq("validate").err


def test_a_suite_file_may_lie_beside_the_tables(shop):
    shop.write("tables/raw/suites.yaml", SUITES)
    shop.table("raw.orders", "load: {path: in.csv}\nchecks: [{suite: 'suites.yaml#guard_orders', severity: block}]")
    assert list(shop.project.tables) == ["raw.orders"]
