import json
import re
import sqlite3
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from dq_assets import DqError
from dq_assets.portal.app import create_app
from dq_assets.portal.context import Portal
from dq_assets.portal.server import serving
from dq_assets_tests.portal.stocked import EVIL, ORDERS, stock
from dq_assets_tests.shop import LOADED

T = "/api/tables/raw.orders"


def client_of(shop, token=None):
    return TestClient(create_app(Portal(shop.root, patience=60), token), base_url="http://127.0.0.1:3001")


@pytest.fixture
def client(shop):
    return client_of(stock(shop))


def crawl(client):
    pages, paths = {}, ["/"]
    for path in paths:
        pages[path] = client.get(path).raise_for_status().text
        paths += {
            each for each in re.findall(r'href="(/[^"]*)"', pages[path]) if each not in paths and "static" not in each
        }
    return pages


def test_every_page_answers_and_keeps_text_as_text(client):
    pages = crawl(client)
    assert pages.keys() >= {
        "/kpis/raw",
        "/incidents/1",
        "/tables/raw.orders/days/2026-01-03",
        "/tables/mart.total/volumes.csv",
    }
    everything = "".join(pages.values())
    assert "&lt;img src=x" in everything
    assert not any(each in everything for each in (EVIL, "secret@example.com"))
    assert ",'=known" in pages["/tables/raw.orders/volumes.csv"]
    assert "Withheld by size" in pages["/"]


@pytest.mark.parametrize("with_table", [False, True])
def test_an_empty_project_claims_nothing(shop, with_table):
    if with_table:
        shop.table("raw.orders", LOADED + "drift:")
    pages = crawl(client_of(shop))
    assert ("Nothing has been run yet" if with_table else "No tables yet") in pages["/"]
    assert (pages["/kpis"].count("Not measured"), "100%" in pages["/kpis"]) == (9, False)


def test_kpis_follow_their_definitions(shop, clock):
    shop.table(
        "raw.orders",
        LOADED
        + "freshness: {due: '06:00'}\nchecks: [{type: size, threshold: 2}, {type: max, column: id, max: 5, severity: warn}]",
    )
    for day, moment, ids in [
        (1, "02 05", "1 2"),
        (2, "03 08", "1 9"),
        (3, "04 03", "1"),
        (3, "04 07", "1 2"),
        (4, "05 02", "1"),
    ]:
        clock(f"2026-01-{moment}:00")
        shop.land(day, "id,city", *(f"{each},a" for each in ids.split()))
        shop.run("raw.orders", day)
    clock("2026-01-05 07:00")
    shown = dict(re.findall(r'kpi"><h2>(.*?)</h2>\s*<p><b[^>]*>(.*?)</b>', client_of(shop).get("/kpis").text))
    assert shown == {
        "Accuracy": "75%",
        "Completeness": "75%",
        "Integrity": "Not measured",
        "Consistency": "100%",
        "Timeliness": "75%",
        "Time to detect": "2 h",
        "Time to resolve": "4 h",
        "Precision of alerts": "Not measured",
        "Columns covered": "66.7%",
    }


def test_the_api_says_what_the_cli_says(client, shop):
    assert client.get(f"{T}/lights").json() == shop.dq("status", "raw.orders", "--json").json
    assert client.get("/api/incidents").json() == shop.dq("incidents", "--json").json
    assert [client.get(f"{T}/gate?partition=2026-01-02&columns={each}").json()["open"] for each in ("id", "city")] == [
        True,
        False,
    ]
    assert [each["name"] for each in client.get(f"{T}/results?partition=2026-01-03").json() if each["failed"]] == [
        "size"
    ]
    [breach] = client.get(f"{T}/series?status=breach").json()
    assert [each["value"] for each in client.get(f"{T}/series/{breach['series']}").json()] == [1.5, 1.5, 150]
    assert {(each["table"], each["state"]) for each in client.get("/api/tables").json()} == {
        ("raw.orders", "green"),
        ("mart.total", "green"),
    }
    assert [
        client.get(f"{T}/gate?{each}").status_code for each in ("partition=2026-01-01&block-on=drift", "partition=x")
    ] == [400, 400]
    assert (missing := client.get("/api/tables/raw.order")).status_code == 404
    assert "Did you mean `raw.orders`?" in missing.json()["error"]
    assert f"{T.replace('raw.orders', '{table}')}/monitors/{{id_}}" in client.get("/openapi.json").json()["paths"]


def test_waiving_feedback_and_recomputing(client, shop):
    assert (
        client.post(f"{T}/waivers", json={"partition": "2026-01-03", "reason": "Holiday", "by": "ops"}).status_code
        == 201
    )
    [waiver] = client.get(f"{T}/waivers").json()
    assert list(waiver) == ["table", "day", "attempt", "checks", "reason", "by", "at"]
    assert (shop.states("mart.total")[3], waiver["day"], waiver["by"]) == ("green", "2026-01-03", "ops")
    assert client.post("/api/incidents/1/feedback", json={"feedback": "expected"}).json()["status"] == "closed"
    assert client.post(f"{T}/recompute", json={"from": "2026-01-02"}).json()["days"] == 3


