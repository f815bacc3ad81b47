"""What an edit of a table's files does to the verdicts that stand."""

import shutil

import pytest

import dq_assets
from dq_assets_tests.shop import DAILY, LOADED, Shop, jan

ONE = DAILY.replace("01-09", "01-01")
ORDERS = LOADED.replace("01-09", "01-01")
NOT_NEGATIVE = "checks: [{type: non_negative, column: net}]"
D1 = ("--partition", jan(1))
BASE = ORDERS + "checks: [{type: complete, column: id, threshold: 95%}, {type: size}]\n"


@pytest.mark.parametrize(
    ("edited", "same"),
    [
        (BASE + "retries: 2\ntimeout: 1h\nowner: x\nsensitive: [id]\ndrift:", True),
        (BASE.replace("01-01}", "01-31, days: mon-fri}").replace("in/", "moved/"), True),
        (ORDERS + "checks: [{type: size, description: x}, {type: complete, columns: [id], threshold: 0.950}]", True),
        (BASE + "allow_empty: false\nwaivers: [{checks: size, dates: 2026-12-24, reason: x}]", True),
        (BASE + "waivers: [{checks: size, dates: 2026-01-01, reason: x}]", False),
        (BASE.replace("95%", "96%"), False),
        (BASE.replace("type: size", "type: size, severity: warn"), False),
        (BASE.replace('csv"', 'csv", null_values: NA'), False),
        (BASE + "columns: {id: int}", False),
        (BASE + "max_quarantined: 0", False),
    ],
)
def test_only_what_can_change_rows_or_verdicts_counts_as_an_edit(shop, edited, same):
    fingerprints = []
    for text in (BASE, edited):
        shop.table("raw.orders", text)
        fingerprints.append(shop.project.table("raw.orders").fingerprint_on(jan(1)))
    assert (fingerprints[0] == fingerprints[1]) == same


@pytest.mark.parametrize(
    ("sql", "same"),
    [
        ("-- Why.\nselect  'a' as x,\n {{ date }} as d", True),
        ("select 'A' as x, {{ date }} as d", False),
        ("select 'a' as x, DATE '2000-01-01' as d", False),
    ],
)
def test_comments_and_layout_in_sql_do_not_count(shop, sql, same):
    shop.table("mart.t", ONE, "select 'a' as x, {{ date }} as d")
    shop.run("mart.t", 1)
    shop.table("mart.t", ONE, sql)
    [status] = shop.dq("status", "mart.t", "--json").json
    assert (status["state"], status["reason"]) == ("green", "" if same else "predates a change to its SQL or columns")
    assert [shop.dq("gate", "mart.t", *D1, *more).code for more in ([], ["--block-on", "outdated"])] == [0, 1 - same]


BUILDER = "import polars as pl\n{}\ndef build(inputs, day):\n    {}\n    return pl.DataFrame({{'rate': [RATE]}})\n"


@pytest.mark.parametrize(
    ("top", "inside", "helper"),
    [
        ("from _rates import RATE", "", "tables/{}/_rates.py"),
        ("", "from _rates import RATE", "tables/{}/_rates.py"),
        ("from _lib import RATE", "", "tables/{}/_lib/rates.py"),
        ("import importlib; RATE = importlib.import_module('_rates').RATE", "", "tables/{}/_rates.py"),
    ],
)
def test_each_builder_gets_its_own_current_helpers(shop, top, inside, helper):
    for schema, rate in (("fin", 1), ("shop", 2)):
        shop.write(f"tables/{schema}/t.py", BUILDER.format(top, inside))
        shop.write(f"tables/{schema}/_lib/__init__.py", "from .rates import RATE")
        shop.write(helper.format(schema), f"RATE = {rate}")
        shop.table(f"{schema}.t", "python: t.py:build")
        shop.run(f"{schema}.t")
    shop.write(helper.format("shop"), "# As agreed.\nRATE = 2\n\n")
    shop.write(helper.format("fin"), "RATE = 3")
    assert "Ran 1 partition." in shop.dq("run").out
    assert shop.rows("select rate from fin.t union all select rate from shop.t") == [(3,), (2,)]


