import resource
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from dq_assets.portal.context import Portal
from dq_assets.portal.pages import page_at
from dq_assets.sources.files import FileSource
from dq_assets_tests.shop import DAILY, LOADED, jan

ROOT = Path(__file__).parents[2]
DQ = [sys.executable, "-m", "dq_assets.cli"]


def test_a_killed_run_is_mended_by_the_next(tmp_path):
    command, log = [sys.executable, "-m", "dq_assets_tests.faults.killing", "4"], tmp_path / "log"
    with log.open("w") as file:  # A kill can orphan Dagster's `tail`, which would hold a pipe open.
        code = subprocess.run(command, cwd=ROOT, stdout=file, stderr=file).returncode
    assert (code, "every next run mended all" in log.read_text()) == (0, True), log.read_text()[-3000:]


def test_four_backfills_at_once_beside_the_portal_and_a_reader(shop):
    shop.table("raw.orders", LOADED + "checks: [{type: unique, column: id}]")
    shop.table("mart.total", DAILY, "select sum(id) as total from raw.orders")
    for day in range(1, 10):
        shop.land(day, "id", "1", "1" if day == 5 else "2")
    shop.run("raw.orders", 1)
    portal = Portal(shop.root)
    runs = [
        subprocess.Popen(
            [*DQ, "run", "--to", str(jan(9)), "--project", shop.root], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        for _ in range(4)
    ]
    while any(each.poll() is None for each in runs):
        days = dict(pl.read_delta(shop.root / ".dq/lake/raw/orders").group_by("day").len().rows())
        assert (set(days.values()), jan(5) in days) == ({2}, False)
        page_at(portal, "")
    assert [(each.returncode, each.stderr.read()) for each in runs] == [(1, b"")] * 4
    assert shop.rows("select count(*), sum(total) from mart.total") == [(8, 24)]
    assert len(shop.dq("alerts", "--json").json) == 1


def test_a_disk_that_takes_no_more_loses_nothing(shop):
    """A cap on the size of files fails a write as a full disk does."""
    shop.table("raw.orders", LOADED)
    shop.land(1, "id", "1")
    shop.dq("run", "--partition", jan(1))
    pl.DataFrame({"id": pl.int_range(1_000_000, eager=True).hash() // 4}).write_csv(shop.root / f"in/{jan(1)}.csv")
    command = [*DQ, "run", "--partition", str(jan(1)), "--project", shop.root]
    ended = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000,) * 2),
    )
    assert (ended.returncode, "File too large" in ended.stdout, "Traceback" in ended.stderr) == (2, True, False)
    assert shop.rows("select id from raw.orders") == [(1,)]
    assert not list((shop.root / ".dq/lake/_staging").rglob("*.parquet"))
    assert (shop.dq("run", "--partition", jan(1)).code, shop.rows("select count(*) from raw.orders")) == (
        0,
        [(1_000_000,)],
    )


def test_clean_removes_only_what_is_replaced_and_past_its_retention(shop):
    shop.table(
        "raw.orders",
        LOADED + "checks: [{type: unique, column: id}, {type: non_negative, column: id, severity: quarantine}]",
    )
    for day, ids in [(1, "1 2 -1"), (1, "3 3"), (1, "4 5 -2"), (2, "6 6")]:
        shop.land(day, "id", *ids.split())
        shop.run("raw.orders", day)
    assert set(shop.dq("clean", "--json").json.values()) == {0}
    shop.write("dq.yaml", "retention: {versions: 0d, staging: 0d, samples: 0d}")
    removed = {"lake_files": 1, "staging_folders": 1, "quarantine_folders": 1, "samples": 2}
    assert shop.dq("clean", "--dry-run", "--json").json == shop.dq("clean", "--json").json == removed
    assert shop.rows("select id from raw.orders union all select id from raw.orders__quarantine order by 1") == [
        (-2,),
        (4,),
        (5,),
    ]
    assert "have been removed" in shop.dq("rollback", "raw.orders", "--partition", jan(1)).err
    assert shop.dq("waive", "raw.orders", "--partition", jan(2), "--reason", "Twins").code == 0


@pytest.mark.parametrize("moment", ["rows", "has_changed"], ids=["before the rows are read", "after"])
@pytest.mark.parametrize("left", ["id,name\n3,c\n", 'id,name\n3,c\n4,"d'], ids=["at a line's end", "in a line"])
def test_a_source_that_is_cut_short_during_its_run_replaces_nothing(shop, monkeypatch, moment, left):
    shop.table("raw.orders", LOADED)
    shop.land(1, "id,name", "1,a")
    shop.run("raw.orders", 1)
    file, real = shop.land(1, "id,name", "3,c", '4,"d"'), getattr(FileSource, moment)
    with monkeypatch.context() as patch:
        patch.setattr(FileSource, moment, lambda *given: file.write_text(left) and real(*given))
        [attempt] = shop.run("raw.orders", 1)
    assert (attempt.outcome, file.name in attempt.message) == ("error", True)
    assert shop.rows("select id from raw.orders") == [(1,)]
    shop.land(1, "id,name", "3,c", '4,"d"')
    assert (shop.lights("raw.orders", 1), shop.rows("select sum(id) from raw.orders")) == (["green"], [(7,)])
