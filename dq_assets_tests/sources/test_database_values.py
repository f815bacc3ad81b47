"""Whatever a database holds is published equal, or refused by its column's name."""

import json
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from random import Random

import duckdb
import pytest
import sqlalchemy as sa

from dq_assets.sql.connecting import address_of
from dq_assets_tests.servers import empty_database, execute
from dq_assets_tests.shop import DAILY, jan
from dq_assets_tests.sources import awkward
from dq_assets_tests.sources.awkward import ROUNDS, comparable, lists_of, published, some

SHARED = {
    "bigint": awkward.integer,
    "smallint": partial(awkward.integer, bits=16),
    "text": awkward.text,
    "decimal(38, 10)": partial(awkward.decimal, digits=38, scale=10),
    "decimal(4, 4)": partial(awkward.decimal, digits=4, scale=4),
    "date": awkward.day,
}
WITH_ARRAYS = SHARED | {
    "double precision": awkward.double,
    "real": awkward.single,
    "boolean": lambda random: random.random() < 0.5,
    "bytea": awkward.binary,
    "timestamp": awkward.moment,
    "timestamptz": awkward.instant,
}
WITH_ARRAYS |= {f"{name}[]": lists_of(make) for name, make in WITH_ARRAYS.items()}
WITH_ARRAYS["text[][]"] = lambda random: [some(random, awkward.text, 2) for _ in range(random.randrange(3))]
MYSQL = SHARED | {
    "double": partial(awkward.double, finite=True),
    "float": awkward.single,
    "bigint unsigned": partial(awkward.integer, signed=False),
    "decimal(65, 30)": partial(awkward.decimal, digits=38, scale=25),
    "decimal(9, 2) unsigned": lambda random: abs(awkward.decimal(random, 9, 2)),
    "bit(64)": partial(awkward.integer, signed=False),
    "bit(3)": partial(awkward.integer, bits=3, signed=False),
    "blob": awkward.binary,
    "varchar(40) collate utf8mb4_bin": awkward.text,
    "datetime(6)": awkward.moment,
    "timestamp(6) null": awkward.instant,
}
TYPES = {
    "postgresql": WITH_ARRAYS | {"numeric": partial(awkward.decimal, digits=30, scale=22)},
    "mariadb": MYSQL,
    "mysql": MYSQL,
    "sqlite": {
        "integer": awkward.integer,
        "real": partial(awkward.double, finite=True),
        "text": awkward.text,
        "blob": awkward.binary,
        "": lambda random: random.choice([2**53, 7, 0.1, float("inf")]),
    },
    "duckdb": WITH_ARRAYS | {"ubigint": partial(awkward.integer, signed=False)},
}


@pytest.fixture
def url(request, shop, kind):
    return (
        f"sqlite:///{shop.root}/shop.db"
        if kind == "sqlite"
        else kind != "duckdb" and empty_database(request.getfixturevalue(kind))
    )


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    """So that a type which depended on one batch's values would show."""
    monkeypatch.setattr("dq_assets.sources.databases.query._BATCH", 2)


def write(kind, url, shop, table, types, rows):
    """By the database's usual driver."""
    if kind == "duckdb":
        connection = duckdb.connect(shop.root / f"{table}.duckdb")
    else:
        connection = sa.create_engine(address_of(url, "url"), poolclass=sa.NullPool).raw_connection()
    with closing(connection):
        cursor, mark = connection.cursor(), "?" if kind in ("sqlite", "duckdb") else "%s"
        if kind in ("mysql", "mariadb"):
            cursor.execute("set time_zone = '+00:00'")
        columns = ", ".join(f"c{index} {type_}" for index, type_ in enumerate(types))
        cursor.execute(f"create table {table} (id int, {columns}){' charset utf8mb4' * (kind == 'mariadb')}")
        marks = [f"{mark}::{type_}" if kind == "postgresql" else mark for type_ in types]
        cursor.executemany(f"insert into {table} values ({mark}, {', '.join(marks)})", rows)
        connection.commit()


@pytest.mark.parametrize("kind", TYPES)
def test_any_table_is_published_equal(shop, kind, url):
    shop.write("dq.yaml", "timezone: America/New_York")
    for seed in range(ROUNDS):
        random, table = Random(seed), f"t{seed}"
        count = random.randint(1, 9)
        columns = [some(random, make, count) for make in TYPES[kind].values()]
        write(kind, url, shop, table, TYPES[kind], list(zip(range(count), *columns, strict=True)))
        what = f"query: select * from {table}" if seed % 2 else f"table: {table}"
        shop.table(f"raw.{table}", f"load: {{url: '{url}', {what}}}" if url else f"load: {{path: {table}.duckdb}}")
        [attempt] = shop.run(f"raw.{table}")
        assert attempt.light == "green", (seed, attempt.message)
        values, _ = published(shop, table)
        for index, type_ in enumerate(TYPES[kind]):
            assert values[f"c{index}"] == comparable(columns[index]), (seed, type_)


