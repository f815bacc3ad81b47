"""Waivers in the portal, and what they resume."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from dq_assets.portal.context import Portal
from dq_assets.portal.server import serving
from dq_assets_tests.shop import LOADED, jan, wait_until


@pytest.fixture
def shop(shop):
    shop.table("raw.orders", LOADED + "checks: [{type: size, threshold: 3}]")
    shop.table("mart.all", "", "select count(*) as n from raw.orders")
    for day in (1, 2, 3, 4):
        shop.land(day, "id", "1")
    shop.run("raw.orders", 1, 2, 3, 4)
    shop.run("mart.all")
    return shop


def test_four_at_once_are_answered_and_resumed(shop):
    with serving(shop.root, "127.0.0.1", 0) as url, httpx.Client(base_url=url, trust_env=False, timeout=120) as client:

        def waive(day):
            return client.post("/api/tables/raw.orders/waivers", json={"partition": str(jan(day)), "reason": "Quiet"})

        with ThreadPoolExecutor(4) as pool:
            assert [answer.status_code for answer in pool.map(waive, (1, 2, 3, 4))] == [201] * 4
        wait_until(lambda: client.get("/").is_success and not shop.project.claims.all(), "the total")
    assert shop.rows("select n from mart.all") == [(4,)]


def test_what_they_resume_survives_a_restart(shop):
    portal = Portal(shop.root)
    for day in (1, 2, 3, 4):
        portal.waive(portal.table("raw.orders"), jan(day), "Quiet", "", None)
    with serving(shop.root, "127.0.0.1", 0):
        wait_until(lambda: not shop.project.claims.all(), "the total")
    assert shop.rows("select n from mart.all") == [(4,)]
