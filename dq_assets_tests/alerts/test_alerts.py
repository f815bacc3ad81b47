import sqlite3

import pytest
from apprise.plugins import pagerduty

from dq_assets.alerts.outbox import deliver
from dq_assets_tests.shop import DAILY, LOADED

CHECKS = "checks: [{type: unique, column: id}, {type: complete, column: city, severity: warn}]\n"
GOOD, RED, YELLOW = ("id,city", "1,a"), ("id,city", "1,a", "1,a"), ("id,city", "1,a", "2,")


@pytest.fixture
def shop(shop, hooks):
    shop.write("dq.yaml", hooks.settings)
    shop.table("raw.orders", LOADED + CHECKS)
    shop.table("mart.total", DAILY, "select count(*) as n from raw.orders")
    return shop


def play(shop, day, lines):
    shop.land(day, *lines)
    shop.run("raw.orders", day)
    shop.run("mart.total", day)
    return deliver(shop.project)


def test_a_backfill_with_one_fault_sends_one_message_and_its_recovery_one_more(shop, hooks):
    for day in range(1, 10):
        shop.land(day, *(GOOD if day in (3, 7) else RED))
    assert shop.dq("run").code == 1
    [message] = hooks.received
    assert (message["to"], message["title"]) == (
        "urgent",
        "raw.orders is red and was withheld on 2026-01-01: unique_id",
    )
    for part in (
        "id to be unique in every row; 2 of 2 rows",
        "Blocked downstream: mart.total",
        "http://127.0.0.1:3001/tables/raw.orders/days/2026-01-01",
        "dq why raw.orders --partition 2026-01-01",
    ):
        assert part in message["message"]
    for day in range(1, 9):
        play(shop, day, GOOD)
    assert len(hooks.received) == 1
    play(shop, 9, GOOD)
    assert hooks.titles()[1:] == ["Resolved: raw.orders is back on 2026-01-09"]


def test_a_fault_that_comes_back_is_news_though_the_old_one_was_never_fixed(shop, hooks, clock):
    for day, lines in enumerate([RED, RED, GOOD, RED], 1):
        clock(f"2026-01-0{day + 1} 05:00")
        play(shop, day, lines)
    assert [title[-21:] for title in hooks.titles()] == ["2026-01-01: unique_id", "2026-01-04: unique_id"]


def test_yellow_is_routine_and_is_over_when_a_later_day_is_clean(shop, hooks):
    for day, lines in enumerate([YELLOW, YELLOW, GOOD, GOOD], 1):
        play(shop, day, lines)
    title = "raw.orders is yellow on 2026-01-01: complete_city"
    assert hooks.titles("routine") == hooks.titles() == [title, f"Resolved: {title}"]


def test_routine_alerts_wait_for_business_hours_and_urgent_ones_do_not(shop, hooks, clock):
    shop.write(
        "dq.yaml", "timezone: Europe/Copenhagen\n" + hooks.settings.replace("{", "{business_hours: 09:00-17:00, ", 1)
    )
    clock("2026-01-10 12:00")  # A Saturday.
    play(shop, 1, YELLOW)
    play(shop, 2, RED)
    for moment, sent in (("2026-01-12 07:59", ["urgent"]), ("2026-01-12 08:00", ["urgent", "routine"])):
        clock(moment)
        deliver(shop.project, retry_now=True)
        assert [request["to"] for request in hooks.received] == sent


def test_routes_by_owner_table_and_subscriber(shop, hooks):
    shop.write("dq.yaml", hooks.settings.replace("{", f"{{owners: {{ops: {{urgent: '{hooks.url('ops')}'}}}}, ", 1))
    shop.table(
        "raw.orders",
        LOADED
        + CHECKS
        + f"owner: ops\nalerts: {{routine: '{hooks.url('own')}'}}\nsubscribers: [{{url: '{hooks.url('all')}', lights: [red, yellow]}}]",
    )
    shop.table(
        "mart.total",
        DAILY + f"subscribers: [{{url: '{hooks.url('finance')}'}}]",
        "select count(*) as n from raw.orders",
    )
    play(shop, 1, RED)
    play(shop, 1, YELLOW)
    assert {to: len(hooks.titles(to)) for to in ("urgent", "routine", "ops", "own", "all")} == {
        "urgent": 0,
        "routine": 0,
        "ops": 2,
        "own": 1,
        "all": 3,
    }
    assert hooks.titles("finance") == [
        "mart.total is withheld, since an input is red on 2026-01-01: raw.orders",
        "Resolved: mart.total is back on 2026-01-01",
    ]


