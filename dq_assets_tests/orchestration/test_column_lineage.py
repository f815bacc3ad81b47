import dagster as dg
import pytest

from dq_assets.orchestration.instance import open_instance
from dq_assets_tests.shop import DAILY, jan


def lineage(shop, sql, settings=""):
    shop.table("raw.orders", DAILY + "load: {path: 'in/{date}.jsonl'}\nsensitive: [tags]")
    shop.table("raw.rates", "", "select 1 as id, 2 as rate")
    shop.table("mart.out", DAILY + settings, sql)
    for day in (1, 2):
        shop.write(f"in/{jan(day)}.jsonl", '{"id": 1, "Net Sum": 5, "tags": {"ann_lee": 1}}')
    shop.dq("run", "raw.rates")
    assert shop.dq("run", "--from", jan(1), "--to", jan(2)).code == 0
    with open_instance(shop.project) as instance:
        metadata = instance.get_latest_materialization_event(
            dg.AssetKey(["mart", "out"])
        ).asset_materialization.metadata
    if "dagster/column_lineage" not in metadata:
        return None
    return {
        column: [f"{source.asset_key.to_user_string()}/{source.column_name}" for source in sources]
        for column, sources in metadata["dagster/column_lineage"].value.deps_by_column.items()
    }


def test_it_goes_through_stars_ctes_and_joins_and_names_no_nested_key(shop):
    sql = """with o as (select * from raw.orders)
        select o.id, "net sum" * rate as "Gross Sum", tags.ann_lee as tag, 1 as one from o join raw.rates r on o.id = r.id"""
    assert lineage(shop, sql) == {
        "id": ["raw/orders/id"],
        "Gross Sum": ["raw/orders/Net Sum", "raw/rates/rate"],
        "tag": ["raw/orders/tags"],
    }


def test_another_dialect(shop):
    assert lineage(shop, "select nvl(id, 0) as n from raw.orders", "dialect: snowflake") == {"n": ["raw/orders/id"]}


def test_a_union_by_name_is_not_traced_by_position(shop):
    sql = "select id, 1 as n from raw.orders union all by name select rate as n, id from raw.rates"
    assert lineage(shop, sql) is None


@pytest.mark.parametrize("broken", [False, True])
def test_what_sqlglot_cannot_trace_still_runs(shop, monkeypatch, broken):
    if broken:
        monkeypatch.setattr("sqlglot.lineage.lineage", lambda *_, **__: 1 / 0)
    assert (
        lineage(shop, "select id as lost from raw.orders" if broken else "select columns('^id') from raw.orders")
        is None
    )