ID = str(uuid.UUID(int=7))
# A type, a value in the database's SQL, and the type and text that are published.
SPECIAL = {
    "postgresql": [
        ("timestamp", "'infinity'", "TIMESTAMP", "infinity"),
        ("timestamptz", "'-infinity'", "TIMESTAMP WITH TIME ZONE", "-infinity"),
        ("date", "'infinity'", "DATE", "infinity"),
        ("date", "'0044-03-15 BC'", "DATE", "0044-03-15 (BC)"),
        ("timestamptz", "'0044-03-15 10:00+01 BC'", "TIMESTAMP WITH TIME ZONE", "0044-03-15 (BC) 09:00:00+00"),
        ("date", "'12026-01-01'", "DATE", "12026-01-01"),
        ("time", "'24:00'", "VARCHAR", "24:00:00"),
        ("timetz", "'10:00:00.5+02'", "VARCHAR", "10:00:00.5+02"),
        (
            "interval",
            "'1 year 2 months -3 days +04:05:06.000007'",
            "VARCHAR",
            "1 year 2 months -3 days 04:05:06.000007",
        ),
        ("interval", "'1 day -100:00:00.5'", "VARCHAR", "1 day -100:00:00.5"),
        ("money", "1234567.89", "DECIMAL(38,12)", "1234567.890000000000"),
        ("numeric(5, -2)", "1200", "DECIMAL(38,12)", "1200.000000000000"),
        ("numeric", "1e37", "DECIMAL(38,0)", "1" + "0" * 37),
        ("numeric(9, 2)", "null", "DECIMAL(9,2)", None),
        ("json", """'{"b": 1.10,  "b": null}'""", "VARCHAR", '{"b": 1.10,  "b": null}'),
        ("jsonb", """'{"a": 0.12345678901234567890123}'""", "VARCHAR", '{"a": 0.12345678901234567890123}'),
        ("jsonb", "'null'", "VARCHAR", "null"),
        ("jsonb[]", "array['1'::jsonb, null]", "VARCHAR[]", "[1, NULL]"),
        ("uuid[]", f"'{{{ID},NULL}}'", "VARCHAR[]", f"[{ID}, NULL]"),
        ("int[]", "'{{1,2},{3,NULL}}'", "BIGINT[][]", "[[1, 2], [3, NULL]]"),
        ("int[]", "'{}'", "BIGINT[]", "[]"),
        ("numeric[]", "'{1.5}'", "DECIMAL(38,12)[]", "[1.500000000000]"),
        ("mood", "'sad'", "VARCHAR", "sad"),
        ("mood[]", "'{sad}'", "VARCHAR[]", "[sad]"),
        ("positive", "5", "BIGINT", "5"),
        ("positive[]", "'{5}'", "BIGINT[]", "[5]"),
        ("int4range", "'[1,5)'", "VARCHAR", "[1,5)"),
        ("inet", "'192.168.100.200'", "VARCHAR", "192.168.100.200"),
        ("bit(4)", "'0101'", "VARCHAR", "0101"),
        ("char(4)", "'a'", "VARCHAR", "a   "),
        ("box[]", "'{(1,1),(0,0)}'", "VARCHAR", "{(1,1),(0,0)}"),
    ],
    "mariadb": [
        ("time", "'25:30:00'", "VARCHAR", "25:30:00"),
        ("time(6)", "'-838:00:00.5'", "VARCHAR", "-838:00:00.5"),
        ("time(6)", "'-00:00:01'", "VARCHAR", "-00:00:01"),
        ("year", "1999", "BIGINT", "1999"),
        ("boolean", "2", "BIGINT", "2"),
        ("int(5) zerofill", "42", "BIGINT", "42"),
        ("decimal(38, 0)", "null", "DECIMAL(38,0)", None),
        ("decimal(5, 2)", "1.5", "DECIMAL(5,2)", "1.50"),
        ("json", """'{"a": 1}'""", "VARCHAR", '{"a": 1}'),
        ("enum('a', 'b')", "'b'", "VARCHAR", "b"),
        ("set('a', 'b')", "'a,b'", "VARCHAR", "a,b"),
        ("varchar(5) charset latin1", "'å€'", "VARCHAR", "å€"),
        ("point", "point(0, 0)", "BLOB", r"\x00" * 4 + r"\x01\x01" + r"\x00" * 19),
    ],
    "sqlite": [("decimal(9, 2)", "2.0", "DOUBLE", "2.0"), ("date", "'soon'", "VARCHAR", "soon")],
}
SPECIAL["mysql"] = [*SPECIAL["mariadb"], ("vector(1)", "to_vector('[1]')", "BLOB", r"\x00\x00\x80?")]