def test_monitors_are_edited_in_the_file_with_its_comments_kept(client, shop):
    path = shop.root / "tables/raw/orders.yaml"
    suggested = next(
        each
        for each in client.get(f"{T}/suggested-monitors").json()
        if each["monitor"] == "null_rate" and each["column"] == "city"
    )
    assert client.post(f"{T}/monitors", json={**suggested, "max": 0.1}).json()["id"] == "null_rate_city"
    assert (
        client.put(f"{T}/monitors/mean_id", json={"monitor": "mean", "column": "id", "max": 500}).json()["max"] == 500
    )
    assert (
        path.read_text()
        == ORDERS.replace("max: 50}  #", "max: 500} #") + "    - {monitor: null_rate, column: city, max: 0.1}\n"
    )
    assert [client.delete(f"{T}/monitors/null_rate_city").status_code for _ in range(2)] == [204, 404]
    before = path.read_text()
    for wrong in (
        {"monitor": "meen", "column": "id"},
        {"name": "x", "sql": "max('${HOME}')"},
        {"name": "x", "sql": "max(email)"},
        {"colum": 1},
        {"monitor": "null_rate", "column": "nope"},
        {"monitor": "p50", "column": "city"},
        {"monitor": "mean", "column": "id"},
    ):
        assert client.post(f"{T}/monitors", json=wrong).status_code == 400
    assert path.read_text() == before
    assert client.post("/api/tables/mart.total/monitors", json={"name": "top", "sql": "max(n)"}).status_code == 201
    assert shop.project.table("mart.total").file.drift.monitors[0].sql == "max(n)"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:8000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example:3001"},
    ],
)
def test_another_site_cannot_write(shop, headers):
    assert (
        client_of(shop).post("/api/incidents/1/feedback", json={"feedback": "real"}, headers=headers).status_code == 403
    )


def test_another_site_cannot_read_and_large_requests_are_refused(shop):
    client = client_of(shop)
    assert client.get("/api/tables", headers={"Host": "other.example"}).status_code == 403
    headers = client.get("/api/tables", headers={"Origin": "http://other.example"}).headers
    assert (
        "access-control-allow-origin" in headers,
        "frame-ancestors 'none'" in headers["content-security-policy"],
    ) == (False, True)
    assert client.post("/api/incidents/1/feedback", content=b"x" * 70_000).status_code == 413


def test_any_other_address_needs_a_token(shop, monkeypatch):
    monkeypatch.delenv("DQ_PORTAL_TOKEN", raising=False)
    with pytest.raises(DqError, match="set DQ_PORTAL_TOKEN"), serving(shop.root, "0.0.0.0", 0):
        pass
    client = client_of(shop, token := "a-long-enough-secret")
    assert [
        client.get("/api/tables", headers={"Authorization": f"Bearer {each}"}).status_code for each in ("wrong", token)
    ] == [401, 200]
    assert client.get("/kpis").url.path == "/login"
    assert client.post("/login", data={"given": "wrong"}).status_code == 401
    assert client.post("/login", data={"given": token, "to": "//kpis"}).url == "http://127.0.0.1:3001/kpis"


def test_without_the_token_error_pages_show_nothing_of_the_project(shop):
    shop.table("raw.secret_plans", "lode: {}")
    client = client_of(shop, token := "a-long-enough-secret")
    pages = client.get("/static/nothing"), client.post("/login", data={}), client.get("/login")
    assert [(page.status_code, "shop" in page.text or "secret_plans" in page.text) for page in pages] == [
        (404, False),
        (400, False),
        (200, False),
    ]
    assert "secret_plans" in client.get("/static/nothing", headers={"Authorization": f"Bearer {token}"}).text


def test_the_static_site_is_whole_and_holds_no_samples_unless_asked(shop, tmp_path):
    stock(shop)
    shop.table("raw.orders", ORDERS.replace("  dimensions: [city]", "  exclude: [note]"))
    shop.dq("run", "--to", "2026-01-04")
    for options, shown in ((["--samples"], True), ([], False)):
        assert shop.dq("report", tmp_path / "site", *options).code == 0
        pages = {each: each.read_text() for each in (tmp_path / "site").rglob("*.html")}
        assert any("sample-only" in text for text in pages.values()) == shown
    links = [
        (each.parent / link)
        for each, text in pages.items()
        for link in re.findall(r'(?:href|src)="(?!http|#)([^"]*)"', text)
    ]
    assert len(links) > 100
    assert all(each.exists() for each in links)
    assert "holds other files" in shop.dq("report", shop.root / "in").err


def test_the_grafana_dashboards_queries_run(shop):
    ledger = sqlite3.connect(stock(shop).root / ".dq/ledger.db")
    panels = json.loads((Path(__file__).parents[2] / "docs/grafana.json").read_text())["panels"]
    found = [ledger.execute(each["targets"][0]["rawSql"]).fetchall() for each in panels]
    assert found[:4] == [[(1,)], [(1,)], [(1,)], [(9,)]]
    assert all(found)
