import re

import pytest
from playwright.sync_api import expect

from dq_assets.portal.server import serving
from dq_assets_tests.browser.conftest import HOST, wait_until
from dq_assets_tests.portal.stocked import stock


@pytest.fixture
def url(shop, page):
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    with serving(stock(shop).root, HOST, 0) as found:
        yield found
    assert problems == []


def test_from_the_overview_to_a_waiver_and_to_feedback(page, shop, url):
    page.goto(url)
    page.get_by_role("searchbox").fill("shop@")
    expect(page.locator("#tables tbody tr:visible")).to_have_count(1)

    page.get_by_role("link", name="raw.orders 2026-01-03").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Expected at least 2 rows; found 1.")).to_be_visible()
    page.get_by_label("Reason").fill("A holiday")
    page.get_by_label("Your name").fill("on-call")
    page.keyboard.press("Enter")
    expect(page.get_by_text("published, under a waiver")).to_be_visible()
    wait_until(lambda: shop.states("mart.total")[3] == "green", "the blocked day to be built")

    page.get_by_role("link", name="Drift").first.click()
    page.get_by_role("link", name=re.compile("The mean of id is 150")).click()
    expect(page.locator(".chart .scatterlayer path").first).to_be_attached()
    page.get_by_role("button", name="A false alarm").click()
    expect(page.get_by_role("status")).to_contain_text("Marked false-alarm")


def test_pages_fit_a_phone_and_run_none_of_the_datas_text(page, url):
    page.set_viewport_size({"width": 375, "height": 700})
    for path in (
        "",
        "volumes",
        "drift",
        "kpis",
        "incidents/1",
        *(f"tables/raw.orders{each}" for each in ("", "/drift", "/volumes", "/days/2026-01-02")),
    ):
        page.goto(f"{url}/{path}", wait_until="networkidle")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
        assert page.title().endswith("dq-assets")


def test_the_static_site_draws_its_charts(page, shop, tmp_path):
    import functools
    import threading
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    stock(shop).dq("report", tmp_path / "below/site")
    with ThreadingHTTPServer((HOST, 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://{HOST}:{server.server_port}/below/site/index.html")
        page.get_by_role("link", name="raw.orders", exact=True).click()
        expect(page.locator(".chart .scatterlayer path").first).to_be_attached()
        server.shutdown()