@pytest.mark.parametrize("kind", SPECIAL)
def test_values_that_python_has_no_type_for(shop, kind, url):
    types, values, *expected = zip(*SPECIAL[kind], strict=True)
    if kind == "postgresql":
        execute(url, "create type mood as enum ('sad')", "create domain positive as int check (value > 0)")
        for setting in ("datestyle = 'German'", "intervalstyle = iso_8601", "bytea_output = escape"):
            execute(url, f"alter database {url.rpartition('/')[2]} set {setting}")
    columns = ", ".join(f"c{index} {type_}" for index, type_ in enumerate(types))
    execute(
        url, f"create table t (id int, {columns})", f"insert into t values (1, {', '.join(values)})".replace(":", r"\:")
    )
    shop.table("raw.t", f"load: {{url: '{url}', table: t}}\ndrift:")
    ended = shop.dq("run")
    assert ended.code == 0, ended
    texts, found_types = (
        published(shop, "t", "cast(columns('^c') as text)")[0],
        published(shop, "t", "columns('^c') ")[1],
    )
    assert [(type_, text) for type_, [text] in zip(found_types.values(), texts.values(), strict=True)] == list(
        zip(*expected, strict=True)
    )


REFUSED = {
    "postgresql": [
        ("numeric", "('NaN')"),
        ("numeric(9, 2)", "('NaN')"),
        ("numeric", "('Infinity')"),
        ("numeric", "(1e38)"),
        ("numeric", "(1e30), (1), (1e-10)"),
        ("numeric[]", "('{NaN}')"),
        ("int[]", "('{1}'), (null), ('{{1}}')"),
        ("int[]", "('[0:1]={1,2}')"),
        ("timestamp", "('294270-01-01')"),
    ],
    "mariadb": [
        ("date", "('0000-00-00')"),
        ("datetime", "('2026-01-00')"),
        ("timestamp null", "('0000-00-00')"),
        ("decimal(65, 0)", "(1e50)"),
    ],
    "sqlite": [("", "('a'), ('b'), (x'ff')"), ("text", "(cast(x'736563726574ff' as text))")],
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_the_lake_cannot_hold_is_refused_by_name(shop, kind, url):
    for index, (type_, values) in enumerate(REFUSED[kind]):
        execute(
            url, f"create table t{index} (odd {type_})", f"insert into t{index} values {values}".replace(":", r"\:")
        )
        shop.table("raw.t", f"load: {{url: '{url}', table: t{index}}}")
        [attempt] = shop.run("raw.t")
        assert (attempt.outcome, "odd" in attempt.message, "secret" in attempt.message) == ("error", True, False), (
            type_,
            attempt.message,
        )
    shop.table("raw.t", f"load: {{url: '{url}', query: 'select 1 as a, 2 as \"A\"'}}")
    assert kind == "sqlite" or shop.run("raw.t")[0].outcome == "error"  # SQLite renames the second.


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 0.5], [1.0, 2.0, 0.5]),
        ([2**53 + 1, 2, 0.5], [str(2**53 + 1), "2", "0.5"]),
        ([1, 0.1, "007"], ["1", "0.1", "007"]),
    ],
)
def test_sqlites_mixed_columns_take_a_type_that_holds_every_value(shop, values, expected):
    with closing(sqlite3.connect(shop.root / "shop.db")) as database, database:
        database.execute("create table t (id, x)")
        database.executemany("insert into t values (?, ?)", enumerate(values))
    shop.table("raw.t", "load: {url: 'sqlite:///shop.db', table: t}")
    assert (shop.lights("raw.t"), published(shop, "t")[0]["x"]) == (["green"], expected)


