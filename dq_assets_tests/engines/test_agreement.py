"""A search for SQL and checks on which Spark neither gives DuckDB's answer nor refuses.

DQ_SEARCH=N runs N rounds of each search, and DQ_SEARCH_FROM sets the first seed.
"""

import math
import os
import re
from collections import Counter
from contextlib import contextmanager, suppress
from random import Random

import pyarrow.parquet as pq
import pytest
from sqlglot import exp

import dq_assets
from dq_assets.engines.registry import open_engine
from dq_assets.engines.spark.engine import as_arrow
from dq_assets.engines.spark.sql import to_sql
from dq_assets.errors import DqError
from dq_assets.sql import trees, types, user_sql
from dq_assets.sql.relation import Relation, read_parquet
from dq_assets_tests.engines import generating

FIRST = int(os.environ.get("DQ_SEARCH_FROM", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("DQ_SEARCH", "1")))
REFUSED = "cannot be translated for Spark"
ERROR = "an error"
SETTLES = re.compile(r" between | in \(|coalesce|^case ")
_FAMILIES = {"integer": "int", "decimal": "num", "float": "num", "boolean": "bool", "text": "text"}

pytestmark = pytest.mark.usefixtures("spark")


@contextmanager
def engines(seed, folder, count):
    """Both, with awkward rows as `raw.t`."""
    random = Random(seed)
    pq.write_table(generating.rows(random, count), path := folder / "rows.parquet")
    with open_engine(generating.ZONES[seed % len(generating.ZONES)]) as duck:
        source = read_parquet([str(path)])
        rows = Relation(source, duck.describe(trees.select([exp.Star()], source)))
        duck.bind("raw.t", rows)
        (spark := duck.named("spark")).bind("raw.t", rows)
        yield random, duck, spark, rows


def is_close(one, other, tolerance=1e-13):
    """Floats may differ in their last digits."""
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(is_close(*pair, tolerance) for pair in zip(one, other, strict=True))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=tolerance) or (math.isnan(one) and math.isnan(other))
    return repr(one) == repr(other)


def is_noise(sql, *values):
    """A correlation of zero has no digits to compare."""
    return sql.startswith("corr") and all(value is not None and abs(value) < 1e-12 for value in values)


def values_of(duck, query):
    """Each row's value, from a struct that is NULL where working it out failed."""
    return [ERROR if cell is None else cell["v"] for (cell,) in duck.rows(duck.from_sql(query).select())]


def tried_on_spark(spark, rows, translated):
    """Many expressions in one job. Catalyst's TryEval keeps one row's error from the others."""
    from pyspark.sql import Column

    jvm, parser = spark.session._jvm.org.apache.spark.sql, spark.session._jsparkSession.sessionState().sqlParser()
    tried = (
        jvm.catalyst.expressions.TryEval(parser.parseExpression(f"named_struct('v', {sql})")) for sql in translated
    )
    columns = (Column(jvm.classic.ExpressionUtils.column(each)).alias(f"c{index}") for index, each in enumerate(tried))
    return as_arrow(spark.builder_frame(rows).select(*columns))


@pytest.mark.parametrize("seed", SEEDS)
def test_expressions(seed, tmp_path):
    with engines(seed, tmp_path, 60) as (random, duck, spark, rows):
        pool, cases, tally = generating.Pool(random), {}, Counter()
        for expression in (pool.new() for _ in range(300)):
            with suppress(DqError):  # DuckDB takes no such types, or Spark refuses them.
                expected = values_of(duck, f"select try({{'v': {expression.sql}}}) from raw.t order by id")
                [type_] = duck.from_sql(f"select {expression.sql} from raw.t").schema.values()
                tally["valid"] += 1
                tree, [(_, own_type)] = spark._translator.query(rows.select(user_sql.expression(expression.sql, None)))
                assert own_type == type_, expression.sql
                cases[expression] = to_sql(tree.expressions[0].unalias()), type_, expected
                kind = types.kind(type_)
                pool.add(
                    expression,
                    "time" if kind in types.TIMES else _FAMILIES.get(kind, "list" if "[" in type_ else "other"),
                )
        results = duck.from_frame(tried_on_spark(spark, rows, [sql for sql, *_ in cases.values()])).source.name
        table = duck.records(rows.select().order_by("id"))

        # An operand that fails, or differs in a last digit, leaves the engines free to differ after it.
        unsettled, differences = {}, []
        for index, (expression, (sql, type_, expected)) in enumerate(cases.items()):
            value = trees.to_sql(trees.cast(trees.field(trees.column(f"c{index}"), "v"), type_))
            found = values_of(duck, f"select if(c{index} is null, null, {{'v': {value}}}) from {results}")
            skipped = set().union(*(unsettled.get(operand, ()) for operand in expression.operands))
            pairs = {row: pair for row, pair in enumerate(zip(expected, found, strict=True)) if row not in skipped}
            unsettled[expression] = skipped | {row for row, (a, b) in pairs.items() if a == ERROR or repr(a) != repr(b)}
            for row, (ours, theirs) in pairs.items():
                is_refused = theirs == ERROR != ours and REFUSED in sql
                # Spark stops once the result is settled, where DuckDB goes on to cast the next operand and fails.
                is_cut_short = (
                    ours == ERROR
                    and len(expression.operands) > 1
                    and (theirs is None or SETTLES.search(expression.sql))
                )
                tally["refused" if is_refused else "compared"] += 1
                if not (is_refused or is_cut_short or is_close(ours, theirs, 3e-7 if "REAL" in type_ else 1e-13)):
                    read = {
                        name: table[row][name] for name in re.findall(r"\w+", expression.sql) if name in rows.schema
                    }
                    differences.append(f"{expression.sql} on {read}: {ours!r}, but on Spark {theirs!r}")
                    break
    print(f"{len(cases)} translated: {dict(tally)}")
    assert not differences, "\n".join(differences)
    # Refusing everything would agree too.
    assert len(cases) > 0.8 * tally["valid"] > 150
    assert tally["refused"] < 0.03 * tally["compared"]


