import re
import shlex
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

from dq_assets_tests.drift.days import day, near, orders
from dq_assets_tests.shop import DAILY, LOADED, dq


def onboard(shop, rows, name="raw.orders", *more):
    rows.write_parquet(path := shop.write(f"{name}.parquet", b""))
    ended = shop.dq("onboard", path, "--name", name, *more)
    assert ended.code == 0, ended.err
    return shop.project.table(name)


def test_its_suggestions_pass_their_history_and_stop_real_faults(shop):
    cities = onboard(shop, pl.DataFrame({"name": ["Aarhus", "Odense", "Ribe", "Vejle"]}), "raw.cities")
    assert (cities.partition, shop.lights("raw.cities")) == (None, ["green"])
    rows = orders([count * (at % 7 != 6) for at, count in enumerate(near(200, 40))]).with_columns(
        email=pl.lit("a@example.com")
    )
    table = onboard(shop, rows.filter(pl.col("day") < day(35)))
    assert (
        table.partition.column,
        "sun" in table.partition.days,
        table.sensitive.hidden,
        table.file.drift.dimensions[0],
    ) == (
        "day",
        False,
        {"email"},
        ("city",),
    )
    assert {each.name for each in table.checks if each.severity == "block"} == {
        "size",
        "unique_order_id",
        "complete_order_id",
    }
    assert "reference_city" in table.finding_names
    late = [rows.filter(pl.col("day") == day(at)) for at in range(35, 39)]
    faulty = [
        late[0],
        late[1].with_columns(order_id=pl.lit(None, pl.Int64)),
        pl.concat([late[2]] * 2),
        late[3].gather_every(2),
    ]
    pl.concat(faulty).write_parquet(shop.root / "raw.orders.parquet")
    assert [
        each["light"]
        for each in shop.dq("run", "raw.orders", "--from", day(35), "--to", day(38), "--dry-run", "--json").json
    ] == ["green", "red", "red", "red"]


def test_odd_columns_survive_and_no_file_is_overwritten(shop):
    odd = {
        "all null": None,
        "no": pl.lit("on"),
        'a: "b" #c': 1.5,
        "größe": pl.col("status"),
        "tags": pl.concat_list("city"),
        "at": pl.struct(Lat=pl.col("net")),
    }
    before = onboard(shop, orders([40] * 5).with_columns(**odd)).path.read_text()
    assert shop.dq("run").code == 0
    assert set(shop.states("raw.orders").values()) == {"green"}
    assert "never overwritten" in shop.dq("onboard", shop.root / "raw.orders.parquet", "--name", "raw.orders").err
    assert (shop.root / "tables/raw/orders.yaml").read_text() == before
    assert "not a table's name" in shop.dq("onboard", shop.root / "raw.orders.parquet", "--name", "../x").err


def test_a_folder_of_daily_files_with_a_word_for_missing(shop):
    for number in range(1, 6):
        shop.write(f"in/orders-2026010{number}.csv", "id;net\n1;NA\n2;5\n3;7\n")
    assert shop.dq("onboard", shop.root / "in", "--name", "raw.orders").code == 0
    file = shop.project.table("raw.orders").file
    assert (file.load.path, file.load.null_values, file.columns["net"]) == (
        "in/orders-{date:%Y%m%d}.csv",
        ("NA",),
        "BIGINT",
    )
    assert (shop.dq("run").code, len(shop.states("raw.orders"))) == (0, 5)


def test_the_tutorials_commands(tmp_path, monkeypatch, hooks):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALERT_URL", hooks.url("alerts"))
    days = [datetime(2010, 12, 1, 9) + timedelta(at) for at in range(25) if at != 23]
    rows = [
        (f"5{at}{line // 3}", f"S{line}", 1 + line % 4, each, 2.5, "France" if line % 3 else "EIRE")
        for at, each in enumerate(days)
        for line in range(30)
        if each.weekday() != 5
    ]
    rows.append(("59", "S1", 1, datetime(2010, 12, 26, 9), 2.5, "EIRE"))
    pl.DataFrame(
        rows, ["InvoiceNo", "StockCode", "Quantity", "InvoiceDate", "UnitPrice", "Country"], orient="row"
    ).write_parquet("retail.parquet")
    steps, looks = re.findall(r"```sh\n(.*?)```", (Path(__file__).parents[2] / "docs/tutorial.md").read_text(), re.S)
    *commands, last = [shlex.split(line)[1:] for line in steps.splitlines()]
    assert ([dq(*each).code for each in commands], last) == ([0, 0, 0, 1], ["up"])  # The browser tests start that.
    assert [title[:34] for title in hooks.titles()] == ["raw.retail drifted on 2010-12-26: "]
    status, revenue, _ = (dq(*shlex.split(line)[1:]).out for line in looks.splitlines())
    assert ("1 missing" in status, "France" in revenue) == (True, True)


