"""Edits after which no run would close an alert."""

import pytest

from dq_assets.alerts.outbox import deliver
from dq_assets.operations.config_changes import apply_config_changes
from dq_assets_tests.alerts.raising import raise_alert, route
from dq_assets_tests.alerts.services import URLS
from dq_assets_tests.shop import LOADED


def open_after(shop, services, yaml):
    shop.table("raw.orders", yaml)
    apply_config_changes(shop.project)
    deliver(shop.project)
    return services.open("pagerduty")


@pytest.mark.parametrize(
    ("subject", "kind", "cause", "before", "after"),
    [
        ("raw.orders", "red", "size", LOADED, LOADED.replace("01-01", "01-02")),
        ("raw.orders", "yellow", "size", LOADED, "load: {path: all.csv}"),
        ("raw.orders", "late", "late", LOADED + "freshness: {due: '06:00'}", LOADED),
        ("raw.orders", "drift", "1", LOADED + "drift: {}", LOADED),
        ("raw.orders__drift", "crashed", "crashed", LOADED + "drift: {}", LOADED),
        (
            "raw.orders",
            "red",
            "a lost source",
            LOADED.replace("load", "external"),
            LOADED.replace("load: {", "external: {rolling: true, "),
        ),
    ],
)
def test_an_alert_closes_with_what_it_was_about(shop, services, subject, kind, cause, before, after):
    route(shop, URLS["pagerduty"])
    raise_alert(shop, cause, subject=subject, kind=kind)
    assert open_after(shop, services, before) == [cause]
    assert open_after(shop, services, after + "typo: 1")[0] == cause
    assert open_after(shop, services, after) == []


def test_an_outside_change_to_a_day_that_is_not_the_tables_stays_open(shop, services):
    route(shop, URLS["pagerduty"])
    raise_alert(shop, "an outside change")
    assert open_after(shop, services, LOADED.replace("01-01", "01-02")) == ["an outside change"]