def test_a_helper_that_a_builder_puts_on_the_path_counts_too(shop):
    path = "import pathlib, sys; sys.path.append(str(pathlib.Path(__file__).parents[2] / 'lib'))"
    shop.write("tables/fin/t.py", BUILDER.format(f"{path}\nfrom shared_rates import RATE", ""))
    shop.table("fin.t", "python: t.py:build")
    for rate in (1, 2):
        shop.write("lib/shared_rates.py", f"RATE = {rate}")
        shop.dq("run")
        assert shop.rows("select rate from fin.t") == [(rate,)]


@pytest.fixture
def chain(shop):
    shop.table("raw.orders", ORDERS)
    shop.table("mart.a", ONE, "select * from raw.orders")
    shop.table("mart.b", ONE, "select * from mart.a")
    shop.table("mart.all", "", "select sum(net) as net from mart.b")
    return shop


def states(shop):
    return [state for name in ("raw.orders", "mart.a", "mart.b", "mart.all") for state in shop.states(name).values()]


@pytest.mark.parametrize("kind", ["load", "external"])
def test_rows_that_fail_a_new_check_stop_all_that_was_built_from_them(chain, kind):
    orders = ORDERS.replace("load", kind)
    chain.table("raw.orders", orders)
    chain.land(1, "net", "-1")
    chain.dq("run")
    chain.table("raw.orders", orders + NOT_NEGATIVE)
    chain.run("raw.orders", 1)
    assert states(chain) == ["red", "blocked", "blocked", "blocked"]
    assert [state for days in chain.view().values() for state in days.values()].count("blocked") == 3
    assert "failed a new check" in dq_assets.gate("mart.all", project=chain.root).reason
    chain.land(1, "net", "1")
    chain.run("raw.orders", 1), chain.run("mart.a", 1)
    assert states(chain) == ["green", "green", "blocked", "blocked"], "they still hold the rejected rows"
    assert (chain.dq("run").code, states(chain), chain.rows("select net from mart.all")) == (0, ["green"] * 4, [(1,)])


def test_a_red_delivery_does_not_stop_what_was_built_from_good_rows(chain):
    chain.land(1, "net", "1")
    chain.dq("run")
    chain.land(1, "net", "-1")
    chain.table("raw.orders", ORDERS + NOT_NEGATIVE)
    chain.dq("run")
    assert states(chain) == ["red", "green", "green", "green"]


def test_a_new_check_is_run_on_a_day_whose_source_is_archived(chain):
    chain.land(1, "net", "-1")
    chain.dq("run")
    shutil.rmtree(chain.root / "in")
    chain.table("raw.orders", ORDERS + NOT_NEGATIVE)
    assert "dq audit raw.orders" in chain.dq("why", "raw.orders", *D1).out
    assert (chain.dq("run", "raw.orders", *D1).code, states(chain)[:2]) == (1, ["red", "blocked"])
    assert (chain.dq("waive", "raw.orders", *D1, "--reason", "A refund").code, states(chain)[-1]) == (0, "green")


def test_a_rollback_must_pass_todays_checks(chain):
    for net in ("-1", "1"):
        chain.land(1, "net", net)
        chain.run("raw.orders", 1)
    chain.table("raw.orders", ORDERS + NOT_NEGATIVE)
    assert "does not pass today's checks" in chain.dq("rollback", "raw.orders", *D1).err
    assert (chain.rows("select net from raw.orders"), chain.open_alerts()) == ([(1,)], [])


def test_a_rollback_keeps_its_versions_waiver_and_quarantine(shop):
    shop.table(
        "raw.t",
        ORDERS + "checks: [{type: size, threshold: 3}, {type: non_negative, column: net, severity: quarantine}]",
    )
    shop.land(1, "net", "1", "2", "-1")
    shop.run("raw.t", 1)
    shop.dq("waive", "raw.t", *D1, "--reason", "Quiet")
    shop.land(1, "net", "7", "8", "9")
    shop.run("raw.t", 1)
    assert (shop.dq("rollback", "raw.t", *D1).code, shop.states("raw.t")) == (0, {1: "yellow"})
    assert shop.rows("select net from raw.t union all select net from raw.t__quarantine order by 1") == [
        (-1,),
        (1,),
        (2,),
    ]