@pytest.mark.parametrize("seed", SEEDS)
def test_aggregates(seed, tmp_path):
    with engines(seed, tmp_path, 40) as (random, duck, spark, rows):
        pool, cases, by = generating.Pool(random), {}, random.choice(["id % 9", "tiny", "x", "t"])
        for sql in (pool.new(generating.AGGREGATES).sql for _ in range(80)):
            with suppress(DqError):
                expected = duck.rows(duck.from_sql(f"select {sql} from raw.t group by {by} order by min(id)").select())
                if REFUSED not in to_sql(spark._translator.query(rows.select(user_sql.expression(sql, None)))[0]):
                    cases[sql] = [value for (value,) in expected]
        selected = ", ".join(f"{sql} as c{index}" for index, sql in enumerate(cases))
        result = spark.from_user_sql(f"select {selected}, min(id) as first from raw.t group by {by}", None, "duckdb")
        found = zip(*sorted(spark.rows(result.select()), key=lambda row: row[-1]), strict=True)
    differences = [
        f"{sql} by {by}: {ours!r}, but on Spark {theirs!r}"
        for (sql, expected), values in zip(cases.items(), found, strict=False)
        for ours, theirs in zip(expected, values, strict=True)
        if not (is_close(ours, theirs, 1e-6) or ours == theirs or is_noise(sql, ours, theirs))
    ]
    assert not differences, "\n".join(differences)
    assert len(cases) > 40


@pytest.mark.parametrize("seed", SEEDS)
def test_checks(seed, tmp_path, monkeypatch):
    # With no evidence to gather, since each failed check would be a job of its own.
    monkeypatch.setattr("dq_assets.audit.evidence.Evidence.add", lambda self, result, fault: result)
    random, zone = Random(seed), generating.ZONES[seed % len(generating.ZONES)]
    pq.write_table(table := generating.rows(random, random.choice([2, 6, 20])), path := tmp_path / "rows.parquet")
    pool = generating.Pool(random)
    checks = [generating.check(random, pool) | {"name": f"c{index}"} for index in range(30)]
    duck, spark = (
        dq_assets.check(table if seed % 2 else path, checks, engine=engine, timezone=zone).checks
        for engine in ("duckdb", "spark")
    )
    differences = [
        f"{ours.name} {checks[int(ours.name[1:].partition('_')[0])]}: {ours.message} But on Spark: {theirs.message}"
        for ours, theirs in zip(duck, spark, strict=True)
        if REFUSED not in theirs.message and (ours.status, ours.failed_rows) != (theirs.status, theirs.failed_rows)
        # DuckDB can fail on a row that the filter leaves out, and that Spark never looks at.
        if not (ours.status == "error" and "where" in checks[int(ours.name[1:].partition("_")[0])])
    ]
    assert not differences, "\n".join(differences)
    assert sum(REFUSED in result.message for result in spark) < len(checks) / 4


def test_every_text_casts_alike_or_is_refused():
    """The search meets each pair of a spelling and a type only seldom."""
    targets = [
        "tinyint",
        "bigint",
        "uinteger",
        "double",
        "real",
        "decimal(9, 2)",
        "boolean",
        "date",
        "timestamp",
        "timestamptz",
    ]
    casts = [user_sql.expression(f"try_cast(text as {type_})", None) for type_ in targets]
    with open_engine("America/New_York") as duck:
        spark = duck.named("spark")
        rows = spark.from_frame(texts := generating.every_text())
        tree, _ = spark._translator.query(rows.select(*casts))
        results = duck.from_frame(tried_on_spark(spark, rows, [to_sql(cast.unalias()) for cast in tree.expressions]))
        pairs = zip(texts["text"].to_pylist(), duck.rows(rows.select(*casts)), duck.rows(results.select()), strict=True)
    cells = [(text, *cell) for text, ours, theirs in pairs for cell in zip(targets, ours, theirs, strict=True)]
    assert [cell for cell in cells if cell[3] is not None and not is_close(cell[2], cell[3]["v"])] == []
    assert sum(cell[3] is None for cell in cells) < 0.2 * len(cells)