# The type that the column was published with when it was taken from Python's values, and the value as that.
EARLIER = {
    "postgresql": [
        ("real", "0.1", "double", 0.1),
        ("real[]", "'{0.1}'", "double[]", [0.1]),
        ("numeric", "1.5", "decimal(38, 16)", Decimal("1.5")),
        ("numeric", "'NaN'", "text", "NaN"),
        ("uuid[]", f"'{{{ID}}}'", "text", f"{{{ID}}}"),
        (
            "jsonb",
            """'{"a": [1], "c": 0.1}'""",
            "struct(a bigint[], b text, c double)",
            {"a": [1], "b": None, "c": 0.1},
        ),
    ],
    "mariadb": [
        ("float", "0.1", "double", 0.1),
        ("double", "0.1", "decimal(38, 12)", Decimal("0.1")),
        ("bigint unsigned", "5", "bigint", 5),
        ("bit(8)", "5", "blob", b"\x05"),
        ("set('a', 'b')", "'a,b'", "text[]", ["a", "b"]),
        ("date", "'0000-00-00'", "text", "0000-00-00"),
    ],
}


@pytest.mark.parametrize("kind", EARLIER)
def test_a_published_table_keeps_its_types(shop, kind, url):
    types, values, earlier, expected = zip(*EARLIER[kind], strict=True)
    nulls = ", ".join(f"null::{type_} as c{index}" for index, type_ in enumerate(earlier))
    shop.table("raw.t", "", f"select 1::bigint as id, {nulls}")
    assert shop.lights("raw.t") == ["green"]
    before = published(shop, "t")[1]
    columns = ", ".join(f"c{index} {type_}" for index, type_ in enumerate(types))
    execute(
        url, f"create table t (id int, {columns})", f"insert into t values (1, {', '.join(values)})".replace(":", r"\:")
    )
    shop.table("raw.t", f"load: {{url: '{url}', query: select * from t}}")
    assert shop.lights("raw.t") == ["green"]
    assert published(shop, "t") == (
        {"id": [1], **{f"c{index}": [value] for index, value in enumerate(expected)}},
        before,
    )
    if kind == "postgresql":
        execute(url, f"update t set c5 = '{json.dumps({'new': 1})}'".replace(":", r"\:"))
        assert shop.lights("raw.t") == ["red"]


@pytest.mark.parametrize("kind", ["mysql"])
def test_a_server_that_loses_md5_has_its_days_read_once_more(shop, url):
    execute(url, "create table t (day date, x float)", "insert into t values ('2026-01-01', 1.234567)")
    shop.table("raw.t", f"load: {{url: '{url}', table: t}}\n{DAILY.replace('01-09', '01-01')}")

    def signatures():
        assert shop.dq("run").code == 0
        return [attempt.signature for attempt in shop.project.attempts.history("raw.t", jan(1))]

    execute(url, "install component 'file://component_classic_hashing'")
    try:
        assert len(signatures()) == 1
    finally:
        execute(url, "uninstall component 'file://component_classic_hashing'")
    assert (len(signatures()), len(signatures()), shop.states("raw.t")) == (2, 2, {1: "green"})
    execute(url, "update t set x = 1.234568")  # The same in the six digits that MySQL prints.
    assert len(set(signatures())) == 3


@pytest.mark.parametrize(("kind", "value"), [("mariadb", "0000-00-00"), ("sqlite", "n/a")])
def test_a_row_whose_day_is_no_date_is_not_left_out(shop, url, value):
    execute(url, "create table t (day date)", f"insert into t values ('2026-01-01'), ('{value}')")
    shop.table("raw.t", f"load: {{url: '{url}', table: t}}\n{DAILY}")
    [attempt] = shop.run("raw.t", 1)
    assert attempt.outcome in ("error", "withheld")


@pytest.mark.parametrize("kind", ["postgresql"])
def test_an_external_table_is_checked_in_the_databases_types(shop, url):
    execute(url, "create table t as select interval '2 hours' as took, time '10\\:00' as at, now() as seen")
    rule = f"took > interval 1 hour and \"at\" < time '11:00' and seen > '{datetime(2020, 1, 1, tzinfo=UTC)}'"
    shop.table(
        "raw.t", f"external: {{url: '{url}', table: t}}\nchecks: [{json.dumps({'type': 'rule', 'condition': rule})}]"
    )
    assert shop.lights("raw.t") == ["green"]


@pytest.mark.parametrize(("type_", "value"), [("hugeint", 10**30), ("bignum", 5), ("union(a int, b text)", 5)])
def test_what_the_lake_cannot_hold_of_a_duckdb_file_is_refused_by_name(shop, type_, value):
    with duckdb.connect(shop.root / "t.duckdb") as database:
        database.execute(f"create table t as select {value}::{type_} as odd")
    shop.table("raw.t", "load: {path: t.duckdb}")
    [attempt] = shop.run("raw.t")
    assert (attempt.outcome, "odd" in attempt.message) == ("error", True)
