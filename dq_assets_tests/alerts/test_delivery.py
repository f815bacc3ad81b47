import logging
import socket
import time

import pytest

from dq_assets.alerts import delivery, transport
from dq_assets.alerts.outbox import deliver
from dq_assets_tests.alerts.raising import raise_alert, recover, route, states
from dq_assets_tests.alerts.services import URLS
from dq_assets_tests.inbox import HOST
from dq_assets_tests.shop import wait_until


@pytest.fixture
def days_pass(shop, clock):
    clock("2026-01-10 12:00")

    def deliver_daily():
        for day in range(11, 15):
            clock(f"2026-01-{day} 12:30")
            deliver(shop.project)

    return deliver_daily


def inbox(mail):
    return sorted((to.split("@")[0], message["Subject"]) for recipients, message in mail.received for to in recipients)


@pytest.mark.parametrize("recipients", ["to=ann@x.com,left@x.com,bo@x.com", "to=ann@x.com,bo@x.com&cc=left@x.com"])
def test_one_address_bounces_and_the_others_get_one_copy(shop, mail, days_pass, recipients):
    mail.refusals["left@x.com"] = "550 No such user"
    mail.start()
    route(shop, f"{mail.url}&{recipients}")
    [problem] = raise_alert(shop)
    days_pass()
    assert inbox(mail) == [("ann", "red"), ("bo", "red")]
    assert problem.endswith("urgent 1: For 1 of 3 recipients: The mail server answered with error 550.")
    assert states(shop) == ["partly sent"]


def test_a_greylisted_address_gets_its_copies_later_and_holds_up_nobody(shop, mail, days_pass):
    mail.refusals["bo@x.com"] = "450 Try later"
    mail.start()
    route(shop, f"{mail.url}&to=ann@x.com&bcc=bo@x.com")
    raise_alert(shop)
    recover(shop)
    assert inbox(mail) == [("ann", "Resolved: red"), ("ann", "red")]
    mail.refusals.clear()
    mail.received.clear()
    days_pass()
    assert [(to, message["Subject"]) for [to], message in mail.received] == [
        ("bo@x.com", "red"),
        ("bo@x.com", "Resolved: red"),
    ]
    assert states(shop) == ["sent", "sent"]


def test_only_the_phone_that_failed_is_tried_again(shop, services, days_pass):
    route(shop, URLS["sms"] + "/15550000002")
    services.errors["+15550000001"] = 503
    raise_alert(shop)
    services.errors.clear()
    days_pass()
    assert [sent["To"][-1] for sent in services.requests["sms"]] == ["1", "2", "1"]
    assert states(shop) == ["sent"]


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_an_outage_of_days_loses_nothing(shop, services, days_pass, status):
    route(shop, *URLS.values())
    services.errors = dict.fromkeys([*URLS, "+15550000001"], status)
    raise_alert(shop)
    days_pass()
    assert set(states(shop)) == {"retrying"}
    services.errors.clear()
    assert deliver(shop.project, retry_now=True) == []
    assert {name: len(texts) for name, texts in services.texts.items()} == dict.fromkeys(URLS, 1)


@pytest.mark.parametrize(("status", "tries"), [(400, 1), (410, 1), (401, 2), (404, 2)])
def test_a_refusal_ends_and_is_shown(shop, services, days_pass, status, tries):
    route(shop, URLS["webhook"])
    services.errors["webhook"] = status
    raise_alert(shop)
    days_pass()
    assert (len(services.requests["webhook"]), states(shop)) == (tries, ["given up"])
    assert f"given up. The service answered with error {status}." in " ".join(shop.dq("alerts").out.split())


def test_a_mistyped_url_can_be_fixed_without_losing_the_alert(shop, services):
    route(shop, "jsno://hook.example.com/")
    raise_alert(shop)
    route(shop, URLS["webhook"])
    deliver(shop.project, retry_now=True)
    assert (len(services.texts["webhook"]), states(shop)) == (1, ["sent"])


def test_no_url_reaches_a_log(shop, services, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("apprise"), "handlers", [caplog.handler])
    route(shop, URLS["webhook"] + "t0ken")
    services.errors["webhook"] = 500
    assert len(raise_alert(shop)) == 1
    assert "t0ken" not in caplog.text


def test_a_webhook_that_never_replies_gets_two_copies_at_most(shop, services, days_pass):
    route(shop, URLS["webhook"] + "?rto=0.5")
    services.stalled.add("webhook")
    raise_alert(shop)
    deliver(shop.project, retry_now=True)
    assert len(services.texts["webhook"]) == 1
    days_pass()
    assert (len(services.texts["webhook"]), states(shop)) == (2, ["unconfirmed"])


def test_nor_does_a_mail_server_that_is_slow_to_confirm(shop, mail, days_pass):
    mail.delay = 1.5
    mail.start()
    route(shop, f"{mail.url}&to=ann@x.com&cto=0.5")
    raise_alert(shop)
    days_pass()
    assert (len(mail.received), states(shop)) == (2, ["unconfirmed"])


@pytest.mark.parametrize("url", ["jsons://{}/?cto=0.2&rto=0.2", "mailto://{}?from=a@x.com&to=b@x.com&cto=0.2"])
def test_a_timeout_before_the_message_has_left_is_an_outage(shop, days_pass, url):
    with socket.create_server((HOST, 0)) as silent:
        route(shop, url.format(f"{HOST}:{silent.getsockname()[1]}"))
        raise_alert(shop)
        days_pass()
    assert states(shop) == ["retrying"]


def test_a_slow_route_holds_up_neither_other_routes_nor_the_caller(shop, services, monkeypatch):
    transport.load_apprise()
    monkeypatch.setattr(delivery, "_SECONDS", 3)
    route(shop, URLS["webhook"] + "?rto=200", URLS["slack"])
    services.stalled.add("webhook")
    started = time.monotonic()
    for title in ("first", "second"):
        assert raise_alert(shop, title) == ["An alert is still waiting. urgent 1: The route is slow."]
    assert time.monotonic() - started < 30
    assert len(services.texts["slack"]) == 2
    services.release.set()
    wait_until(lambda: not deliver(shop.project) and set(states(shop)) == {"sent"}, "the slow route")
    assert len(services.texts["webhook"]) == 2


@pytest.mark.parametrize("first", ["jsno://hook.example.com/", URLS["slack"]])
def test_removing_a_route_sends_the_next_one_no_second_copy(shop, services, first):
    route(shop, first, URLS["webhook"])
    raise_alert(shop)
    route(shop, URLS["webhook"])
    deliver(shop.project, retry_now=True)
    recover(shop)
    assert [text.splitlines()[0] for text in services.texts["webhook"]] == ["red", "Resolved: red"]
