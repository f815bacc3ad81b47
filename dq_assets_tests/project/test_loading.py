import pytest

from dq_assets_tests.shop import DAILY

LOAD = "load: {path: a.csv}\n"


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        (LOAD + "ownr: me", "t.yaml:2: `ownr` is not a known key. Did you mean `owner`?"),
        (LOAD + "owner: a\nowner: b", "t.yaml:3: `owner` is given twice"),
        (
            LOAD + "checks:\n  - type: size\n    treshold: 5",
            "t.yaml:4: `treshold` is not a known key. Did you mean `threshold`?",
        ),
        (LOAD + "checks:\n  - {type: uniq}", "t.yaml:3: `uniq` is not a check type. Did you mean `unique`?"),
        (LOAD + "checks:\n  - {type: unique}", "t.yaml:3: `columns` is missing"),
        (LOAD + "checks:\n  - {type: complete, column: a, threshold: 95}", "t.yaml:3: `threshold`"),
        (LOAD + "checks:\n  - {type: rule, condition: a >}", "t.yaml:3: The SQL breaks"),
        (LOAD + "checks:\n  - {type: rule, condition: 'a > {{ date }}'}", "needs a table with `partition:`"),
        (LOAD + "checks:\n  - {type: reference, column: a, to: raw.no}", "t.yaml:3: There is no table `raw.no`"),
        (
            LOAD + "checks:\n  - {type: size, name: a}\n  - {type: size, name: A}",
            "t.yaml:4: Another check is named `A`",
        ),
        (LOAD + "columns:\n  a: bigintt", "t.yaml:3: `a`: `bigintt` is not a column type. Did you mean `bigint`?"),
        (LOAD + "partition: {column: d, start: soon}", "t.yaml:2: `start`"),
        (LOAD + "partition: {column: d, start: 2026-01-01, timezone: Europe/Olso}", "Did you mean `Europe/Oslo`?"),
        (LOAD + "owner: ${NO_SUCH_NAME}", "t.yaml:2: The environment variable NO_SUCH_NAME is not set"),
        (LOAD + "sql: t.sql", "exactly one of"),
        (LOAD + "checks:\n\t- a", "t.yaml:3: This is not valid YAML"),
        (LOAD + "a: " + "[" * 2000 + "]" * 2000, "nested more than 30 deep"),
        (LOAD + "a: &a [*a]", "over the limit"),
        ("load: {path: '{date}.csv'}", "the table needs `partition"),
        ("sql: lost.sql", "t.yaml:1: Cannot read"),
        ("python: build", "should look like `file.py:name`"),
        ("- a", "should hold keys and values"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named_with_its_place(shop, yaml, message):
    shop.table("raw.t", yaml)
    ended = shop.dq("validate")
    assert ended.code == 2
    assert message in ended.err


def test_lineage_is_read_from_the_sql(shop):
    shop.table("raw.a", LOAD)
    shop.table("raw.b", LOAD)
    shop.table(
        "mart.t", DAILY, "with a as (from RAW.a) -- raw.c {{ x }}\nselect * from a, range(3) where exists (from raw.b);"
    )
    assert set(shop.project.tables["mart.t"].inputs) == {"raw.a", "raw.b"}
    assert list(shop.project.tables)[-1] == "mart.t"


def test_an_unknown_table_and_a_cycle_are_errors(shop):
    shop.table("mart.a", "", "select * from mart.bb")
    shop.table("mart.b", "", "select * from mart.a")
    assert "a.sql: There is no table `mart.bb`. Did you mean `mart.b`?" in shop.dq("validate").err
    shop.table("mart.a", "", "select * from mart.b")
    assert "cycle: mart.a -> mart.b -> mart.a" in shop.dq("validate").err
    shop.table("mart.a", "", "select * from mart.a")
    assert "reads itself" in shop.dq("validate").err


def test_an_environment_lays_its_file_over_the_settings(shop, monkeypatch):
    shop.write("dq.yaml", "timezone: Europe/Oslo\nlake: a")
    shop.write("dq.prod.yaml", "lake: ${WHERE}/lake")
    monkeypatch.setenv("DQ_ENV", "prod")
    monkeypatch.setenv("WHERE", "b")
    assert (shop.project.timezone, shop.project.lake.root) == ("Europe/Oslo", shop.root / "b/lake")


def test_validate_binds_sql_to_known_columns_and_points_out_not_in(shop):
    shop.table("mart.a", "", "select 1 as id")
    shop.table("mart.b", "", "select id from mart.a where id not in (select id from mart.a)")
    assert "NOT IN" in shop.dq("validate", "--json").json["warnings"][0]
    shop.table("mart.b", "", "select idd from mart.a")
    assert "idd" in shop.dq("validate").err
