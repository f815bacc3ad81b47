"""Whole queries give the same table on both engines, and what Spark might judge otherwise is refused by name."""

from datetime import date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dq_assets
from dq_assets.errors import DqError
from dq_assets_tests.engines.test_agreement import REFUSED, engines, is_close

pytestmark = pytest.mark.usefixtures("spark")

QUERIES = [
    "select count(*), sum(big), sum(price) as total, '${spark.app.name}' as text from raw.t",
    "select tiny % 2 as odd, count(*) filter (where ok) as n from raw.t group by all having n > 0 order by odd limit 3",
    "select id + 1 as next, next * 2 as twice from raw.t where twice > 6 and address.lat is not null",
    "select ok, date_trunc('month', d) as month, max(t) as latest from raw.t group by rollup (ok, month)",
    "with a(n) as (select id from raw.t) select * exclude (word) from (select word, d, id from raw.t) b join a on n = id",
    "select * from (select ok, id from raw.t) a full join (select id, x from raw.t where ok) b using (id)",
    "select id, f as v from raw.t union all select id, big from raw.t union select 1, null",
    "select id, word from raw.t union all by name select i as word, d from raw.t",
    "select i from raw.t except select tiny from raw.t",
    "select id, i in (select tiny from raw.t) as listed, not (i not in (select x from raw.t where ok) or ok) as other from raw.t",
    "select id, (select max(price) from raw.t b where b.ok = a.ok) as most from raw.t a where exists (select 1 from raw.t c where c.i = a.id)",
    "select id, lag(x, 1, 0) over w as before, sum(big) over w as so_far from raw.t window w as (partition by ok order by id)",
    "select id, word from raw.t qualify row_number() over (partition by ok order by word desc, id) <= 2",
    "select id, unnest(lines) as line from raw.t anti join (values (1, 'a'), (2.5, null)) v(n, s) on id = n",
    "select distinct {'day': d, 'n': null::int} as made, {{ date }} - interval 1 day as before from raw.t",
]


def test_queries_give_the_same_table(tmp_path):
    with engines(0, tmp_path, 12) as (_, duck, spark, _):
        for index, text in enumerate(QUERIES):
            ours, theirs = (
                engine.write(
                    engine.from_user_sql(text, date(2026, 1, 2), "duckdb"), tmp_path, f"{name}{index}"
                ).relation
                for name, engine in (("duck", duck), ("spark", spark))
            )
            expected, found = (sorted(duck.rows(rows.select()), key=repr) for rows in (ours, theirs))
            assert (list(theirs.schema.items()), is_close(found, expected), bool(found)) == (
                list(ours.schema.items()),
                True,
                True,
            ), (text, found, expected)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("select list_reverse_sort(counts) from raw.t", "`list_reverse_sort`"),
        ("select list(i order by id) from raw.t", "ORDER BY"),
        ("select median(price) from raw.t", "`median` with DECIMAL(9, 2)"),
        ("select cast(counts as text) from raw.t", "A cast from INT[] to TEXT"),
        ("select regexp_matches(word, '[[:alpha:]]') from raw.t", "`[:`"),
        ("select regexp_matches(word, numeral) from raw.t", "`regexp_matches`"),
        ("select distinct on (ok) id from raw.t", "`ON`"),
        ("select * from range(3)", "`range`"),
        ("select random() from raw.t", "`random`"),
        ("select try_cast('0x1' || id as int) from raw.t", "so rare a spelling"),
        ("select year(if(id = 1, 'infinity'::date, d)) from raw.t", "outside the years"),
    ],
)
def test_what_is_not_known_to_agree_is_refused_by_name(tmp_path, text, named):
    with engines(0, tmp_path, 3) as (*_, spark, _), pytest.raises(DqError, match=REFUSED) as refusal:
        spark.rows(spark.from_user_sql(text, None, "duckdb").select())
    assert named in str(refusal.value)


def evaluation(data, checks, **options):
    return [(result.status, result.value) for result in dq_assets.check(data, checks, engine="spark", **options).checks]


def test_columns_that_spark_has_no_type_for(tmp_path):
    rows = pa.table(
        {
            "big": [2**63 - 1] * 2,
            "t": [time(9), time(23)],
            "key": pa.array([b"a" * 16, b"b" * 16], pa.uuid()),
            "ns": pa.array([datetime(2026, 1, 1)] * 2, pa.timestamp("ns")),
        }
    )
    pq.write_table(rows, tmp_path / "a.parquet")
    checks = [
        {"type": "sum", "column": "big", "min": 0},
        {"type": "rule", "condition": "t < '9:30' and year(ns) = 2026", "threshold": 0.5},
        {"type": "unique", "column": "key"},
    ]
    for data in (rows, tmp_path / "a.parquet"):
        assert evaluation(data, checks) == [("pass", 2**64 - 2), ("pass", 0.5), ("pass", 1)]


def test_checks_in_other_dialects(tmp_path):
    rows = pa.table({"word": ["Robert", "Rupert"], "n": [7, 0], "net": [Decimal("1.5")] * 2})
    own = [
        {
            "type": "rule",
            "condition": "soundex(word) = 'R163' and word rlike '^(?=R)' and 14 / n = 2",
            "where": "n >= 0",
        },
        {"type": "rule", "condition": "exists(array(n), v -> v >= 0)"},
        {"type": "sum", "column": "half", "max": 3, "query": "select n div 2 as half from data"},
    ]
    assert dq_assets.check(rows, own[:1], dialect="spark").checks[0].status == "error"  # DuckDB has no soundex.
    assert evaluation(rows, own, dialect="spark") == [("pass", 1), ("pass", 1), ("pass", 3)]
    assert evaluation(
        rows, [{"type": "rule", "condition": "ifnull(net, 0) < 2 and char_length(word) = 6"}], dialect="mysql"
    ) == [("pass", 1)]
