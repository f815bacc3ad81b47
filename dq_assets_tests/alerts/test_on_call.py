import hashlib
import sqlite3
from contextlib import closing
from datetime import date
from types import SimpleNamespace

import pytest

from dq_assets.alerts.outbox import close_obsolete, deliver
from dq_assets.alerts.triggers.quality import alert_on_incidents
from dq_assets_tests.alerts.raising import raise_alert, recover, route, states
from dq_assets_tests.alerts.services import ON_CALL, URLS
from dq_assets_tests.shop import LOADED

OWN_KEYS = {
    "pagerduty": "?dedup=mine&action=trigger",
    "opsgenie": "?alias=mine&action=new",
    "jira": "?alias=mine&action=new",
    "splunk": "?entity_id=mine&action=critical",
}


@pytest.fixture
def shop(shop):
    route(shop, *(URLS[name] for name in (*ON_CALL, "webhook")))
    shop.table(
        "raw.orders",
        LOADED + "checks: [{type: complete, columns: [a, b]}, {type: complete, column: c, severity: warn}]",
    )
    return shop


def play(shop, day, row):
    shop.land(day, "id,a,b,c", f"1,{row}", "2,x,x,x")
    shop.run("raw.orders", day)
    assert deliver(shop.project) == []


def counts(services):
    """How many incidents were opened and how many are open, which must be the same on every service."""
    [same] = {(len(services.texts[name]), len(services.open(name))) for name in ON_CALL}
    return same


@pytest.mark.parametrize("own_keys", [False, True])
def test_a_recovery_resolves_its_own_incident_and_pages_nobody(shop, services, own_keys):
    route(shop, *(URLS[name] + OWN_KEYS[name] * own_keys for name in ON_CALL))
    raise_alert(shop, "first")
    raise_alert(shop, "second")
    recover(shop, "first")
    assert [services.open(name) for name in ON_CALL] == [["second"]] * 4
    assert counts(services) == (2, 1)


def test_a_day_goes_from_one_red_cause_to_another(shop, services):
    play(shop, 1, ",x,x")
    play(shop, 1, "x,,x")
    assert counts(services) == (2, 1)
    assert services.open("pagerduty")[0].endswith("complete_b")
    assert services.texts["webhook"][-1].startswith("Resolved: complete_a, but raw.orders 2026-01-01 is still red")
    play(shop, 1, "x,x,x")
    assert counts(services) == (2, 0)


def test_yellow_is_resolved(shop, services):
    play(shop, 1, "x,x,")
    assert counts(services) == (1, 1)
    play(shop, 2, "x,x,x")
    assert counts(services) == (1, 0)


def test_drift_that_a_backfill_finds_leaves_no_incident_open_and_is_one_message_elsewhere(shop, services):
    past = [
        SimpleNamespace(id=day, first=date(2026, 1, day), sentence="Rows fell.", open=False, status="closed")
        for day in (1, 5)
    ]
    project = shop.project
    alert_on_incidents(project, project.table("raw.orders"), past, past)
    assert deliver(project) == []
    assert (counts(services), len(services.texts["webhook"]), states(shop)) == ((1, 0), 1, ["sent"] * 5)


def test_a_test_of_the_routes_reaches_each_and_leaves_nothing_open(shop, services):
    assert shop.dq("alerts", "test").code == 0
    assert [len(services.requests[name]) for name in (*ON_CALL, "webhook")] == [2, 2, 2, 2, 1]
    assert [services.open(name) for name in ON_CALL] == [[]] * 4


def test_a_recovery_waits_out_an_outage(shop, services):
    raise_alert(shop)
    services.errors = dict.fromkeys(ON_CALL, 503)
    recover(shop)
    services.errors.clear()
    deliver(shop.project, retry_now=True)
    assert counts(services) == (1, 0)


def test_a_route_that_was_edited_and_moved_still_resolves(shop, services):
    raise_alert(shop)
    route(shop, *(URLS[name] + "?cto=9" for name in reversed(ON_CALL)), URLS["webhook"])
    assert recover(shop) == []
    assert counts(services) == (1, 0)


def test_an_incident_on_an_account_that_is_gone_is_reported(shop, services):
    route(shop, URLS["pagerduty"], URLS["splunk"])
    raise_alert(shop)
    route(shop, URLS["pagerduty"].replace("aaaa", "bbbb"), URLS["webhook"])
    assert ["by hand" in problem for problem in recover(shop)] == [True, True]
    assert (len(services.texts["pagerduty"]), services.texts["webhook"]) == (1, [])
    assert states(shop) == ["sent", "sent", "unconfirmed", "retrying"]


@pytest.mark.parametrize(
    ("name", "query", "key"),
    [
        ("pagerduty", "", "dq-1-20260102030405000006"),
        ("pagerduty", "?dedup=mine", "mine"),
        ("pagerduty", "?action=map", hashlib.sha256(b"red").hexdigest()),
        ("splunk", "", "Apprise/routing"),
        ("opsgenie", "?alias=mine", "mine"),
    ],
)
def test_an_incident_that_was_opened_under_format_0002_is_resolved(shop, services, name, query, key):
    route(shop, URLS[name] + query)
    raise_alert(shop)
    with closing(sqlite3.connect(shop.root / ".dq/ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE outbox SET recipients = NULL, destination = NULL")
        ledger.execute("UPDATE alerts SET sightings = NULL, opened_at = '2026-01-02 03:04:05.000006'")
    [(account, _)] = services.incidents[name]
    services.incidents[name] = {(account, key): "red"}
    raise_alert(shop)
    assert (recover(shop), services.open(name), len(services.texts[name])) == ([], [], 1)


def test_a_removed_tables_alerts_close_and_no_others(shop, services):
    kept = {"raw.kept": "red", "raw.kept__drift": "crashed", "dq.yaml": "crashed", "their/asset": "check"}
    for subject, kind in {"raw.gone": "red", "raw.gone__drift": "crashed", **kept}.items():
        raise_alert(shop, subject, subject=subject, kind=kind)
    for _ in range(2):
        close_obsolete(shop.project, ["raw.kept"])
        assert deliver(shop.project) == []
    assert [services.open(name) for name in ON_CALL] == [list(kept)] * 4
    assert [text.splitlines()[1] for text in services.texts["webhook"][6:]] == [
        "raw.gone was removed from the project."
    ] * 2


def test_a_removed_tables_owner_hears_of_it_and_its_own_route_is_given_up(shop, services):
    shop.write("dq.yaml", f"alerts: {{owners: {{ops: {{urgent: '{URLS['pagerduty']}'}}}}}}")
    file = shop.root / "tables/raw/orders.yaml"
    file.write_text(file.read_text() + f"\nowner: ops\nsubscribers: [{{url: '{URLS['webhook']}'}}]")
    play(shop, 1, ",x,x")
    file.unlink()
    close_obsolete(shop.project, [])
    assert (deliver(shop.project), services.open("pagerduty")) == ([], [])
    assert states(shop) == ["sent", "sent", "sent", "given up"]


@pytest.mark.parametrize(
    ("name", "url"),
    [("opsgenie", "opsgenie://geniekey/#{}"), ("jira", "jira://jirakey/#{}"), ("splunk", "splunk://{}@splunkkey")],
)
def test_two_teams_of_one_account_are_both_paged(shop, services, name, url):
    route(shop, url.format("data"), url.format("finance"))
    raise_alert(shop)
    assert services.open(name) == ["red", "red"]
    assert (recover(shop), services.open(name)) == ([], [])
