"""The manual's examples and links. The tutorial is run whole in `onboarding/test_onboard.py`."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest
import typer

import dq_assets
from dq_assets.checks.check import TYPES
from dq_assets.cli.app import _spread, app
from dq_assets.config.model import parse
from dq_assets.config.project import Settings
from dq_assets.config.yaml_reader import read_yaml
from dq_assets_tests.shop import dq, jan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [text for page in PAGES for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]


def block(language, word):
    return next(text for text in blocks(language) if word in text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_files_are_there(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles]
    if page.name == "architecture.md":
        for name in re.findall(r"`(\w+/[\w/]+\.py)`", text):
            assert any((ROOT / folder / name).exists() for folder in ("", "dq_assets", "dq_assets_tests")), name


def test_each_command_is_one_that_dq_takes():
    lines = [line for text in blocks("sh") for line in text.splitlines() if line.startswith("dq ")]
    assert len(lines) > 20
    for line in lines:
        name, *given = _spread(shlex.split(line.partition(" && ")[0], comments=True)[1:])
        typer.main.get_command(app).commands[name].make_context(name, given)


@pytest.mark.parametrize(
    "text", [each for each in blocks("yaml") if not re.search("DqProject|postgres_url|^guard_", each)]
)
def test_each_yaml_example_loads(text, shop):
    text = re.sub(r"\$\{\w+\}", "json://127.0.0.1:1/", text.replace("${SHOP_DB}", "postgresql://127.0.0.1/shop"))
    text = re.sub(r"^(load: .*\n)external: .*\n", r"\1", text)
    given = read_yaml(path := shop.write("example.yaml", text))
    if given.keys() <= Settings.model_fields.keys() and "subscribers" not in given:
        assert parse(Settings, given, path) != Settings()
        return
    daily = "partition: {column: day, start: 2026-01-01}\n"
    for name in ("raw.orders", "raw.cities", "raw.shops"):
        shop.table(name, "load: {path: in}\nchecks: [{name: net_in_range, type: size}]\n" + daily)
    shop.write("tables/mart/rules.py", block("python", "def balanced"))
    shop.write("tables/mart/models.py", "class Order: ...")
    usual = {"load": "load: {path: in}\n", "partition": daily, "checks": "checks: [{type: size}]\n"}
    shop.table("mart.example", text + "".join(line for key, line in usual.items() if key not in given))
    assert "mart.example" in shop.project.tables


def test_the_readme_s_table_runs(shop):
    shop.table("raw.orders", block("yaml", "shop/tables/raw/orders.yaml"))
    shop.write("landing/orders/2026-01-01.csv", "order_id,city\n" + "".join(f"{each},\n" for each in range(1000)))
    assert [each["light"] for each in shop.dq("run", "--partition", jan(1), "--json").json] == ["yellow"]


def test_the_suite_file_runs(shop):
    suites, data = shop.write("suites.yaml", block("yaml", "guard_orders:\n")), shop.write("orders.csv", "id\n1\n")
    assert dq("check", data, "--checks", f"{suites}#guard_orders").code == 1


def test_the_new_check_type_works():
    try:
        exec(block("python", "class Even"), {"__name__": "example"})
        report = dq_assets.check(pl.DataFrame({"n": [1, 2, 4, None]}), [{"type": "even", "column": "n"}])
    finally:
        del TYPES["even"]
    assert [each["failed_rows"] for each in report.to_dict()["checks"]] == [1]
