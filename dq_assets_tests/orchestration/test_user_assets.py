"""What a user's own asset may write."""

import dagster as dg
import polars as pl
import pytest

import dq_assets
from dq_assets_tests.feeds import gate
from dq_assets_tests.shop import jan

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
DAYS = dg.DailyPartitionsDefinition(start_date="2026-01-01", end_date="2026-01-10")


def guard_orders(shop, frames, **options):
    """Guards an asset that writes the last of `frames`. Returns what materialises it."""

    class Store(dg.IOManager):
        def handle_output(self, context, obj):
            pass

        def load_input(self, context):
            if isinstance(frames[-1], OSError):
                raise frames[-1]
            return frames[-1]

    @dg.asset(key_prefix="shop", partitions_def=DAYS, **options)
    def orders():
        return frames[-1]

    theirs = dg.Definitions([orders], resources={"io_manager": Store()}, jobs=[dg.define_asset_job("all", [orders])])
    defs = dq_assets.guard(theirs, {"shop/orders": {"checks": [{"type": "unique", "column": "id"}]}}, shop.root)
    job = defs.resolve_job_def("all")
    return lambda **how: job.execute_in_process(raise_on_error=False, run_config=QUIET, **how).success


@pytest.mark.parametrize(
    "frame",
    [[{"id": 1}, {"id": 1}], None, pl.DataFrame(), pl.DataFrame({"id": [1, 1], "ID": [1, 1]}), OSError("Corrupt")],
    ids=["dicts", "none", "no_columns", "same_name", "not_loaded"],
)
def test_an_asset_whose_new_rows_cannot_be_read_is_not_green(shop, frame):
    materialise = guard_orders(shop, frames := [pl.DataFrame({"id": [1, 2]})])
    assert materialise(partition_key="2026-01-02")
    frames.append(frame)
    assert not materialise(partition_key="2026-01-02")
    assert (bool(gate(shop, "shop.orders", 2)), shop.states("shop.orders"), len(shop.open_alerts())) == (
        False,
        {2: "red"},
        1,
    )


def test_a_backfill_of_an_asset_checks_rows_outside_its_range(shop):
    frame = pl.DataFrame({"id": [1, 2, 3, 3], "day": [jan(1), jan(2), jan(7), jan(7)]})
    materialise = guard_orders(shop, [frame], backfill_policy=dg.BackfillPolicy.single_run())
    assert not materialise(partition_key="2026-01-01")
    span = {"dagster/asset_partition_range_start": "2026-01-01", "dagster/asset_partition_range_end": "2026-01-02"}
    assert not materialise(tags=span)


def test_naming_a_partial_asset_day_does_not_claim_that_nothing_is_missing(shop, clock):
    clock("2026-01-02 12:00")
    guard_orders(shop, [pl.DataFrame({"id": [1]})])(partition_key="2026-01-02")
    clock("2026-01-03 12:00")
    ended = shop.dq("run", "shop.orders", "--partition", jan(2))
    assert (ended.code, "its own job" in ended.out) == (1, True)
