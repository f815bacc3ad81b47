"""Column lineage, held to what DuckDB returns for rows whose sensitive values carry a marker."""

import random

import duckdb
import pytest

from dq_assets.privacy import Sensitive, lineage
from dq_assets.sql import user_sql

MARKS = {"raw.p": Sensitive.marked(["email", "phone", "customer.mail", "tags"]), "raw.c": Sensitive()}


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        connection.execute("""
            create schema raw;
            create table raw.p as select '1' id, 'zq1' email, 'Rome' city, 'zq2' phone, {'mail': 'zq3'} customer,
                ['zq4'] tags;
            create table raw.c as select '1' id, 'Italy' country, 'Rome' city""")
        yield connection


def marks_of(sql, dialect="duckdb", **options):
    unknown = Sensitive(others="hidden")
    return lineage.of_query(user_sql.query(sql, None, dialect), lambda name: MARKS.get(name, unknown), **options)


def shown(database, sql, **options):
    """The columns that would be shown, none of which may hold the marker."""
    rows, marks = database.sql(f"select * from ({sql})"), marks_of(sql, **options)
    columns = dict(zip(rows.columns, zip(*rows.fetchall(), strict=True), strict=False))
    visible = {name: values for name, values in columns.items() if name not in marks}
    assert "zq" not in str(visible).lower(), sql
    return " ".join(visible)


@pytest.mark.parametrize(
    ("sql", "safe"),
    [
        ("select * from raw.p", "id city"),
        ("from raw.p", "id city"),
        ("select id, upper(city) as town, trim(email) as contact from raw.p", "id town"),
        ("select city as email, email as city from raw.p", "email"),
        ("select id, customer.mail as m, p.customer.mail as n, customer['mail'] as o from raw.p", "id"),
        ("select id, customer.mail, (customer).mail from raw.p", "id"),
        ("select id, customer.* from raw.p", "id"),
        ("select id, unnest(customer) from raw.p", "id"),
        ("select id, unnest(customer) as fields from raw.p", "id"),
        ("select id, unnest(tags) as tag from raw.p", "id"),
        ("select id, x from raw.p, unnest([email, phone]) t(x)", "id"),
        ("select x from raw.p, unnest([id, city]) t(x)", "x"),
        ("select p.id, t.* from raw.p, unnest(tags) t", "id"),
        ("select id, kind, val from raw.p unpivot (val for kind in (email, phone))", "id kind"),
        ("select kind, val from raw.p unpivot (val for kind in (id, city))", "kind val"),
        ("unpivot raw.p on email, phone", "id city name"),
        ("unpivot raw.p on columns('email') into name k value v", "id city k"),
        ("pivot raw.p on city in ('Rome') using max(email) group by id", "id"),
        ("pivot raw.p on city in ('Rome') using count(email) group by id", "id Rome"),
        ("select * from raw.p pivot (max(id) for email in ('zq1'))", ""),
        ("select id, y from raw.p, lateral (select email as y)", "id"),
        ("select id, y from raw.p, (select email as y) l", "id"),
        ("select id, y from raw.p, (values (email)) v(y)", "id"),
        ("select list_apply([1], lambda x: email) as a, list_apply([city], lambda x: x) as b from raw.p", "b"),
        ("select id, [x for x in tags] as a, list_transform(tags, lambda x: x) as b from raw.p", "id"),
        ("select id, upper(j -> 'mail') as m from (select id, to_json(customer) as j from raw.p)", "id"),
        ("select id, email.upper() as a, p.email.upper() as b, city.upper() as c from raw.p", "id c"),
        ("select columns('id|email') from raw.p", "id"),
        ("select max(columns('e(mail)')) as '\\1' from raw.p", ""),
        ("select id, concat(*columns('email|id')) as a from raw.p", "id"),
        ("select * exclude (email) from raw.p", "id city"),
        ("select * replace (email as city) from raw.p", "id"),
        ("select * replace ('x' as email) from raw.p", "id email city"),
        ("select * rename (email as contact, city as town) from raw.p", "id town"),
        ("select id, p as whole, to_json(p) as j from raw.p", "id"),
        ("select c as whole from raw.c join raw.p using (id)", "whole"),
        ("select id, s.p.email as e from (select id, p from raw.p) s", "id"),
        ("select id, #2 as second from raw.p", "id"),
        ("select #2 from (select id, email as e from raw.p)", ""),
        ("select id, city from raw.p union all select id, email from raw.p", "id"),
        ("select * from raw.c union all select id, email, city from raw.p", ""),
        ("select * from raw.p union all select * from raw.p", "id city"),
        ("select id, city from raw.c union all by name select email as city, id from raw.p", "id"),
        ("with t(a, b) as (select id, email from raw.p) select * from t", "a"),
        ("with t(a, b) as (select * from raw.p) select b, city from t", "city"),
        ("select a, b from (select id, email from raw.p) t(a, b)", "a"),
        ("select b from raw.p t(a, b)", ""),
        ("with t as (select email as a from raw.p), u as (with t as (select 1 as a) from t) from u", "a"),
        (
            "with recursive t(n, a, b, c) as (select 1, email, '', '' from raw.p "
            "union all select n + 1, a, a, b from t where n < 3) from t",
            "n",
        ),
        ("select id, lower(email) from raw.p", "id"),
        ("select *, lower(email) from raw.p", "id city"),
        ("select email as a, a || '!' as b, city as c, c as d from raw.p", "c d"),
        ("select id, email as id from raw.p", ""),
        ("select * from raw.p a join raw.p b using (id)", "id city city_1"),
        ("select * from raw.c full join (select email as city from raw.p) using (city)", "id country"),
        ("select id, (select max(email) from raw.p) as a, (select max(id) from raw.p) as b from raw.c", "id b"),
        ("select customer as s, s['mail'] as m from raw.p", ""),
        ("select id, (select email) as a from raw.p", "id"),
        ("select city, count(*), count(distinct email) as n from raw.p group by all", "city count_star() n"),
        ("select row_number() over (order by email) as n, first(email) over () as a from raw.p", "n"),
        ("select id from raw.p where email like 'z%'", "id"),
        ("select * from query_table('raw.p')", ""),
        ("select * from (summarize raw.p)", ""),
        ("select i from raw.p, range(2) r(i)", "i"),
    ],
)
def test_only_proven_columns_are_shown(database, sql, safe):
    assert shown(database, sql) == safe


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("spark", "select id, x from raw.p lateral view explode(tags) t as x"),
        ("spark", "select id, stack(2, email, phone) as x from raw.p"),
        ("spark", "select id, posexplode(tags) as (n, x) from raw.p"),
        ("spark", "select id, identifier('email') as x from raw.p"),
        ("spark", "select id, transform(tags, t -> upper(t)) as x from raw.p"),
        ("bigquery", "select p.id, x from raw.p, unnest(tags) as x"),
        ("postgres", "select id, (customer).mail as x from raw.p"),
    ],
)
def test_other_dialects_are_followed(dialect, sql):
    marks = marks_of(sql, dialect)
    assert ("id" in marks, "x" in marks) == (False, True)


