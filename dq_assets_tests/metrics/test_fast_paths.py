"""Every fast path gives exactly the plain query's answer."""

import datetime as dt
import tempfile
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_assets
from dq_assets.engines.duckdb import DuckDBEngine
from dq_assets.metrics.fast import dispatch, matching, sorting

LONG = "x" * 5000  # Longer than any writer keeps in a footer.
NAN, INF = float("nan"), float("inf")
COLUMNS = {
    "whole": (pa.int64(), [0, -1, 1, 5, 2**53, 2**53 + 1, -(2**63), 2**63 - 1]),
    "real": (pa.float64(), [0.0, -0.0, -1.5, 0.1, 5.0, NAN, INF, -INF, 1e308]),
    "single": (pa.float32(), [0.1, -2.5, 5.0, NAN]),
    "money": (pa.decimal128(12, 2), [Decimal(text) for text in ("0.10", "-0.01", "5.00", "5.01", "9999999999.99")]),
    "text": (pa.string(), ["", "a", "A1", "ab\n", "\u0663", "\u00e5", "a b", "a\u00a0b", LONG + "a", LONG + "b"]),
    "day": (pa.date32(), [dt.date(1969, 12, 31), dt.date(2026, 1, 1), dt.date(2026, 1, 2)]),
}
NUMBERS = ["whole", "real", "single", "money"]
CHECKS = [
    {"type": "size"},
    {"type": "complete", "columns": list(COLUMNS)},
    {"type": "non_negative", "columns": NUMBERS},
    *({"type": "between", "columns": NUMBERS, "min": low, "max": high} for low, high in [(0, 5), ("0.1", 2**53)]),
    *({"type": kind, "columns": NUMBERS, kind: 5} for kind in ("min", "max")),
    {"type": "between", "column": "day", "min": "1970-01-01", "max": "2026-01-01"},
    {"type": "max", "column": "day", "max": "2026-01-01"},
    {"type": "containment", "column": "text", "values": ["a", LONG + "a"]},
    {"type": "exclusion", "columns": NUMBERS, "values": [0, "0.1"]},
    *({"type": "pattern", "column": "text", "regex": regex} for regex in (r"^\w+$", r"\d", r"b$", r"^[^\s]*$", "^.$")),
    *({"type": "unique", "column": name} for name in COLUMNS),
    {"type": "unique", "columns": ["whole", "text"]},
    {"type": "primary_key", "columns": ["real", "day"]},
    {"type": "unique", "column": "whole", "where": "money > 0"},
    {"type": "rule", "condition": "real > 4 or whole < 0"},
    {"type": "rule", "condition": "money <= real"},
    {"type": "complete", "column": "text", "where": "real > 1e300"},
]


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 12))
    arrays = {}
    for name, (type_, values) in COLUMNS.items():
        few = draw(st.lists(st.sampled_from([None, *values]), min_size=1, max_size=4))
        arrays[name] = pa.array(draw(st.lists(st.sampled_from(few), min_size=rows, max_size=rows)), type_)
    return pa.table(arrays)


def answers(path):
    return [
        (check.name, check.status, check.value, check.failed_rows) for check in dq_assets.check(path, CHECKS).checks
    ]


def by_fast_paths(path):
    with (
        patch.object(dispatch, "LARGE", 1),
        patch.object(sorting, "KEYS_A_PASS", 7),
        patch.multiple(matching, WORTH_POLARS=1, _ROWS_A_PASS=3),
    ):
        return answers(path)


def write(table, path, writer, group):
    if writer == "polars":
        import polars as pl

        pl.from_arrow(table).write_parquet(path, row_group_size=group)
    elif writer == "duckdb":
        import duckdb

        duckdb.from_arrow(table).write_parquet(str(path))
    else:
        pq.write_table(table, path, row_group_size=group, write_statistics=writer == "arrow")


@pytest.mark.parametrize("writer", ["arrow", "arrow without statistics", "polars", "duckdb"])
@settings(max_examples=8)
@given(table=tables(), group=st.integers(2, 12))
def test_fast_paths_give_the_plain_answer(writer, table, group):
    with tempfile.TemporaryDirectory() as folder:
        write(table, path := Path(folder, "rows.parquet"), writer, group)
        plain = answers(path)
        assert "error" not in {status for _, status, *_ in plain}
        assert by_fast_paths(path) == plain


def test_footers_alone_answer_for_missing_values_and_ranges(tmp_path):
    pq.write_table(pa.table({"n": range(dispatch.LARGE)}), path := tmp_path / "rows.parquet")
    checks = [
        {"type": "complete", "column": "n"},
        {"type": "non_negative", "column": "n"},
        {"type": "max", "column": "n", "max": 1e6},
    ]
    with patch.object(DuckDBEngine, "rows", autospec=True, side_effect=DuckDBEngine.rows) as rows:
        assert dq_assets.check(path, checks).light == "green"
    assert ["parquet_metadata" in call.args[1].sql().lower() for call in rows.call_args_list] == [True]
