import pytest

from dq_assets.alerts.dedup import Deduplicator
from dq_assets.alerts.messages import Notification
from dq_assets.alerts.triggers.operational import alert_on_check
from dq_assets_tests.shop import LOADED

COLUMNS = "abcdefghijklm"


def table(shop, severity="block"):
    shop.table("raw.orders", LOADED + f"checks: [{{type: complete, columns: {list(COLUMNS)}, severity: {severity}}}]")


def land(shop, day, empty):
    row = ["" if column in empty else "x" for column in COLUMNS]
    shop.land(day, ",".join(["id", *COLUMNS]), ",".join(["1", *row]), ",".join("2" + "x" * len(COLUMNS)))


def play(shop, day, empty):
    land(shop, day, empty)
    shop.run("raw.orders", day)


def reported(shop, only_open=False):
    alerts = shop.project.alerts.alerts(only_open=only_open)
    return [alert.title.split(": ")[-1].replace("complete_", "") for alert in reversed(alerts)]


@pytest.mark.parametrize("severity", ["block", "warn"])
@pytest.mark.parametrize("batches", [[[1, 2, 3, 4, 5]], [[1], [2], [3], [4], [5]], [[1], [2, 3, 4, 5]]])
def test_each_check_is_reported_once_however_the_days_are_run(shop, severity, batches):
    table(shop, severity)
    for day, empty in enumerate(["a", "ab", "b", "bc", "bc"], 1):
        land(shop, day, empty)
    for days in batches:
        shop.run("raw.orders", *days)
    assert reported(shop) == ["a", "b", "c"]


def test_two_checks_of_one_day_are_resolved_one_by_one(shop):
    table(shop)
    for empty, still_open in [("a", ["a"]), ("ab", ["a", "b"]), ("a", ["a"]), ("", [])]:
        play(shop, 1, empty)
        assert reported(shop, only_open=True) == still_open


def test_a_check_that_comes_back_is_news_though_another_kept_its_alert_open(shop, clock):
    table(shop)
    for day, empty in enumerate(["ab", "a", "a", "ab"], 1):
        clock(f"2026-01-0{day + 1} 05:00")
        play(shop, day, empty)
    assert reported(shop) == ["a, b", "b"]


def test_every_check_is_named_after_the_link_and_the_command(shop):
    table(shop)
    play(shop, 1, COLUMNS)
    [alert] = shop.project.alerts.alerts()
    assert [line[:5] for line in alert.body.splitlines()[:2]] == ["Look:", "Next:"]
    assert [column for column in COLUMNS if f"complete_{column}" not in alert.body] == []


def test_a_failed_check_leaves_a_red_alert_of_another_sort_open(shop):
    table(shop)
    Deduplicator(shop.project, "raw.orders").report(
        "red", ["altered"], ["2026-01-01"], lambda: Notification("altered", "", [])
    )
    play(shop, 1, "a")
    assert reported(shop, only_open=True) == ["altered", "a"]


def test_each_check_of_another_asset_has_its_own_alert(shop):
    for check, failure in [("a", ("check", "No.")), ("b", ("check", "No.")), ("a", ("check", "No.")), ("a", None)]:
        alert_on_check(shop.project, ["theirs"], check, None, failure)
    assert reported(shop) == ["theirs failed its check a", "theirs failed its check b"]
    assert reported(shop, only_open=True) == ["theirs failed its check b"]
