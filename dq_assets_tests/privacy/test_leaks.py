"""A marker is planted in sensitive columns and in the environment, and must come out nowhere."""

import sqlite3
from contextlib import closing

import polars as pl
import pytest

import dq_assets
from dq_assets.redaction import redact
from dq_assets_tests.privacy.searching import leaks, outputs, stores
from dq_assets_tests.shop import LOADED, dq, result

PEOPLE = "load: {path: in/p.csv}\nsensitive: [email, pay]\n"
FAILS = "checks: [{type: rule, condition: id < 0, severity: warn}]\n"
PYTHON = "python: code.py:{}\ninputs: [raw.p]\n"
CODE = """
import polars as pl
from dq_assets import DqError

class Rejected(Exception): ...
class Panic(BaseException): ...

def email(inputs): return inputs["raw.p"].collect()["email"][0]
def own_class(inputs, day): raise Rejected("not found: " + email(inputs))
def our_class(inputs, day): raise DqError(email(inputs))
def base_class(inputs, day): raise Panic(email(inputs))
def of_a_file(inputs, day): open(email(inputs))
def renames(inputs, day): return inputs["raw.p"].select("id", "city", contact="email")
def relabels(frame): return frame.select("city", id="email", who="email")
def raises(frame): raise Rejected(frame["email"][0])
"""


@pytest.fixture
def people(shop):
    shop.write("in/p.csv", "id,email,pay,city\n1,zq1x@a.org,9876543,Rome\n")
    shop.write("tables/mart/code.py", CODE)
    shop.table("raw.p", PEOPLE)
    return shop


def samples(shop, name):
    return [each.samples for each in shop.run(name)[0].results if each.failed]


def test_the_marker_is_in_no_store_and_no_output(people, monkeypatch):
    monkeypatch.setenv("SALT", "zq2x's salt")
    monkeypatch.setenv("WORD", "Zq3xWord")
    for function in ("own_class", "our_class", "base_class", "of_a_file", "renames"):
        people.table(f"mart.{function}", PYTHON.format(function) + FAILS + "drift: {dimensions: [city]}")
    people.table("mart.further", FAILS, "select * from mart.renames")
    people.table("mart.cast", "", "select id from raw.p where email::int > 0")
    people.table("mart.bare", "", "select error(email) as id from raw.p")
    people.table(
        "mart.checked",
        """
        description: Salted with ${SALT}
        owner: ${WORD}
        inputs: {raw.p: {checks: [{type: rule, condition: id < 0, severity: warn}]}}
        checks:
          - {type: python, function: 'code.py:relabels'}
          - {type: python, function: 'code.py:raises'}
          - {type: sql, query: "select email as id, '${WORD}' as word from raw.p"}
          - {type: max, column: n, max: 1, query: select pay as n from raw.p}
          - {type: reconcile, to: raw.p, metric: sum(id), to_metric: sum(pay)}
          - {type: reconcile, to: raw.p, metric: sum(id), to_metric: sum(pay), keys: [id]}
          - {type: containment, column: city, values: ['${SALT}'], description: '${WORD}'}
          - {type: rule, condition: "city = '${WORD}'"}
          - {type: rule, condition: "${WORD} > 0"}
        """,
        "select id, city, email from raw.p",
    )
    people.write("in/h.csv", "zq4x,Rome\nzq5x,Oslo\n")
    people.table("raw.headless", "load: {path: in/h.csv}\nsensitive: [email]\ncolumns: {email: text, city: text}")
    with closing(sqlite3.connect(people.root / "shop.db")) as database, database:
        database.execute("create table t as select cast(x'7a713678ff' as text) as email")  # zq6x, and no UTF-8.
    people.table("raw.database", f"load: {{url: 'sqlite:///{people.root}/shop.db', table: t}}\nsensitive: [email]")
    people.table("raw.absent", "load: {path: 'in/${WORD}.csv'}")
    ran = people.dq("run")
    assert people.states("mart.checked") == people.states("raw.database") == {None: "red"}
    assert leaks({"run": ran.out + ran.err} | stores(people) | outputs(people)) == {}
    assert "Expected city = '${WORD}' in every row" in people.dq("why", "mart.checked").out
    assert "code.py:9: Rejected: (hidden)" in people.dq("why", "mart.own_class").out


