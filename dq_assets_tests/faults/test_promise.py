"""Random histories against a model: green means checked, and what should work does.

The oracle reads the lake with a plain Delta reader. Each delivery has a number of its own, so a row tells where it came from.
"""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from deltalake import DeltaTable
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import dq_assets
from dq_assets import DqError
from dq_assets.ledger.records import Run
from dq_assets.operations.clean import clean
from dq_assets.operations.rollback import audit_in_place, roll_back
from dq_assets.operations.waive import waive
from dq_assets_tests.shop import DAILY, LOADED, Shop, jan

DAYS, KINDS = st.sampled_from([1, 2]), st.sampled_from(["good", "bad", "doubtful", "doubtful"])
SETTINGS = "retention: {versions: 0d, staging: 0d, samples: 0d}"


@dataclass
class Rows:
    number: int
    kind: str
    strict: bool  # Whether `doubtful` was refused when they were judged.
    waived: bool = False
    rejected: bool = False
    earlier: Rows | None = None  # What a rollback returns to.
    cleaned: bool = False  # Replaced, and then removed from the lake.


@dataclass
class Day:
    """The model of one day of raw.orders."""

    source: tuple[int, str] | None = None
    published: Rows | None = None
    red: Rows | None = None
    altered: tuple[int, str] | None = None
    waivers: set[tuple[int, bool]] = field(default_factory=set)

    @property
    def is_open(self):
        return not (self.red or self.altered)


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.numbers = tempfile.TemporaryDirectory(), count(1)
        self.shop = Shop(Path(self.folder.name, "0"), SETTINGS)
        self.shop.write("dq.dev.yaml", "lake: dev")
        self.shop.table("mart.all", "", "select count(*) as n from raw.orders")
        self.days, self.strict, self.built_from, self.versions = {1: Day(), 2: Day()}, True, {}, []
        self.edit_check()
        self.edit_sql()

    def teardown(self):
        self.folder.cleanup()

    def lake(self, table="raw/orders"):
        return DeltaTable(self.shop.root / ".dq/lake" / table)

    def fails(self, kind):
        return kind == "bad" or (kind == "doubtful" and self.strict)

    def do(self, action, day, works, *more):
        project = self.shop.project
        with project.engine() as engine:
            if works:
                return action(project, engine, project.table("raw.orders"), jan(day), *more, Run())
            with pytest.raises(DqError):
                action(project, engine, project.table("raw.orders"), jan(day), *more, Run())
        return None

    def publish(self, day, rows, earlier):
        rows.earlier = earlier
        self.versions.append(rows)
        day.published, day.red, day.altered = rows, None, None

    def judge(self, day, number, kind, waived):
        rows, old = Rows(number, kind, self.strict, waived and self.fails(kind)), day.published
        if not self.fails(kind) or waived:
            return self.publish(day, rows, old)
        day.red = rows
        if old.strict != self.strict and (day.altered or (self.fails(old.kind) and not old.waived)):
            old.rejected = True
        return None

    @initialize()
    def start(self):
        for number in (1, 2):
            self.deliver(number, "good", False)
            self.shop.run("raw.orders", number)
            self.publish(self.days[number], Rows(*self.days[number].source, False), None)
            self.build(number)
        self.shop.run("mart.all")

    @rule(number=DAYS, kind=KINDS, at_once=st.booleans())
    def deliver(self, number, kind, at_once):
        self.days[number].source = next(self.numbers), kind
        self.shop.land(number, "number,kind", *["{},{}".format(*self.days[number].source)] * 2)
        if at_once:
            self.load(number)

    @rule(number=DAYS)
    def archive(self, number):
        (self.shop.root / f"in/{jan(number)}.csv").unlink(missing_ok=True)
        self.days[number].source = None

    @rule(number=DAYS)
    def load(self, number):
        day = self.days[number]
        self.shop.run("raw.orders", number)
        if day.source:
            self.judge(day, *day.source, (day.source[0], self.strict) in day.waivers)
        elif day.altered or (day.red or day.published).strict != self.strict:
            self.judge_in_place(day)

    def judge_in_place(self, day):
        rows = day.altered or (day.published.number, day.published.kind)
        self.judge(day, *rows, day.published.waived and not day.altered)

    @rule(number=DAYS)
    def audit(self, number):
        self.do(audit_in_place, number, True)
        self.judge_in_place(self.days[number])

    @rule(number=DAYS)
    def build(self, number):
        day = self.days[number]
        assert self.shop.run("mart.copy", number)[0].outcome == ("published" if day.is_open else "blocked")
        self.built_from[number] = day.published if day.is_open else None

    @rule()
    def total(self):
        whole = all(day.is_open for day in self.days.values())
        assert self.shop.run("mart.all")[0].outcome == ("published" if whole else "blocked")

    @rule(number=DAYS)
    def waive(self, number):
        day = self.days[number]
        if self.do(waive, number, day.red and day.red.strict == self.strict, "Reviewed"):
            day.waivers.add((day.red.number, self.strict))
            self.publish(day, Rows(day.red.number, day.red.kind, self.strict, True), day.published)

    @rule(number=DAYS)
    def roll_back(self, number):
        day = self.days[number]
        to = day.published.earlier if day.is_open else day.published
        works = to and not to.cleaned and (to.waived or not self.fails(to.kind))
        if self.do(roll_back, number, works):
            self.publish(day, Rows(to.number, to.kind, self.strict, to.waived and self.fails(to.kind)), to.earlier)

    @rule(number=DAYS, kind=KINDS)
    def write_from_outside(self, number, kind):
        self.days[number].altered = new = next(self.numbers), kind
        self.lake().update(new_values={"number": new[0], "kind": kind}, predicate=f"day = '{jan(number)}'")

    @rule()
    def compact(self):
        self.lake().optimize.z_order(["number"])

    @rule()
    def edit_check(self):
        self.strict = not self.strict
        refused = "[bad, doubtful]" if self.strict else "[bad]"
        self.shop.table("raw.orders", LOADED + f"checks: [{{type: exclusion, column: kind, values: {refused}}}]")

    @rule()
    def edit_sql(self):
        self.shop.table("mart.copy", DAILY, f"select * from raw.orders where number <> -{next(self.numbers)}")

    @rule()
    def copy_the_project(self):
        copy = shutil.copytree(
            self.shop.root, self.shop.root.with_name(str(next(self.numbers))), copy_function=shutil.copy
        )
        self.shop = Shop(copy, SETTINGS)

    @rule(command=st.sampled_from([["run"], ["query", "select * from raw.orders"], ["clean"]]))
    def use_another_lake(self, command):
        with patch.dict(os.environ, DQ_ENV="dev"):
            assert "The ledger belongs to" in self.shop.dq(*command).err

    @precondition(lambda self: not any(day.altered for day in self.days.values()))
    @rule()
    def clean(self):
        clean(self.shop.project)
        for rows in self.versions:
            rows.cleaned = not any(rows is day.published for day in self.days.values())

    @invariant()
    def green_means_checked(self):
        def numbers(table):
            rows = self.lake(table).to_pyarrow_table().to_pylist()
            return {number: [row["number"] for row in rows if row["day"] == jan(number)] for number in self.days}

        orders, copies, states = numbers("raw/orders"), numbers("mart/copy"), self.shop.states("raw.orders")
        for number, day in self.days.items():
            assert orders[number] == [day.altered[0] if day.altered else day.published.number] * 2
            assert states[number] == ("red" if not day.is_open else "yellow" if day.published.waived else "green")
            assert bool(dq_assets.gate("raw.orders", jan(number), project=self.shop.root)) == day.is_open
            source = self.built_from[number]
            trusted = bool(source and not source.rejected)
            assert bool(dq_assets.gate("mart.copy", jan(number), project=self.shop.root)) == trusted
            assert not trusted or copies[number] == [source.number] * 2
        assert self.shop.view()["raw.orders"] == states
        assert self.lake("mart/all").to_pyarrow_table().to_pylist() == [{"n": 4}]


TestHistories = Histories.TestCase
TestHistories.settings = settings(max_examples=int(os.environ.get("DQ_HISTORIES", 6)), stateful_step_count=30)
