import re
from unittest.mock import patch

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from dq_assets.engines.duckdb import DuckDBEngine
from dq_assets.engines.registry import open_engine
from dq_assets.metrics.fast import dispatch, percentiles
from dq_assets.metrics.metric import Aggregate, Count, Quantile
from dq_assets.metrics.segments import DAY, by_segment
from dq_assets.sql import trees
from dq_assets_tests.drift.days import orders, replay

ROW = st.tuples(
    st.integers(0, 2),
    st.integers(0, 3),
    st.sampled_from([0, 7, 9000]),
    st.none() | st.floats(-1e9, 1e9),
    st.none() | st.integers(-3, 3),
)


@settings(max_examples=40)
@given(st.lists(ROW, max_size=40))
def test_sorting_and_rolling_up_give_the_plain_answer(rows):
    frame = pl.DataFrame(
        rows, {DAY: pl.Int16, "a": pl.Int16, "b": pl.Int16, "x": pl.Float64, "y": pl.Int64}, orient="row"
    )
    metrics = [Count(), *(Quantile.of(trees.column(name), share) for name in "xy" for share in (0.01, 0.5, 0.99))]
    metrics.append(Quantile.of(trees.column("x"), 0.25).within(trees.template("y > 0")))
    texts = [
        "AVG(x)",
        "STDDEV_SAMP(x)",
        "COUNT(*) FILTER (WHERE y = 0) / NULLIF(COUNT(y), 0)",
        "COUNT(DISTINCT y)",
        "SUM(y)",
    ]
    metrics += [
        Aggregate(trees.template(text)).within(where) for text in texts for where in (None, trees.template("y > 0"))
    ]
    with open_engine() as engine, patch.object(dispatch, "LARGE", 0), patch.object(percentiles, "_BLOCK", 9):
        relation = engine.from_frame(frame)
        with patch.object(engine, "in_process", False):  # Which leaves only the plain SQL.
            plain = by_segment(engine, relation, ["a", "b"], metrics)
        assert_frame_equal(
            by_segment(engine, relation, ["a", "b"], metrics), plain, check_row_order=False, rel_tol=1e-9, abs_tol=1e-5
        )


def test_the_number_of_scans_does_not_grow_with_the_monitors():
    def scans(rows, **options):
        with (
            patch("dq_assets.engines.duckdb.trees.to_sql", side_effect=trees.to_sql) as written,
            patch.object(DuckDBEngine, "describe", autospec=True, side_effect=DuckDBEngine.describe) as described,
        ):
            replay(rows, **options)

        def reading(trees_):
            return sum(bool(re.search(r"dq_rows_1\b", tree.sql())) for tree in trees_)

        return reading(call.args[0] for call in written.call_args_list) - reading(
            call.args[1] for call in described.call_args_list
        )

    few = orders([50] * 10)
    many = few.with_columns(
        **{f"n{at}": pl.col("net") * at for at in range(6)}, **{f"s{at}": pl.col("status") for at in range(2)}
    )
    custom = [{"name": f"over_{at}", "sql": f"avg((net > {at})::int)"} for at in range(30)]
    assert 0 < scans(few, dimensions=["city"]) == scans(many, dimensions=["city", "status"], monitors=custom) <= 7