def test_a_python_builder_shows_samples_once_it_declares_its_marks(people):
    people.run("raw.p")
    people.table("mart.further", FAILS, "select *, 1 as one from mart.built")
    people.table("mart.built", PYTHON.format("renames") + FAILS)
    assert (samples(people, "mart.built"), samples(people, "mart.further")) == ([()], [({"one": 1},)])
    assert "until it has `sensitive:`" in people.dq("validate").out
    people.table("mart.built", PYTHON.format("renames") + FAILS + "sensitive: [contact]")
    assert samples(people, "mart.built") == [({"id": 1, "city": "Rome"},)]
    people.table("mart.built", PYTHON.format("renames") + FAILS + "sensitive: []")
    assert "contact" in samples(people, "mart.built")[0][0]


def test_a_python_check_shows_the_columns_that_it_left_as_they_were(people):
    people.table("raw.p", PEOPLE + "checks: [{type: python, function: '../mart/code.py:relabels'}]")
    assert samples(people, "raw.p") == [({"city": "Rome"},)]


def test_a_value_that_a_table_carries_over_from_its_earlier_days_stays_hidden(people):
    people.table(
        "mart.t",
        "partition: {column: day, start: 2026-01-01}\ninputs: {mart.t: {lookback: 1}}",
        "select p.id, p.email as a, t.a as b, t.b as c from raw.p left join mart.t using (id)",
    )
    marks = people.project.table("mart.t").sensitive
    assert [name for name in ("id", "a", "b", "c", "day") if name not in marks] == ["id", "day"]


@pytest.mark.parametrize(
    ("columns", "shown"),
    [({"customer": [{"mail": "zq1x"}]}, {"id"}), ({"customer.mail": ["zq1x"], "customer": ["x"]}, {"id", "customer"})],
)
def test_a_path_hides_its_struct_unless_a_column_has_that_name(columns, shown):
    rule = {"type": "rule", "condition": "id < 0"}
    report = dq_assets.check(pl.DataFrame({"id": [1], **columns}), [rule], sensitive=["customer.mail"])
    assert report.checks[0].samples[0].keys() == shown


@pytest.mark.parametrize("lines", [["zq1x,rome", "zq2x,oslo"], ["zq1x@a.org,city", "b,c"], ["zq1x,zq1x", "a,b"]])
def test_a_day_without_its_header_is_refused_and_not_quoted(shop, lines):
    shop.table("raw.p", LOADED + "sensitive: [email]")
    shop.land(1, "email,city", "a,b")
    shop.land(2, *lines)
    assert shop.lights("raw.p", 1, 2) == ["green", "red"]
    assert leaks(stores(shop)) == {}


def test_a_marked_column_may_be_yet_to_come(shop):
    shop.table("raw.p", LOADED + "sensitive: [email]")
    shop.land(1, "id,city", "1,Rome")
    shop.land(2, "id,city,email", "1,Rome,zq1x")
    assert shop.lights("raw.p", 1, 2) == ["green", "yellow"]


def test_dq_check_quotes_no_header_and_no_variable(shop, monkeypatch):
    monkeypatch.setenv("SALT", "zq2x")
    checks = shop.write("c.yaml", "sensitive: [email]\nchecks: [{type: rule, condition: \"email = '${SALT}'\"}]")
    headless = dq("check", shop.write("h.csv", "zq1x@a.org,Rome\na,b\n"), "--checks", checks)
    checked = dq("check", shop.write("a.csv", "email,id\na,1\n"), "--checks", checks, "--junit", shop.root / "j.xml")
    assert (headless.code, checked.code, "may be a row of data" in headless.err) == (2, 1, True)
    assert leaks({"error": headless.err, "out": checked.out, "junit": (shop.root / "j.xml").read_text()}) == {}


def test_short_values_and_folders_from_the_environment_keep_working(shop, monkeypatch):
    monkeypatch.setenv("N", "5")
    monkeypatch.setenv("DATA", str(shop.root / "data"))
    shop.write("dq.yaml", "lake: ${DATA}/lake")
    shop.write("data/a.csv", "id\n" + "5\n" * 15)
    shop.table("raw.a", "load: {path: '${DATA}/a.csv'}\nchecks: [{type: between, column: id, min: 0, max: 4}]")
    shop.table("raw.b", "load: {path: '${DATA}/a.csv'}\nchecks: [{type: size, max: '${N}'}]")
    [attempt] = shop.run("raw.a")
    assert len(shop.rows(result(attempt, "between_id").query)) == 15
    assert attempt.staging.startswith(str(shop.root / "data"))
    assert result(shop.run("raw.b")[0], "size").message == "Expected at most 5 rows; found 15."
    assert shop.project.table("raw.a").file.load.path == f"{shop.root}/data/a.csv"


