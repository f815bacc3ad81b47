"""Sources of each kind that hold given rows, and a sensor that runs until it is quiet."""

import sqlite3

import duckdb

import dq_assets
from dq_assets.scheduler.tick import run_tick
from dq_assets_tests.shop import jan


def days(end=4, column="ts", more=""):
    return f"partition: {{column: {column}, start: 2026-01-01, end: 2026-01-{end:02}{more}}}\n"


def play(shop):
    """Runs what the sensor starts, until it is quiet."""
    shop.write("dq.yaml", "sensors: {settle: 0s}")
    memory, played, idle = {}, [], 0
    for _ in range(14):
        for seen in memory.values():
            seen.at, seen.quiet = 0, ""
        found = run_tick(shop.project, memory, {})
        played += found.errors
        idle = 0 if found.starts else idle + 1
        if idle == 2:
            return played
        for name, due in found.starts.items():
            numbers = [each.day for each in due if each]
            played.append((name, numbers))
            shop.run(name, *numbers)
    raise AssertionError(f"The sensor does not stop: {played}")


def rows_of(*numbers, hours=(1, 7, 13, 23)):
    return [(day * 100 + hour, f"2026-01-{day:02} {hour:02}:00:00", 10) for day in numbers for hour in hours]


def csv(shop, name, rows, head="id,ts,n"):
    return shop.write(name, "\n".join([head, *(",".join(map(str, each)) for each in rows)]) + "\n")


SOURCES = {
    "file": "path: export.csv",
    "sqlite": "url: 'sqlite:///src.db', table: t",
    "duck": "path: src.duckdb",
    "folder": "path: in",
    "byday": "path: 'in/{date}/*.csv'",
}


def put(shop, kind, rows):
    """The source now holds just these rows. In folders, each row is a file."""
    if kind == "file":
        csv(shop, "export.csv", rows)
    elif kind in ("folder", "byday"):
        want = {shop.root / (f"in/{r[1][:10]}/{r[0]}.csv" if kind == "byday" else f"in/{r[0]}.csv"): r for r in rows}
        for old in list(shop.root.glob("in/**/*.csv")):
            if old not in want:
                old.unlink()
        for path, row in want.items():
            if not path.exists() or ",".join(map(str, row)) + "\n" not in path.read_text():
                csv(shop, path, [row])
    else:
        db = (
            sqlite3.connect(shop.root / "src.db") if kind == "sqlite" else duckdb.connect(str(shop.root / "src.duckdb"))
        )
        db.execute("create table if not exists t (id bigint, ts timestamp, n bigint)")
        db.execute("delete from t")
        if rows:
            db.executemany("insert into t values (?, ?, ?)", rows)
        db.commit()
        db.close()


def source(kind, rolling=None, key="load"):
    return f"{key}: {{{SOURCES[kind]}{'' if rolling is None else f', rolling: {str(rolling).lower()}'}}}\n"


def gate(shop, name, day=None):
    return dq_assets.gate(name, day and jan(day), project=shop.root)


def counts(shop, name="raw.t"):
    return dict(shop.rows(f"select day(ts::timestamp), count(*) from {name} group by 1 order by 1"))