@pytest.fixture
def spoiled(shop):
    shop.table("raw.t", "load: {path: t.csv}")
    shop.table("mart.t", "", "select net from raw.t")
    for net in (1, 666):
        shop.write("t.csv", f"net\n{net}\n")
        shop.run("raw.t"), shop.run("mart.t")
    return shop


def test_a_rollback_holds_through_copies_touches_and_new_checks(spoiled):
    spoiled.dq("rollback", "raw.t")
    shutil.copytree(spoiled.root, root := spoiled.root.with_name("copy"), copy_function=shutil.copy)
    (copy := Shop(root)).table("raw.t", "load: {path: t.csv}\n" + NOT_NEGATIVE)
    assert (copy.dq("run").code, copy.rows("select net from mart.t")) == (0, [(1,)])


def test_and_through_what_happens_to_a_table_that_it_is_compared_with(spoiled):
    spoiled.table("raw.parent", ORDERS)
    spoiled.land(1, "net", "1", "666")
    spoiled.run("raw.parent", 1)
    spoiled.table("raw.t", "load: {path: t.csv}\nchecks: [{type: reference, column: net, to: raw.parent}]")
    spoiled.dq("rollback", "raw.t")
    next(spoiled.root.glob(".dq/lake/raw/parent/*/*.parquet")).unlink()
    spoiled.dq("run", "raw.t")
    assert (spoiled.dq("run").code, spoiled.rows("select net from raw.t")) == (0, [(1,)])


@pytest.mark.parametrize("table", ["raw.t", "mart.t"])
def test_a_rollback_hides_no_correction(spoiled, table):
    spoiled.write("t.csv", "net\n42\n")
    if table == "mart.t":
        spoiled.run("raw.t")
    assert spoiled.dq("rollback", table).code == spoiled.dq("run").code == 0
    assert spoiled.rows("select net from mart.t") == [(42,)]


@pytest.mark.parametrize(
    ("lines", "then", "works"),
    [
        (("id,net", "1,-1"), "", True),
        (("net", "1"), "", True),
        (("id,net", "x,1"), "", False),
        (("id,net,day", "1,1,2026-01-05"), "", False),
        (("id,net", "1,-1"), "edit", False),
        (("id,net", "1,-1"), "clear staging", False),
    ],
)
def test_a_waiver_is_offered_exactly_where_it_works(shop, lines, then, works):
    from dq_assets.portal.context import Portal
    from dq_assets.portal.pages import page_at

    shop.table(
        "raw.t",
        ORDERS
        + "columns: {id: int, net: int}\n"
        + NOT_NEGATIVE.replace("net}", "net, where: id > 0}") * (len(lines[0]) > 3),
    )
    shop.land(1, *lines)
    shop.run("raw.t", 1)
    [alert] = shop.dq("alerts", "--json").json
    assert ("dq waive" in alert["body"]) == (works or bool(then))
    if then == "edit":
        shop.table("raw.t", ORDERS)
    if then == "clear staging":
        shutil.rmtree(shop.root / ".dq/lake/_staging")
    page = page_at(Portal(shop.root), "tables/raw.t/days/2026-01-01")
    offers = "dq waive" in shop.dq("why", "raw.t", *D1).out, page.values["waiver_refusal"] is None
    assert (*offers, shop.dq("waive", "raw.t", *D1, "--reason", "Right").code == 0) == (works,) * 3


def test_a_blocked_day_gives_its_present_reason_and_what_builds_it(chain):
    chain.table("raw.orders", ORDERS + NOT_NEGATIVE)
    chain.run("mart.a", 1)
    reasons = []
    for net in ("-1", "1"):
        chain.land(1, "net", net)
        chain.run("raw.orders", 1)
        reasons.append(chain.dq("status", "mart.a", "--json").json[0]["reason"])
    assert reasons == [
        "raw.orders 2026-01-01 is red (non_negative_net).",
        "Its inputs are ready now: `dq run mart.a --partition 2026-01-01` builds it.",
    ]