def test_a_mistake_in_a_file_is_told_without_the_variable(shop, monkeypatch):
    monkeypatch.setenv("LIMIT", "zq1x-token")
    shop.table("raw.a", "load: {path: a.csv}\nchecks: [{type: size, max: '${LIMIT}'}]")
    ended = shop.dq("validate")
    assert "`${LIMIT}` is not a number" in ended.out + ended.err


def test_a_value_that_spells_the_marked_column_makes_no_header_of_its_row(shop):
    shop.table("raw.p", LOADED + "sensitive: [email]")
    shop.land(1, "zq1x@a.org,email", "zq2x@a.org,phone")
    assert (shop.lights("raw.p", 1), leaks(stores(shop))) == (["red"], {})


def test_a_new_column_may_begin_with_a_digit(shop):
    shop.table("raw.p", LOADED + "sensitive: [email]")
    shop.land(1, "id,email", "1,a")
    shop.land(2, "id,email,2fa", "1,a,on")
    assert shop.lights("raw.p", 1, 2) == ["green", "yellow"]


def test_an_engine_does_not_list_the_keys_of_a_marked_object(shop):
    shop.write("p.jsonl", '{"id": 1, "scores": {"zq1x@a.org": 1}}')
    shop.table("raw.p", "load: {path: p.jsonl}\nsensitive: [scores]\nchecks: [{type: rule, condition: scores + 1 > 0}]")
    message = result(shop.run("raw.p")[0], "rule").message
    assert ("(hidden)" in message, leaks({"message": message})) == (True, {})


@pytest.mark.parametrize(
    ("value", "sql"), [("zq1x" + "abc" * 99, "'${KEY}'"), ("İzq1x", "'${KEY}'"), ("9876543", "${KEY}")], ids=range(3)
)
def test_a_sample_shows_no_variable_that_is_long_foreign_or_a_number(people, monkeypatch, value, sql):
    monkeypatch.setenv("KEY", value)
    people.table("raw.p", PEOPLE + f"""checks: [{{type: sql, query: "select {sql} as key from raw.p"}}]""")
    assert samples(people, "raw.p") == [({"key": "${KEY}"},)]


def test_a_variable_that_is_an_ordinary_word_leaves_names_and_queries_whole(shop, monkeypatch):
    monkeypatch.setenv("LOGIN", "postgres")
    monkeypatch.setenv("DATABASE", "orders")
    shop.write("postgres_orders.csv", "orders,postgres_id\n1,\n2,a\n")
    shop.table(
        "raw.orders",
        """
        load: {path: '${LOGIN}_${DATABASE}.csv'}
        checks: [{type: between, column: orders, min: 2}, {type: rule, condition: "postgres_id = '${LOGIN}'"}]
        """,
    )
    [attempt] = shop.run("raw.orders")
    assert len(shop.rows(result(attempt, "between_orders").query)) == 1
    assert result(attempt, "rule").message.startswith("Expected postgres_id = '${LOGIN}' in")
    assert "'${LOGIN}'" in result(attempt, "rule").query
    assert "Did you mean `raw.orders`?" in shop.dq("why", "raw.order").err
    assert redact("postgresql://postgres@db holds postgres42") == "postgresql://${LOGIN}@db holds ${LOGIN}42"
    assert redact("No postgres_orders.csv for postgres.") == "No ${LOGIN}_${DATABASE}.csv for ${LOGIN}."


def test_a_query_shows_no_variable_with_its_accents_decomposed(people, monkeypatch):
    monkeypatch.setenv("KEY", "zq1x-clé")
    people.table("raw.p", PEOPLE + "checks: [{type: containment, column: city, values: ['${KEY}']}]")
    assert "zq1x" not in result(people.run("raw.p")[0], "containment_city").query


def test_no_page_shows_the_keys_of_a_marked_object_in_its_type(shop):
    shop.table("raw.p", "load: {path: p.parquet}\nsensitive: [by_email]")
    for key in ("zq1x", "zq2x"):
        pl.DataFrame({"id": [1], "by_email": [{key: 1}]}).write_parquet(shop.root / "p.parquet")
        shop.dq("run")
    assert shop.states("raw.p") == {None: "red"}
    assert not leaks(outputs(shop))
