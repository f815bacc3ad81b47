"""A lake whose Delta log has forgotten things, or that someone else has written to."""

import os
import time

import deltalake

import dq_assets
from dq_assets_tests.shop import LOADED, jan


def twice_published(shop):
    shop.table("raw.orders", LOADED)
    for ids in ("1 2", "3 4"):
        shop.land(1, "id", *ids.split())
        shop.run("raw.orders", 1)
    return shop.root / ".dq/lake/raw/orders"


def forget_history(folder):
    """As Delta does by itself after 7 and 30 days."""
    delta = deltalake.DeltaTable(folder)
    gone = "interval 0 seconds"
    delta.alter.set_table_properties({"delta.deletedFileRetentionDuration": gone, "delta.logRetentionDuration": gone})
    for file in folder.rglob("*.*"):
        os.utime(file, (time.time() - 40 * 86400,) * 2)
    delta.create_checkpoint()
    delta.cleanup_metadata()
    assert not (folder / "_delta_log" / f"{0:020}.json").exists()


def test_an_old_day_that_was_just_replaced_can_be_rolled_back(shop):
    forget_history(folder := twice_published(shop))
    version = dq_assets.gate("raw.orders", jan(1), project=shop.root).version
    assert len(deltalake.DeltaTable(folder, version).file_uris()) == 1
    assert shop.dq("clean", "--json").json["lake_files"] == 0
    assert shop.dq("rollback", "raw.orders", "--partition", jan(1)).code == 0
    assert shop.rows("select id from raw.orders order by 1") == [(1,), (2,)]


def test_a_day_that_was_written_to_from_outside_is_shut_until_it_is_run_again(shop):
    deltalake.DeltaTable(twice_published(shop)).delete("id = 3")
    assert "from outside" in dq_assets.gate("raw.orders", jan(1), project=shop.root).reason
    shop.dq("run", "--to", jan(1))
    assert dq_assets.gate("raw.orders", jan(1), project=shop.root)
