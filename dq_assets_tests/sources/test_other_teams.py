"""Tables in databases, in object stores and in Hudi."""

import json
import os
import tarfile
import uuid
from pathlib import Path

import polars as pl
import pytest

import dq_assets
from dq_assets import storage
from dq_assets_tests.scheduler.test_tick import Sensor
from dq_assets_tests.servers import execute
from dq_assets_tests.shop import DAILY, jan

PUBLIC = Path(os.environ.get("DQ_PUBLIC_DATA", "public-data"))


@pytest.fixture
def orders(database):
    zoned, utc = (
        ("timestamptz", "set time zone 'UTC'")
        if "postgres" in database
        else ("timestamp null", "set time_zone = '+00:00'")
    )
    execute(
        database,
        utc,
        f"create table orders (id bigint, at {zoned}, net decimal(9,2), city varchar(20), secret varchar(20))",
        "insert into orders values (1, '2026-01-01 10:00', 1.10, 'a:b%', 's'), (2, '2026-01-01 22:59', null, null, 's'), (3, '2026-01-01 23:00', 300, 'c', 's')",
    )
    return database


@pytest.mark.parametrize("key", ["load", "external"])
@pytest.mark.parametrize(
    "what",
    ["table: orders", "query: \"select id, at, net, city from orders where city is null or city not like 'x:y%';\""],
)
def test_a_database_is_read_by_day_and_again_when_its_rows_change(shop, orders, key, what):
    shop.write("dq.yaml", "timezone: Europe/Copenhagen")
    columns = 'columns: {id: bigint, net: "decimal(9,2)", city: text}\nchecks: [{type: unique, column: id}]\n'
    shop.table("raw.orders", f"{key}: {{url: '{orders}', {what}}}\n{DAILY.replace('day', 'at')}{columns}")
    sensor = Sensor(shop)
    assert (sensor.starts(), sensor.play()) == ({}, [("raw.orders", [1, 2])])
    assert shop.rows('select * exclude ("at") from raw.orders order by id') == [
        (1, 1.1, "a:b%"),
        (2, None, None),
        (3, 300, "c"),
    ]
    assert [(each["rows"], each["bytes"] > 0) for each in shop.dq("status", "--json").json] == [(2, True), (1, True)]
    execute(orders, "update orders set id = 1, at = at where id = 2", "update orders set secret = 't', at = at")
    sensor = Sensor(shop)
    assert (sensor.starts(), sensor.play(), shop.states("raw.orders")) == (
        {},
        [("raw.orders", [1])],
        {1: "red", 2: "green"},
    )


def test_a_whole_database_table_with_drift_and_a_misspelt_one(shop, orders):
    shop.table("raw.orders", f"load: {{url: '{orders}', table: orders}}\ndrift:")
    assert shop.dq("run").code == 0
    assert shop.rows("select value from raw.orders__statistics where monitor = 'row_count'") == [(3,)]
    shop.table("raw.orders", f"load: {{url: '{orders}', table: order}}")
    assert "Did you mean `orders`?" in shop.run("raw.orders")[0].message


@pytest.fixture
def bucket(s3):
    root = storage.resolve(f"s3://b{uuid.uuid4().hex}", Path(), s3)
    root.fs.mkdir(str(root))
    return root


def test_a_lake_and_sources_on_s3(shop, s3, bucket):
    shop.write("dq.yaml", f"lake: {bucket}lake\nstorage_options: {json.dumps(s3)}\nsensors: {{settle: 0s}}")
    checks = "checks: [{type: size, threshold: 2}, {type: non_negative, column: id, severity: quarantine}]\n"
    shop.table("raw.orders", f'load: {{path: "{bucket}in/{{date}}/*.csv"}}\n{DAILY}{checks}')
    shop.table("raw.theirs", f"external: {{path: {bucket}theirs}}")
    shop.table("raw.rates", f"load: {{path: {bucket}rates}}")
    shop.table(
        "mart.total", DAILY + "drift:", "select sum(id * rate * n) as total from raw.orders, raw.theirs, raw.rates"
    )
    pl.DataFrame({"n": [1]}).write_delta(f"{bucket}theirs", storage_options=s3)
    with (bucket / "rates/k=1/a.parquet").open("wb") as file:
        pl.DataFrame({"rate": [10]}).write_parquet(file)
    for day, text in {1: "id\n1\n2\n-3\n", 2: "id\n5\n"}.items():
        (bucket / f"in/{jan(day)}/a.csv").write_text(text)
    Sensor(shop).play()
    assert shop.states("mart.total") == {1: "green", 2: "blocked"}
    assert shop.dq("waive", "raw.orders", "--partition", jan(2), "--reason", "Quiet").code == 0
    (bucket / "in/2026-01-01/a.csv").write_text("id\n1\n3\n-3\n")
    Sensor(shop).play()
    assert shop.rows("select total from mart.total order by day") == [(40,), (50,)]
    assert shop.dq("rollback", "raw.orders", "--partition", jan(1)).code == 0
    assert shop.rows("select id from raw.orders__quarantine") == [(-3,)]
    assert pl.read_delta(f"{bucket}lake/mart/total", storage_options=s3).sort("day")["total"].to_list() == [30, 50]
    assert not (shop.root / ".dq/lake").exists()
    assert not list((bucket / "lake/_staging").rglob("*.parquet"))


@pytest.mark.outside_data
def test_hudi_tables_are_read_as_of_their_last_commit(shop, tmp_path):
    if not (archive := PUBLIC / "hudi/tables.tar.gz").exists():
        pytest.skip("DQ_PUBLIC_DATA does not hold Hudi's sample tables")
    import hudi

    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path / "hudi", filter="data")
    for folder in (tmp_path / "hudi").iterdir():
        theirs = sorted(
            (row["id"], row["isActive"]) for batch in hudi.HudiTable(str(folder)).read() for row in batch.to_pylist()
        )
        shop.table("raw.theirs", f"external: {{path: {folder}}}\nchecks: [{{type: primary_key, column: id}}]")
        [attempt] = shop.run("raw.theirs")
        assert (attempt.light, attempt.rows, attempt.bytes > 0) == ("green", len(theirs), True)
        assert shop.rows("select id, isActive from raw.theirs order by id") == theirs
        assert dq_assets.check(folder, [{"type": "size"}]).checks[0].value == len(theirs)
