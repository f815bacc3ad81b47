"""Records come back as they went in, and their stored form stays as earlier releases wrote it."""

import json
import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

from dq_assets.ledger.records import Attempt, Blocker, BreachInterval, DriftDay, Fingerprint, Incident, Run, Waiver
from dq_assets.partitions import PartitionRef
from dq_assets.results import Result
from dq_assets_tests.shop import jan

ATTEMPT = Attempt(
    "raw.t",
    None,
    Run("run", "job", "step", "ann", "job-id", "backfill"),
    "lease",
    started=datetime(2026, 1, 2, 3, tzinfo=timezone(timedelta(hours=2))),
    findings=("size", "known"),
    schema={"b": "TEXT", "a": "INT"},
    inputs={PartitionRef("raw.u", jan(1)): "one", PartitionRef("raw.v", None): "two"},
    blockers=(Blocker("raw.u", jan(1), "is red", True),),
    styles=(("a", ","),),
    left_out=("a footer",),
    fingerprint=Fingerprint("rows", "checks"),
    results=(
        Result("size", "size", "block", "fail", True, "Few.", 1.5, columns=("a",), samples=({"b": "x", "a": 1},)),
    ),
)


def stored(shop, query):
    return shop.ledger().execute(query).fetchone()


def test_an_attempt(shop):
    attempts = shop.project.attempts
    attempts.start([ATTEMPT])
    attempts.save([ATTEMPT])
    assert attempts.with_results(attempts.history("raw.t", None)) == [ATTEMPT]
    assert stored(
        shop, "select partition_key, started_at, run_id, job_name, step_name, run_by, batch_id from attempts"
    ) == (
        *("", "2026-01-02 01:00:00.000000"),
        *("run", "job", "step", "ann", "backfill"),
    )
    assert stored(shop, "select column_types, inputs, blockers, accepted_inputs, failed_checks from attempts") == (
        '[["b", "TEXT"], ["a", "INT"]]',
        '{"raw.u 2026-01-01": "one", "raw.v": "two"}',
        '[["raw.u", "2026-01-01", "is red", true]]',
        "null",
        "size, known",
    )
    assert stored(shop, "select value_json, samples from results") == ("1.5", '[[["b", "x"], ["a", 1]]]')


def test_fields_are_amended_by_their_names(shop):
    attempts = shop.project.attempts
    attempts.start([ATTEMPT])
    changes = {"signature": "new", "styles": None, "ended": datetime(2026, 1, 3, tzinfo=UTC)}
    attempts.amend({ATTEMPT.id: changes})
    assert attempts.get([ATTEMPT.id]) == [replace(ATTEMPT, **changes, results=())]


def test_text_loses_its_nul(shop):
    attempts = shop.project.attempts
    attempts.start([ATTEMPT])
    attempts.waive(waiver := Waiver("raw.t", None, ATTEMPT.id, ("size",), "a\0b", "ann"))
    assert attempts.waivers("raw.t") == [replace(waiver, reason="a\ufffdb")]


def test_an_incident_and_its_day(shop):
    series = ("a", "mean", "{}", None)
    interval = BreachInterval(series, jan(1), jan(2), math.inf, 1.0, [[1.0, -math.inf, 2.0]], jan(3))
    incident = Incident(0, jan(1), series, "It rose.", [interval])
    day = DriftDay(jan(1), "id", "values", "limits", 4, 3, 2, 1, ("A note.",))
    drift = shop.project.drift
    drift.save("raw.t", [incident], [day])
    assert (drift.incidents("raw.t"), drift.days("raw.t")) == ([incident], {jan(1): day})
    [as_json] = json.loads(stored(shop, "select spells from incidents")[0])
    assert list(as_json) == ["series", "first", "last", "value", "expected", "held", "ended", "lasting"]
    assert as_json["held"] == [[1.0, "-inf", 2.0]]
