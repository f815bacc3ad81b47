"""Whatever is published passed its blocking checks or has a waiver, and was built from inputs of which the same was true."""

import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from dq_assets import DqError
from dq_assets.ledger.records import Run
from dq_assets.pipeline.cleaning import clean
from dq_assets.pipeline.running.rollback import roll_back
from dq_assets.pipeline.running.waiving import waive
from dq_assets_tests.shop import DAILY, LOADED, Shop, jan

DAYS, TABLES = st.sampled_from([1, 2]), st.sampled_from(["raw.orders", "mart.copy"])


class Days(RuleBasedStateMachine):
    """Each delivery has a number of its own, so a row in the lake tells which delivery it came from."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.shop = Shop(Path(self.folder.name), "retention: {versions: 0d, staging: 0d, samples: 0d}")
        self.shop.table("raw.orders", LOADED + "checks: [{type: exclusion, column: kind, values: [bad]}]")
        self.shop.table(
            "mart.copy",
            DAILY + "checks: [{type: exclusion, column: kind, values: [bad_downstream]}]",
            "select * from raw.orders",
        )
        self.project, self.number = self.shop.project, 0
        self.waived = set()

    def teardown(self):
        self.folder.cleanup()

    @initialize()
    def start(self):
        for day in (1, 2):
            self.load(day, "good", True)
            self.run("mart.copy", day)

    @rule(day=DAYS, kind=st.sampled_from(["good", "bad", "bad_downstream"]), at_once=st.booleans())
    def load(self, day, kind, at_once):
        self.number += 1
        self.shop.land(day, "number,kind", *[f"{self.number},{kind}"] * 2)
        if at_once:
            self.run("raw.orders", day)

    @rule(table=TABLES, day=DAYS)
    def run(self, table, day):
        shut = table == "mart.copy" and self.shop.states("raw.orders").get(day) == "red"
        assert (self.shop.run(table, day)[0].outcome == "blocked") == shut

    @rule(table=TABLES, day=DAYS)
    def waive(self, table, day):
        with self.project.engine() as engine, suppress(DqError):
            staging = self.project.attempts.partitions(table)[jan(day)].latest.staging
            reviewed = (
                self.shop.rows(f"select distinct number from read_parquet('{staging}/*.parquet')") if staging else []
            )
            waive(self.project, engine, self.project.table(table), jan(day), "Reviewed", Run())
            self.waived |= {(table, number) for (number,) in reviewed}

    @rule(table=TABLES, day=DAYS)
    def roll_back(self, table, day):
        with self.project.engine() as engine, suppress(DqError):
            roll_back(self.project, engine, self.project.table(table), jan(day), Run())

    @rule()
    def clean(self):
        clean(self.project)

    @invariant()
    def the_promise_holds(self):
        for table, refused in (("raw.orders", "bad"), ("mart.copy", "bad_downstream")):
            days = self.shop.rows(f"select number, kind, count(*) from {table} group by day, 1, 2")
            assert [count for *_, count in days] == [2, 2]
            for number, kind, _ in days:
                assert kind != refused or (table, number) in self.waived
                assert kind != "bad" or ("raw.orders", number) in self.waived


TestDays = Days.TestCase
TestDays.settings = settings(max_examples=5, stateful_step_count=20)