STEPS = [
    "select {1} as a, {2} as b, {3} as c from ({0})",
    "select * from ({0}) t({1}, {2}, {3})",
    "with t({1}, {2}, {3}) as ({0}) select a, b, c from t",
    "select * replace ({1} || {2} as {3}) from ({0})",
    "select * rename ({1} as {2}, {2} as {1}) from ({0})",
    "select * exclude ({1}), {2} as {1} from ({0})",
    "select * from ({0}) union all select {1}, {2}, {3} from ({0})",
    "select {1}, {2}, {3} from ({0}) union all select * from ({0})",
    "select {1}, {2}, x as {3} from ({0}), unnest([{1}, {3}]) u(x)",
    "select {1}, k as {2}, v as {3} from (unpivot ({0}) on {2}, {3} into name k value v)",
    "select {1}, {2}, t::text as {3} from ({0}) t",
    "select {1}, {2}, #1 as {3} from ({0})",
    "select l.{1}, r.{2}, r.{1} as {3} from ({0}) l positional join ({0}) r",
    "select {1}, count({2})::text as {2}, max({3}) as {3} from ({0}) group by all",
]


def test_no_nesting_of_steps_shows_a_marked_value(database):
    chance, with_safe_columns = random.Random(1), 0
    for _ in range(300):
        sql = "select id as a, email as b, city as c from raw.p"
        for step in chance.choices(STEPS, k=3):
            sql = step.format(sql, *chance.sample("abc", 3))
        with_safe_columns += bool(shown(database, sql))
    assert with_safe_columns > 150
