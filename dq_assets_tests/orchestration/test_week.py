"""A week with the real daemon. Only the product's clock is moved."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from dq_assets.orchestration.instance import dagster_home
from dq_assets_tests.shop import DAILY, jan, wait_until

MOVED_CLOCK = """
    import datetime, pathlib, types
    from dq_assets import clock

    def now(zone):
        return datetime.datetime.now(zone) + datetime.timedelta(seconds=float(pathlib.Path({!r}).read_text()))

    clock.datetime = types.SimpleNamespace(now=now)
"""


class Week:
    def __init__(self, shop, clock):
        self.shop, self.clock, self.daemon = shop, clock, None
        shop.write("site/sitecustomize.py", MOVED_CLOCK.format(str(shop.root / "offset")))

    def at(self, moment):
        self.clock(moment)
        offset = datetime.fromisoformat(moment).replace(tzinfo=UTC) - datetime.now(UTC)
        self.shop.write("offset.new", str(offset.total_seconds())).replace(self.shop.root / "offset")

    def start(self):
        root = self.shop.root
        environment = {"DAGSTER_HOME": dagster_home(self.shop.project), "DQ_PROJECT": root, "PYTHONPATH": root / "site"}
        with (root / "daemon.log").open("ab") as log:
            command = [sys.executable, "-m", "dagster._daemon", "run", "-m", "dq_assets.definitions"]
            self.daemon = subprocess.Popen(
                command, env={**os.environ, **environment}, stdout=log, stderr=log, start_new_session=True
            )

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.daemon.pid, signal.SIGKILL)
        self.daemon.wait()

    def land(self, day, *ids, part="a", ready=True):
        self.shop.write(f"in/{jan(day)}/{part}.csv", "id\n" + "".join(f"{id_}\n" for id_ in ids))
        if ready:
            self.shop.write(f"in/{jan(day)}/_SUCCESS", "")

    def wait_for(self, day, state, table="mart.total"):
        wait_until(lambda: self.shop.states(table).get(day) == state, f"{table} to be {state} on day {day}")


@pytest.fixture
def week(shop, clock):
    week = Week(shop, clock)
    yield week
    if week.daemon:
        week.kill()


def test_a_week_unattended(week, shop, hooks):
    shop.write("dq.yaml", hooks.settings + "sensors: {interval: 1s}")
    checks = "checks: [{type: size, threshold: 2}, {type: unique, column: id}]"
    shop.table(
        "raw.orders",
        DAILY + f"load: {{path: 'in/{{date}}'}}\nfreshness: {{due: '06:00', ready_file: _SUCCESS}}\n{checks}",
    )
    shop.table("mart.total", DAILY, "select sum(id) as total from raw.orders")

    week.at("2026-01-02 05:00")  # On time.
    week.land(1, 1, 2)
    week.start()
    week.wait_for(1, "green")

    week.at("2026-01-03 06:30")  # Late, and half-written when it comes.
    wait_until(hooks.titles, "the alert of a late day")
    week.land(2, 1, 2, ready=False)
    time.sleep(7)  # Longer than from one tick to the next.
    assert shop.states("raw.orders")[2] == "late"
    week.land(2, 3, part="b")
    week.wait_for(2, "green", "raw.orders")

    week.at("2026-01-04 05:00")  # Bad, and then corrected.
    week.land(3, 5, 5)
    week.wait_for(3, "blocked")
    week.land(3, 5, 6)
    week.wait_for(3, "green")

    week.at("2026-01-05 05:00")  # A holiday.
    week.land(4, 9)
    week.wait_for(4, "blocked")
    wait_until(lambda: len(hooks.titles()) == 5, "the alert of the holiday")
    week.kill()
    assert shop.dq("waive", "raw.orders", "--partition", jan(4), "--reason", "A holiday").code == 0

    week.at("2026-01-08 07:00")  # Three days came while the daemon was dead.
    for day in (5, 6, 7):
        week.land(day, day, 10)
    week.start()
    week.wait_for(7, "green")

    assert shop.rows("select total from mart.total order by day") == [(3,), (6,), (11,), (9,), (15,), (16,), (17,)]
    loads = sqlite3.connect(shop.root / ".dq/ledger.db").execute(
        "select table_name, substr(partition_key, 10), status from loads"
    )
    published = [(table, str(day), "OK") for table in ("raw.orders", "mart.total") for day in range(1, 8)]
    assert sorted(loads) == sorted([*published, ("raw.orders", "3", "FAILURE"), ("raw.orders", "4", "FAILURE")])
    assert (
        hooks.titles()
        == hooks.titles("urgent")
        == [
            "raw.orders is late on 2026-01-02",
            "Resolved: raw.orders is late on 2026-01-02",
            "raw.orders is red and was withheld on 2026-01-03: unique_id",
            "Resolved: raw.orders is back on 2026-01-03",
            "raw.orders is red and was withheld on 2026-01-04: size",
            "Resolved: raw.orders is back on 2026-01-04",
        ]
    )
