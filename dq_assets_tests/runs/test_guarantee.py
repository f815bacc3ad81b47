import json
import os
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

from dq_assets_tests.shop import DAILY, LOADED, jan, result


@pytest.fixture
def shop(shop):
    checks = "checks: [{type: unique, column: id}, {name: small, type: max, column: net, max: 100, severity: warn}]"
    shop.table("raw.orders", LOADED + checks)
    shop.table("mart.total", DAILY, "select sum(net) as net from raw.orders")
    shop.land(1, "id,net", "1,10", "2,20")
    shop.land(2, "id,net", "3,10", "3,10")
    shop.land(3, "id,net", "4,500")
    return shop


def test_red_is_withheld_and_kept_for_review_while_yellow_is_published(shop):
    green, red, yellow = shop.run("raw.orders", 1, 2, 3)
    assert [each.light for each in (green, red, yellow)] == ["green", "red", "yellow"]
    assert shop.rows("select id from raw.orders order by 1") == [(1,), (2,), (4,)]
    assert pl.read_parquet(Path(red.staging))["id"].to_list() == [3, 3]
    assert os.listdir(Path(red.staging).parent) == [red.id]


def test_a_findings_query_finds_its_rows_whether_they_were_published_or_not(shop):
    red, yellow = shop.run("raw.orders", 2, 3)
    assert shop.rows(result(red, "unique_id").query) == [(3, 10, "2026-01-02")] * 2
    assert shop.rows(result(yellow, "small").query) == [(4, 500, "2026-01-03")]
    assert result(yellow, "small").samples == ({"net": 500, "id": 4, "day": "2026-01-03"},)


def test_inputs_that_are_red_or_have_no_verdict_are_refused_and_other_days_go_on(shop):
    shop.run("raw.orders", 1, 2)
    built, red_input, no_verdict = shop.run("mart.total", 1, 2, 3)
    assert (built.outcome, red_input.outcome, no_verdict.outcome) == ("published", "blocked", "blocked")
    assert red_input.message == "raw.orders 2026-01-02 is red (unique_id)."
    assert no_verdict.message == "raw.orders 2026-01-03 has no verdict yet."
    assert shop.rows("select * from mart.total") == [(30, "2026-01-01")]


def test_running_a_day_again_replaces_it_and_makes_its_dependants_stale(shop):
    shop.table("mart.twice", DAILY, "select net * 2 as net from mart.total")
    for table in ("raw.orders", "mart.total", "mart.twice"):
        shop.run(table, 1, 3)
    shop.land(1, "id,net", "1,11")
    shop.run("raw.orders", 1)
    assert shop.rows("select id, net from raw.orders order by 1") == [(1, 11), (4, 500)]
    assert shop.states("mart.total") == shop.states("mart.twice") == {1: "stale", 3: "green"}


def test_a_demand_on_an_input_stops_only_the_consumer_that_makes_it(shop):
    demand = "inputs: {raw.orders: {checks: [{type: size, threshold: 2}]}}"
    shop.table("mart.fussy", DAILY + demand, "select * from raw.orders")
    shop.run("raw.orders", 1, 3)
    assert [(each.light, each.findings) for each in shop.run("mart.fussy", 1, 3)] == [
        ("green", ()),
        ("red", ("raw_orders_size",)),
    ]
    assert shop.lights("mart.total", 3) == ["green"]


def test_block_on_refuses_a_yellow_finding(shop):
    shop.table("mart.fussy", DAILY + "inputs: {raw.orders: {block_on: [small]}}", "select * from raw.orders")
    shop.run("raw.orders", 1, 3)
    assert shop.lights("mart.fussy", 1, 3) == ["green", "blocked"]


def test_the_ledger_and_the_commit_describe_the_attempt(shop):
    shop.run("raw.orders", 1)
    [made] = shop.run("raw.orders", 3)
    [stored] = shop.project.attempts.with_results(shop.project.attempts.history("raw.orders", jan(3)))
    assert stored == made
    assert (stored.version, stored.rows, stored.files) == (1, 1, 1)
    assert stored.run.user and stored.started < stored.ended
    delta = DeltaTable(shop.root / ".dq/lake/raw/orders")
    assert json.loads(next(iter(delta.history()))["dq"]) == [
        {"attempt": made.id, "partition": "2026-01-03", "light": "yellow"}
    ]
    assert stored.bytes == next(os.path.getsize(each) for each in delta.file_uris() if made.id in each)
    assert pl.read_delta(delta).sort("id")["day"].to_list() == [jan(1), jan(1), jan(3)]


