import sqlite3
from contextlib import closing

from dq_assets_tests.shop import DAILY


def test_values_arrive_as_they_are_whatever_their_column_is_declared_as(shop):
    with closing(sqlite3.connect(shop.root / "shop.db")) as database, database:
        database.execute("create table orders (day date, paid boolean, net decimal(10, 2), sent date)")
        rows = [("2026-01-01", "no", 1.5, ""), ("2026-01-02", "no", 100.004, "2026-01-03")]
        database.executemany("insert into orders values (?, ?, ?, ?)", rows)
    checks = "checks: [{type: max, column: net, max: 100}]"
    shop.table("raw.orders", f"load: {{url: 'sqlite:///shop.db', table: orders}}\n{DAILY}{checks}")
    assert shop.lights("raw.orders", 1, 2) == ["green", "red"]
    assert shop.rows("select day, paid, net from raw.orders") == [("2026-01-01", "no", 1.5)]
