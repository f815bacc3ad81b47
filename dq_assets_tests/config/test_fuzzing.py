"""Whatever a table's file holds, loading it works or ends in a message."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from dq_assets import DqError
from dq_assets.checks.check import TYPES
from dq_assets.validate import validate
from dq_assets_tests.shop import Shop

GOOD = {
    "load": {"path": "in/{date}.csv", "delimiter": ";", "null_values": ["NA"]},
    "partition": {"column": "day", "start": "2026-01-01", "days": "mon-fri", "holidays": "DK", "timezone": "UTC"},
    "columns": {"id": "bigint", "city": {"type": "text", "sensitive": True}},
    "freshness": {"due": "06:00", "ready_file": "_SUCCESS"},
    "schedule": "0 5 * * *",
    "timeout": "30m",
    "dialect": "duckdb",
    "inputs": {"raw.other": {"lookback": 0, "block_on": []}},
    "checks": [
        {"type": "between", "column": "id", "min": 1, "max": 5, "where": "id > 0"},
        {"type": "pattern", "column": "city", "regex": "a"},
    ],
    "drift": {
        "dimensions": ["id"],
        "sensitivity": "low",
        "prophet": {"changepoint_prior_scale": 0.1},
        "monitors": [{"name": "m", "sql": "avg(id)"}],
    },
    "waivers": [{"checks": ["between_id"], "dates": ["2026-01-02"], "reason": "r"}],
    "subscribers": [{"url": "json://127.0.0.1:1/", "lights": ["red"]}],
}
WORDS = [
    "",
    " ",
    "-1",
    "1e999",
    "NaN",
    "../..",
    "{{",
    "{% x",
    "${",
    "(",
    "'",
    "\0",
    "é",
    "9999-99-99",
    "0001-01-01",
    "a:b",
    "[",
    "select",
    *TYPES,
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "a", ""]), inner, max_size=2),
    max_leaves=3,
)


def places(value, path=()):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(each, (*path, key))


@settings(max_examples=500)
@given(st.sampled_from(list(places(GOOD))), VALUES)
def test_any_value_in_any_place(place, value):
    holder = spoilt = json.loads(json.dumps(GOOD))
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    with tempfile.TemporaryDirectory() as folder, suppress(DqError):
        shop = Shop(Path(folder))
        shop.table("raw.other", "", "select 1 as n")
        shop.table("raw.orders", json.dumps(spoilt, ensure_ascii=False))
        validate(shop.project)


def test_the_unspoilt_file_is_valid(shop):
    shop.table("raw.other", "", "select 1 as n")
    shop.table("raw.orders", json.dumps(GOOD))
    assert shop.dq("validate").code == 0