def test_a_python_builder_gets_frames_and_its_error_names_its_line(shop):
    shop.table("mart.py", DAILY + "python: code.py:build\ninputs: [raw.orders]")
    shop.write(
        "tables/mart/code.py",
        """\
        import polars as pl
        def build(inputs, day):
            return inputs["raw.orders"].select(n=pl.len() / pl.lit(1 // (day.day - 3)).abs())
        """,
    )
    shop.run("raw.orders", 1, 3)
    built, broken = shop.run("mart.py", 1, 3)
    assert built.light == "green"
    assert shop.rows("select n from mart.py") == [(2,)]
    assert (broken.outcome, broken.light) == ("error", "red")
    assert "code.py:3: ZeroDivisionError" in broken.message


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_an_external_input_that_changed_is_audited_again_before_it_is_read(shop, kind):
    def write(*rows):
        frame = pl.DataFrame(rows, schema=["id", "day"], orient="row")
        if kind == "delta":
            write_deltalake(shop.root / "theirs", frame, mode="overwrite", partition_by="day")
        else:
            (shop.root / "theirs").mkdir(exist_ok=True)
            frame.write_parquet(shop.root / "theirs/all.parquet")

    shop.table("ext.ids", DAILY + "external: {path: theirs}\nchecks: [{type: unique, column: id}]")
    shop.table("mart.ids", DAILY, "select * from ext.ids")
    write((1, jan(1)), (2, jan(2)))
    assert shop.lights("mart.ids", 1) == ["blocked"]
    assert shop.lights("ext.ids", 1, 2) == shop.lights("mart.ids", 1, 2) == ["green", "green"]
    write((1, jan(1)), (2, jan(2)), (2, jan(2)))
    assert shop.lights("mart.ids", 1, 2) == ["green", "blocked"]
    assert len(shop.project.attempts.history("ext.ids", jan(1))) == 1, "its rows did not change"
    assert shop.rows("select id from ext.ids") == [(1,)]
    assert shop.rows("select id from mart.ids order by 1") == [(1,), (2,)]
    assert not (shop.root / ".dq/lake/ext").exists()


def test_json_lines_and_parquet_load_like_csv(shop):
    shop.write("a.jsonl", '{"id": 1, "code": "007", "at": "2026-01-01T10:00:00", "tags": ["x"]}\n{"id": 2.5}\n')
    pl.DataFrame({"id": pl.Series([1], dtype=pl.UInt32), "at": [jan(1)]}).write_parquet(shop.root / "a.parquet")
    shop.table("raw.j", "load: {path: a.jsonl}")
    shop.table("raw.p", "load: {path: a.parquet}")
    assert shop.run("raw.j")[0].schema == {"id": "DOUBLE", "code": "TEXT", "at": "TIMESTAMP", "tags": "TEXT[]"}
    assert shop.run("raw.p")[0].schema == {"id": "BIGINT", "at": "DATE"}
    assert shop.rows("select id, code from raw.j") == [(1, "007"), (2.5, None)]


def test_metrics_that_are_not_numbers(shop):
    shop.table("raw.a", LOADED)
    checks = (
        "[{type: reconcile, to: raw.a, metric: max(seen)}, {type: change, metric: max(seen), max: 1, severity: warn}]"
    )
    shop.table("mart.b", f"{DAILY}checks: {checks}", "select * from raw.a where id = 1")
    shop.land(1, "id,seen", "1,2026-01-05")
    shop.land(2, "id,seen", "1,2026-01-05", "2,2026-01-06")
    shop.run("raw.a", 1, 2)
    found = [
        [each.status for each in one.results if each.type in ("reconcile", "change")]
        for one in shop.run("mart.b", 1, 2)
    ]
    assert found == [["pass", "error"], ["fail", "error"]]
