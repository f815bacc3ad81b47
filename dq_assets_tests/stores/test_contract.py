"""What every store must do. A new one joins by an entry in `STORES`."""

from dataclasses import replace

import pytest

from dq_assets.config.timing import Retention
from dq_assets.errors import DqError
from dq_assets.ledger.records import Run
from dq_assets.partitions import ALL_KEYS
from dq_assets.runs.record import record
from dq_assets.runs.recover import recovered
from dq_assets.sources.registry import open_source
from dq_assets.sql import trees
from dq_assets.sql.types import Schema
from dq_assets_tests.shop import DAILY, jan

STORES = {"delta": 'load: {path: "in/{date}.csv"}\n', "external": 'external: {path: "in/{date}.csv"}\n'}


class Driver:
    """Takes a store through its steps, with no audit between them."""

    def __init__(self, shop, engine):
        self.shop, self.engine, self.project = shop, engine, shop.project
        self.table, self.ledger = self.project.table("raw.t"), self.project.attempts
        self.store = self.table.store

    def stage(self, day, *numbers):
        self.shop.land(day, "n", *map(str, numbers))
        source, attempt = open_source(self.engine, self.table.source), self.table.new_attempt(jan(day), Run())
        staged = self.store.stage_source(self.engine, source, attempt, self.store.expected(Schema(), frozenset()))
        volumes = {"rows": staged.rows, "files": staged.file_count, "staging": staged.location}
        return replace(attempt, light="green", schema=dict(staged.relation.schema), **volumes), staged.files

    def publish(self, *passed):
        with recovered(self.project, self.table) as current:
            self.ledger.start([attempt for attempt, _ in passed])
            published = self.store.publish(self.engine, self.ledger, current.snapshot, passed)
            record(self.project, self.table, published)
        return published

    @property
    def partitions(self):
        return self.store.verify(self.ledger, ALL_KEYS).partitions

    def read(self, keys=None):
        return self.numbers(
            self.store.reader(self.engine, self.ledger, self.store.snapshot(), self.partitions).rows(keys)
        )

    def numbers(self, rows):
        return sorted(number for (number,) in self.engine.rows(rows.select(trees.column("n"))))


@pytest.fixture(params=STORES)
def driver(request, shop):
    shop.table("raw.t", STORES[request.param] + DAILY)
    with shop.project.engine() as engine:
        yield Driver(shop, engine)


def test_staged_rows_cannot_be_read_until_they_are_published(driver):
    first = driver.stage(1, 1, 2)
    with pytest.raises(DqError, match=r"dq run raw\.t"):
        driver.read()
    [version] = driver.publish(first)
    driver.stage(2, 3)
    assert (version.outcome, version.rows, driver.read()) == ("published", 2, [1, 2])
    assert driver.store.current_version(driver.partitions[jan(1)]).id == version.id
    assert driver.store.published_schema(driver.ledger, driver.store.snapshot(), jan(2))["n"] == "BIGINT"


def test_publishing_replaces_its_own_partitions_and_no_other(driver):
    driver.publish(driver.stage(1, 1), driver.stage(2, 2))
    stamp = driver.store.stamp()
    driver.publish(driver.stage(2, 20, 21))
    assert (driver.read([jan(1)]), driver.read([jan(2)]), driver.read()) == ([1], [20, 21], [1, 20, 21])
    assert driver.store.stamp() != stamp
    assert not any(partition.altered for partition in driver.partitions.values())


def test_withheld_rows_can_be_published_by_a_later_attempt(driver):
    withheld, _ = driver.stage(1, 1, 2)
    assert driver.store.has_staged(withheld)
    later = replace(withheld, id=driver.table.new_attempt(jan(1), Run()).id)
    driver.publish(driver.store.restage(driver.engine, withheld, later))
    driver.store.discard(withheld.id)
    assert driver.read() == [1, 2]
    assert driver.store.withheld_rows(withheld) is None


def test_an_earlier_version_is_restored_or_refused_by_name(driver):
    [earlier] = driver.publish(driver.stage(1, 1))
    driver.publish(driver.stage(1, 5, 6))
    if not driver.store.keeps_rows:
        with pytest.raises(DqError, match=r"raw\.t is external, so it has none"):
            driver.store.require_rows("it has none")
        return
    snapshot = driver.store.snapshot()
    assert driver.numbers(driver.store.earlier_rows(driver.ledger, snapshot, earlier)) == [1]
    assert driver.numbers(driver.store.current_rows(driver.engine, snapshot, driver.partitions[jan(1)]).rows) == [5, 6]


def test_cleaning_removes_only_what_was_replaced(driver):
    driver.publish(driver.stage(1, 1))
    driver.publish(driver.stage(1, 5, 6))
    no_retention = Retention(versions="0s", staging="0s")
    planned = driver.store.clean(driver.ledger, no_retention, dry_run=True)
    assert driver.store.clean(driver.ledger, no_retention, dry_run=False) == planned
    assert sum(planned.values()) == (1 if driver.store.keeps_rows else 0)
    assert driver.read() == [5, 6]
