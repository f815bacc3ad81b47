"""What every source must do. A new one joins by an entry in `feeds.SOURCES`."""

from contextlib import ExitStack
from datetime import timedelta

import pytest

from dq_assets.sources.expected import Expected
from dq_assets.sources.registry import open_source, source_type
from dq_assets.sql import trees
from dq_assets.sql.types import Schema
from dq_assets_tests import feeds
from dq_assets_tests.feeds import rows_of
from dq_assets_tests.shop import jan
from dq_assets_tests.sources.files import unreadable


@pytest.fixture(params=feeds.SOURCES)
def holding(request, shop):
    """Gives the source these rows, and opens it anew."""
    shop.table("raw.t", feeds.source(request.param) + feeds.days())
    with ExitStack() as engines:

        def opened(rows):
            engines.close()  # A DuckDB file cannot be written while it is open.
            if rows is not None:
                feeds.put(shop, request.param, rows)
            return open_source(engines.enter_context(shop.project.engine()), shop.project.table("raw.t").source)

        yield opened


def content(source, key):
    return source.digest(key) or source.signature(key)


def test_nothing_is_there_before_the_first_delivery(holding):
    source = holding(None)
    assert (source.exists(jan(1)), source.has_rows(jan(1)), source.is_gone(jan(1))) == (False, False, True)
    assert source.location(jan(1))


def test_each_partition_gets_just_its_own_rows(holding):
    source = holding(rows_of(1, 2))
    assert [source.has_rows(jan(day)) for day in (1, 2, 3)] == [True, True, False]
    rows = source.typed_rows(source.engine, jan(2), Expected(Schema({"ts": "TIMESTAMP"}))).relation
    assert sorted(source.engine.rows(rows.select(trees.column("id")))) == [(201,), (207,), (213,), (223,)]
    assert rows.schema["ts"] == "TIMESTAMP" and source.bytes(jan(2), 4) > 0
    assert not source.is_shared or source.count(jan(2)) == 4


def test_a_change_shows_in_its_own_partition_alone(holding):
    source = holding(rows_of(1, 2))
    signature, contents = source.signature(jan(2)), [content(source, jan(day)) for day in (1, 2)]
    stamp = source_type(source.spec).stamp(source.spec)
    assert not source.has_changed(jan(2))

    earlier, source = source, holding([*rows_of(1), *((id_, ts, 777) for id_, ts, _ in rows_of(2))])
    assert earlier.has_changed(jan(2))
    assert source.signature(jan(2)) != signature
    assert [content(source, jan(day)) == old for day, old in zip((1, 2), contents, strict=True)] == [True, False]
    assert (source_type(source.spec).stamp(source.spec) != stamp) == source.is_cheap_to_poll


def test_fresh_data_is_not_complete_until_it_has_been_at_rest(holding):
    source = holding(rows_of(1))
    assert not source.is_complete(jan(1), True, [], timedelta(hours=1))
    assert source.is_complete(jan(1), True, [source.signature(jan(1))], timedelta(0))


def test_what_may_not_be_read_is_an_error_and_not_absent(holding, shop):
    source = holding(rows_of(1))
    with unreadable(shop.root), pytest.raises(PermissionError):
        source.exists(jan(1))
