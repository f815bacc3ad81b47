"""Kills `dq run` at each of its steps and at random moments: `python -m dq_assets_tests.faults.killing [KILLS] [SEED]`.

Each run is a fork of this process, which has imported everything, so that the kills fall in the work and not in the imports.
"""

import os
import pkgutil
import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import dagster as dg
import deltalake
import pyarrow.parquet as pq

from dq_assets.orchestration import runner  # noqa: F401
from dq_assets.orchestration.instance import open_instance
from dq_assets_tests.shop import LOADED, Shop

THREE = LOADED.replace("01-09", "01-03")
STEPS = [
    "dq_assets.ledger.attempts:Attempts.start",
    "dq_assets.stores.delta.store:DeltaStore.stage_source",
    "dq_assets.ledger.attempts:Attempts.save",
    "dq_assets.storage:link",
    "dq_assets.stores.delta.lake:Lake.publish",
    "dq_assets.stores.delta.lake:Lake.discard",
    "dq_assets.ledger.alerts:AlertLedger.save",
    "dq_assets.runs.batch:record",
    "dq_assets.orchestration.check_events:evaluation",
    "dq_assets.ledger.attempts:Attempts.mark_reported",
]


def forked(work, kill_after=None):
    """Returns whether it was killed."""
    if not (child := os.fork()):
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL), "See the error above."
    return code != 0


def die_after(step):
    module, _, name = step.partition(":")
    holder, _, name = name.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{holder}")
    real = getattr(owner, name)
    setattr(owner, name, lambda *given, **more: (real(*given, **more), os.kill(os.getpid(), signal.SIGKILL)))


def days_in(shop, table, column):
    """As an outside reader sees them."""
    found = {}
    for file in deltalake.DeltaTable(shop.root / ".dq/lake" / table).file_uris():
        for row in pq.ParquetFile(file).read().to_pylist():
            found.setdefault(row["day"].day, []).append(row[column])
    return found


def round_(shop, version, step=None, moment=None):
    """Every day gets a new version, and in every other round day 2 is red."""
    red = version % 2 == 1
    for day in (1, 2, 3):
        shop.land(day, "id,version", f"1,{version}", f"{1 if red and day == 2 else 2},{version}")

    def run():
        if step:
            die_after(step)
        shop.dq("run")

    def check():
        for day, versions in days_in(shop, "raw/orders", "version").items() if version else ():
            assert versions in ([each, each] for each in range(version - 2, version + 1)), (day, versions)
            assert not (day == 2 and versions[0] % 2), "a red version was published"
        assert (ended := shop.dq("run")).code == red, ended
        wanted = {1: version, 2: version - red, 3: version}
        assert days_in(shop, "raw/orders", "version") == {day: [each, each] for day, each in wanted.items()}
        assert days_in(shop, "mart/total", "total") == {day: [2 * each] for day, each in wanted.items()}
        assert shop.states("raw.orders") == {1: "green", 2: "red" if red else "green", 3: "green"}
        project = shop.project
        assert [each.closed_at is None for each in project.alerts.alerts()] == [True] * red + [False] * (version // 2)
        assert project.attempts.unreported() == []
        with open_instance(project) as instance:
            for table in ("raw.orders", "mart.total"):
                for day, attempt in project.attempts.published_ids(table).items():
                    asked = dg.AssetRecordsFilter(dg.AssetKey(table.split(".")), asset_partitions=[str(day)])
                    [told] = instance.fetch_materializations(asked, limit=1).records
                    assert told.asset_materialization.metadata["attempt"].value == attempt, (table, day)

    began = time.perf_counter()
    killed, seconds = forked(run, moment), time.perf_counter() - began
    forked(check)
    return killed, seconds


def main(kills, seed):
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder))
        shop.table("raw.orders", THREE + "checks: [{type: unique, column: id}]")
        shop.table("mart.total", THREE.partition("\n")[2], "select sum(version) as total from raw.orders")
        round_(shop, 0)
        _, seconds = round_(shop, 1)
        assert all(round_(shop, version, step)[0] for version, step in enumerate(STEPS, 2))
        version, done = len(STEPS) + 2, 0
        while done < kills:
            done += round_(shop, version, moment=chance.uniform(0, seconds))[0]
            version += 1
    print(f"Killed after each of {len(STEPS)} steps and at {kills} random moments; every next run mended all.")


if __name__ == "__main__":
    main(*map(int, [*sys.argv[1:], *("200", "0")[len(sys.argv) - 1 :]]))
