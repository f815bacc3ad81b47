"""What every engine must do. A new one is tested here as soon as the registry lists it."""

import subprocess
import sys
from datetime import date
from decimal import Decimal
from typing import get_args

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dq_assets.config.model import EngineName
from dq_assets.engines.registry import ENGINES, open_engine
from dq_assets.errors import QueryError
from dq_assets.metrics import planner
from dq_assets.metrics.fast import dispatch
from dq_assets.metrics.metric import Count, Repeated
from dq_assets.sql import trees, user_sql
from dq_assets.sql.relation import Relation, read_parquet

DAY = date(2026, 1, 1)
ROWS = [(1, "a", Decimal("1.50"), DAY), (2, None, Decimal("-2.00"), DAY), (3, "a", None, None)]
FRAME = pl.DataFrame(ROWS, {"id": pl.Int64, "city": pl.String, "net": pl.Decimal(6, 2), "day": pl.Date}, orient="row")
ID, CITY = trees.column("id"), trees.column("city")


@pytest.fixture(params=list(ENGINES))
def runner(request):
    if ENGINES[request.param].needs_cluster:
        request.getfixturevalue(request.param)
    with open_engine() as local:
        yield local.named(request.param)


@pytest.fixture
def orders(runner, tmp_path):
    FRAME.write_parquet(path := tmp_path / "orders.parquet")
    source = read_parquet([str(path)])
    return Relation(source, runner.describe(trees.select([trees.template("*")], source)), (str(path),))


def rows_of(runner, relation):
    return sorted(runner.rows(relation.select()))


def test_every_way_to_read_gives_the_same_python_values(runner, orders):
    query = orders.select().order_by("id")
    assert runner.rows(query) == list(runner.stream(query)) == runner.frame(query).rows() == ROWS
    assert runner.records(query) == FRAME.to_dicts()
    assert runner.count(orders) == 3
    assert dict(orders.schema) == {"id": "BIGINT", "city": "TEXT", "net": "DECIMAL(6, 2)", "day": "DATE"}


def test_a_query_means_what_it_does_in_duckdb(runner, orders):
    runner.bind("raw.orders", orders)
    built = runner.from_user_sql("select id // 2 as half, concat(city, '!') as cry from raw.orders", None, "duckdb")
    assert (list(built.schema), rows_of(runner, built)) == (["half", "cry"], [(0, "a!"), (1, "!"), (1, "a!")])


def test_a_hash_is_a_number_that_tells_where_a_null_is(runner, orders):
    hashes = map(trees.template, ["HASH(HASH(id, NULL) // 3)", "HASH(HASH(NULL, id) // 3)"])
    assert len({value for row in runner.rows(orders.select(*hashes)) for value in row}) == 6


@pytest.mark.parametrize("value", ["missing", "CAST(city AS INT)"])
def test_a_failed_query_raises_query_error(runner, orders, value):
    with pytest.raises(QueryError):
        runner.rows(orders.select(trees.template(value)))


def test_rows_pass_through_frames_and_copies_unchanged(runner, orders):
    frame = runner.builder_frame(orders)
    assert type(frame).__module__.startswith(runner.frame_library)
    returned = runner.from_frame(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)
    for relation in (returned, runner.persist(runner.from_frame(FRAME)), runner.cache(returned, 100)):
        assert (relation.schema, rows_of(runner, relation)) == (orders.schema, ROWS)


def test_written_files_hold_the_rows_and_are_counted(runner, orders, tmp_path):
    written = runner.write(orders, tmp_path / "out", "day")
    assert written.files == {str(file): pq.read_metadata(file).num_rows for file in (tmp_path / "out").iterdir()}
    assert (written.rows, rows_of(runner, written.relation)) == (3, ROWS)
    assert runner.export(orders.select(ID), tmp_path / "ids.csv", "csv") == 3
    assert sorted((tmp_path / "ids.csv").read_text().split()) == ["1", "2", "3", "id"]


def test_nanoseconds_are_refused_and_not_rounded(runner, tmp_path):
    with pytest.raises(QueryError, match="nanoseconds"):
        runner.write(runner.from_frame(pa.table({"at": pa.array([1], pa.timestamp("ns"))})), tmp_path)


def test_a_scope_frees_its_rows_and_files(runner):
    with runner.scope():
        relation = runner.persist(runner.from_frame(FRAME))
        (scratch := runner.scratch).mkdir(parents=True, exist_ok=True)
        assert runner.count(relation) == 3
    assert not scratch.exists()
    with pytest.raises(QueryError):
        runner.count(relation)


def test_its_fast_paths_give_the_plain_answer(runner, orders, monkeypatch):
    monkeypatch.setattr(dispatch, "LARGE", 1)
    expected = {Repeated((ID,)): 0, Repeated((CITY,)): 2, Count(where=trees.template("id > 1")): 2, Count(): 3}
    assert planner.measure(runner, [planner.Request(orders, list(expected))]) == [{(): expected}]


def test_it_knows_the_local_engine_and_takes_plain_sql(runner):
    assert (runner.local is runner, runner.named("duckdb")) == (runner.in_process, runner.local)
    runner.check_translatable([user_sql.query("select id + 1 from raw.orders", None)], {})


def test_the_registry_lists_what_yaml_may_name_and_loads_no_engine():
    assert list(ENGINES) == list(get_args(get_args(EngineName)[0]))
    code = "import sys, dq_assets.engines.registry; assert not {'duckdb', 'pyspark'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