def test_a_dry_run_shows_what_would_differ_and_keeps_nothing(shop):
    shop.table("raw.orders", LOADED)
    shop.table("mart.big", DAILY, "select id from raw.orders")
    shop.land(1, "id", "1", "2")
    shop.land(2, "id", "5", "6")
    shop.dq("run", "--to", "2026-01-02")
    shop.table(
        "mart.big", DAILY + "checks: [{type: size, threshold: 2}]", "select id, 1 as n from raw.orders where id > 1"
    )
    before = sorted((shop.root / ".dq/lake").rglob("*.*")), shop.dq("status", "--json").json
    ended = shop.dq("run", "mart.big", "--dry-run", "--json")
    assert [(each["light_before"], each["light"], each["rows_before"], each["rows"]) for each in ended.json] == [
        ("green", "red", 2, 1),
        ("green", "yellow", 2, 2),
    ]
    assert (ended.code, ended.json[1]["added"], "green → red" in shop.dq("run", "--dry-run").out) == (1, ["n"], True)
    assert (
        sorted((shop.root / ".dq/lake").rglob("*.*")),
        shop.dq("status", "--json").json,
        shop.dq("alerts", "--json").json,
    ) == (*before, [])


def test_columns_are_ranked_by_use_and_the_unchecked_ones_listed(shop):
    shop.write("dq.yaml", "query_log: log.sql")
    shop.write("log.sql", "select net from raw.orders;\nselect sum(net) from orders; not sql at all;")
    shop.table("raw.orders", LOADED + "checks: [{type: unique, column: id}]\ndrift: {top: 20%}")
    shop.table("raw.cities", "", "select 'a' as name")
    shop.table("mart.total", DAILY, "select id, o.net from raw.orders o join raw.cities c on o.city = c.name")
    shop.land(1, "id,note,city,net", "1,x,a,5")
    shop.dq("run", "--to", "2026-01-01")
    assert [(each["column"], each["queries"]) for each in shop.dq("columns", "raw.orders", "--json").json][:3] == [
        ("net", 3),
        ("city", 1),
        ("id", 1),
    ]
    assert shop.rows('select distinct "column" from raw.orders__statistics order by 1') == [("net",), (None,)]
    assert [(each["column"], each["join_key"]) for each in shop.dq("validate", "--json").json["unchecked"]] == [
        ("name", True),
        ("city", True),
        ("net", False),
    ]


@pytest.mark.parametrize("as_days", [False, True])
def test_compare_ranks_the_columns_and_segments_that_differ(shop, as_days):
    first, second = orders([3000], seed=1), orders([0, 2000], seed=2)
    changed = second.with_columns(
        pl.when(pl.col("city") == "Ribe").then(pl.col("net") * 3).otherwise("net").alias("net")
    )
    paths = [shop.write(name, b"") for name in (f"in/{day(0)}.parquet", f"in/{day(1)}.parquet", "same.parquet")]
    for rows, path in zip((first, changed, second), paths, strict=True):
        rows.write_parquet(path)
    shop.table("raw.orders", LOADED.replace("csv", "parquet"))
    shop.run("raw.orders", 5, 6)
    sides = [f"raw.orders@{day(at)}" for at in (0, 1)] if as_days else paths[:2]
    ended = shop.dq("compare", *sides, "--dimension", "city", "--json")
    assert (
        ended.code,
        [each["column"] for each in ended.json["columns"]],
        [each["segment"] for each in ended.json["segments"]],
    ) == (1, ["net"], [{"city": "Ribe"}])
    assert shop.dq("compare", paths[0], paths[2], "--dimension", "city").code == 0