def test_a_suite_sends_its_e_mail(shop, mail, monkeypatch):
    mail.start()
    monkeypatch.setenv("ON_CALL_EMAIL", "call@example.com")
    shop.write("dq.yaml", f"alerts: {{smtp: '{mail.url}'}}")
    shop.write(
        "tables/raw/_s.yaml",
        "guard: {email_on_failure: True, email: ON_CALL_EMAIL, schema: raw, table: orders, tests: [{type: size, threshold: 5}]}",
    )
    shop.table("raw.orders", LOADED + "checks: [{suite: _s.yaml#guard, severity: block}]")
    play(shop, 1, GOOD)
    [(to, message)] = mail.received
    assert (to, message["Subject"]) == (["call@example.com"], "raw.orders is red and was withheld on 2026-01-01: size")


def test_a_dead_mail_server_loses_no_alert_and_fails_no_run(shop, mail, clock):
    shop.write("dq.yaml", f"alerts: {{urgent: '{mail.url}&to=call@example.com'}}")
    clock("2026-01-10 12:00")
    assert play(shop, 1, RED)
    shop.land(1, *GOOD)
    ended = shop.dq("run", "--partition", "2026-01-01")
    assert (ended.code, "waiting to be tried again" in ended.err) == (0, True)
    assert [message["state"] for message in shop.dq("alerts", "--json").json[0]["messages"]] == ["retrying", "waiting"]
    mail.start()
    assert not deliver(shop.project)
    assert not mail.received  # It backs off.
    clock("2026-01-10 12:05")
    deliver(shop.project)
    deliver(shop.project, retry_now=True)
    assert [message["Subject"][:17] for _, message in mail.received] == ["raw.orders is red", "Resolved: raw.ord"]


def test_with_no_route_alerts_are_still_listed(shop):
    shop.write("dq.yaml", "")
    play(shop, 1, RED)
    assert "raw.orders is red and was withheld on 2026-01-01: unique_id  no route" in shop.dq("alerts", "--open").out


def test_each_route_is_tried_and_no_secret_is_shown_or_stored(shop, hooks, mail):
    dead = f"json://user:hunter22@127.0.0.1:{mail.port}/t0kenT0KEN"
    shop.write("dq.yaml", f"alerts: {{urgent: ['{dead}', 'nonsense://hunter22'], routine: '{hooks.url('routine')}'}}")
    ended = shop.dq("alerts", "test")
    assert (ended.code, hooks.titles(), ended.out.count("failed")) == (2, ["Test of the route routine 1"], 2)
    play(shop, 1, RED)
    shown = ended.out + shop.dq("alerts", "--json").out + shop.dq("validate").err
    stored = "".join(sqlite3.connect(shop.root / ".dq/ledger.db").iterdump())
    assert "`urgent 2` is not an Apprise URL" in shown
    assert not any(secret in shown + stored for secret in ("hunter22", "t0kenT0KEN"))


def test_users_text_stays_text_in_e_mail(shop, mail):
    mail.start()
    shop.write("dq.yaml", f"alerts: {{urgent: '{mail.url}&to=call@example.com'}}")
    shop.table("raw.orders", LOADED + "checks: [{type: unique, column: id, by: city}]")
    play(shop, 1, ("id,city", "1,<b>x</b>", "1,<b>x</b>"))
    message = mail.received[0][1]
    assert (message.get_content_type(), "city=<b>x</b>" in message.get_content()) == ("text/plain", True)


def test_a_recovery_resolves_its_pagerduty_incident(shop, hooks, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", hooks.url("events").replace("json:", "http:"))
    shop.write("dq.yaml", "alerts: {urgent: ['pagerduty://integration@key']}")
    shop.table("raw.orders", LOADED + CHECKS)
    for day, second in [(1, "1,a"), (1, "2,a"), (5, "1,a")]:
        shop.land(day, "id,city", "1,a", second)
        shop.run("raw.orders", day)
        assert deliver(shop.project) == []
    assert [event["event_action"] for event in hooks.received] == ["trigger", "resolve", "trigger"]
    first, resolved, later = (event["dedup_key"] for event in hooks.received)
    assert first == resolved != later
