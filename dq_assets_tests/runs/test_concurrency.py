"""Features that meet: ageing and late rows, edits and rollbacks, calendars and red inputs."""

import shutil

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

from dq_assets_tests.shop import jan

DAYS = "partition: {column: day, start: 2026-01-01, end: 2026-01-03}\n"
LOAD = 'load: {path: "in/{date}.csv"}\n' + DAYS
WEEKDAYS = LOAD.replace("01-03}", "01-03, days: mon-fri}")  # The 3rd is a Saturday.
FOLDERS = 'load: {path: "in/{date}/*.csv", rolling: true}\n' + DAYS
EVENTS = "load: {path: all.csv%s}\npartition: {column: at, start: 2026-01-01, end: 2026-01-03%s}\n"
POSITIVE = "checks: [{type: non_negative, column: net}]\n"
AT_MOST_15 = "checks: [{type: max, column: net, max: 15}]\n"
SUM = "select sum(net) as net from raw.orders"
D2, D3 = ("--partition", jan(2)), ("--partition", jan(3))


def stock(shop, orders=LOAD, days=(1, 2, 3)):
    shop.table("raw.orders", orders)
    shop.table("mart.day", DAYS, SUM)
    for day in days:
        shop.land(day, "id,net", "1,10", "2,20")
    assert shop.dq("run").code == 0
    return shop.root / ".dq/lake/raw/orders"


def is_open(shop, *arguments):
    code = shop.dq("gate", *arguments).code
    assert code in (0, 1)
    return code == 0


def ids(shop, table="raw/orders"):
    return sorted(pl.read_delta(str(shop.root / ".dq/lake" / table))["id"])


@pytest.mark.parametrize("how", ["day archived, late file", "file archived, other corrected", "rollback, late file"])
def test_rolling_folder_keeps_archived_rows(shop, how):
    shop.table("raw.orders", FOLDERS.replace(", rolling: true", "") if "rollback" in how else FOLDERS)
    a, b = shop.write("in/2026-01-01/a.csv", "id\n1\n2\n"), shop.write("in/2026-01-01/b.csv", "id\n3\n")
    shop.dq("run")
    a.unlink()
    if "day archived" in how:
        b.unlink()
    shop.dq("run")
    if "rollback" in how:  # What the red day's message says to do.
        shop.table("raw.orders", FOLDERS)
        assert shop.dq("rollback", "raw.orders", "--partition", jan(1)).code == 0
    assert ids(shop) == [1, 2, 3]
    shop.write(f"in/2026-01-01/{'b' if 'corrected' in how else 'c'}.csv", "id\n99\n")
    shop.dq("run")
    assert (ids(shop), shop.states("raw.orders")[1]) == ([1, 2, 3], "red")


def test_rolling_export_keeps_aged_rows(shop):
    shop.table("raw.orders", "load: {path: all.csv, rolling: true}\n" + DAYS)
    for rows in ("1,2026-01-01\n2,2026-01-02\n", "2,2026-01-02\n", "2,2026-01-02\n9,2026-01-01\n"):
        shop.write("all.csv", "id,day\n" + rows)
        shop.dq("run")
    assert (ids(shop), shop.states("raw.orders")[1]) == ([1, 2], "red")


def test_a_new_zone_does_not_double_rows(shop):
    shop.table("raw.ev", EVENTS % ("", ""))
    shop.table("mart.all", "", "select count(*) as n from raw.ev")
    shop.write("all.csv", "id,at\n1,2026-01-01T23:30:00Z\n2,2026-01-02T12:00:00Z\n3,2026-01-03T12:00:00Z\n")
    shop.dq("run")
    shop.table("raw.ev", EVENTS % ("", ", timezone: Asia/Tokyo"))
    shop.dq("run")
    shop.dq("run")
    assert (shop.states("raw.ev")[1], is_open(shop, "mart.all")) == ("red", False)
    assert shop.dq("waive", "raw.ev", "--partition", jan(1), "--reason", "Its rows moved").code == 0
    assert shop.rows("from mart.all") == [(3,)]


def test_a_new_zone_does_not_drop_aged_rows(shop):
    shop.table("raw.ev", EVENTS % (", rolling: true", ""))
    rest = "2,2026-01-02T12:00:00Z\n3,2026-01-03T12:00:00Z\n"
    for rows in ("1,2026-01-02T01:00:00Z\n" + rest, rest):
        shop.write("all.csv", "id,at\n" + rows)
        shop.dq("run")
    assert ids(shop, "raw/ev") == [1, 2, 3]
    shop.table("raw.ev", EVENTS % (", rolling: true", ", timezone: Europe/London"))
    shop.dq("run")
    assert ids(shop, "raw/ev") == [1, 2, 3]


def test_a_closed_day_whose_input_is_red_is_blocked(shop):
    stock(shop, WEEKDAYS + POSITIVE, (1, 2))
    shop.land(3, "id,net", "1,-1")
    shop.dq("run")
    assert shop.states("raw.orders")[3] == "red"
    assert not is_open(shop, "mart.day", *D3)


def test_a_day_that_is_expected_now_is_not_closed(shop):
    stock(shop, WEEKDAYS, (1, 2))
    shop.table("raw.orders", LOAD)
    shop.dq("run")
    assert shop.states("raw.orders")[3] == "missing"
    assert not is_open(shop, "mart.day", *D3)


def test_an_audit_runs_a_new_demand(shop):
    stock(shop)
    shop.table("mart.day", DAYS + "inputs: {raw.orders: {checks: [{type: max, column: net, max: 15}]}}", SUM)
    shop.dq("audit", "mart.day", *D2)
    assert not is_open(shop, "mart.day", *D2, "--block-on", "outdated")


def test_a_waiver_does_not_cover_rows_appended_from_outside(shop):
    shop.table("raw.orders", LOAD + AT_MOST_15)
    shop.land(2, "id,net", "1,999")
    shop.run("raw.orders", 2)
    assert shop.dq("waive", "raw.orders", *D2, "--reason", "One large order").code == 0
    rows = pl.DataFrame({"id": [2, 3], "net": [500, 600], "day": [jan(2)] * 2})
    write_deltalake(shop.root / ".dq/lake/raw/orders", rows, mode="append")
    shop.dq("audit", "raw.orders", *D2)
    assert shop.states("raw.orders")[2] == "red"


def test_a_rejection_reaches_days_built_from_an_identical_version(shop):
    shop.table("raw.dim", "load: {path: dim.csv}\n")
    shop.write("dim.csv", "id,net\n1,20\n")
    shop.table("mart.day", DAYS, "select sum(net) as net from raw.dim")
    shop.dq("run")
    shop.table("raw.dim", "load: {path: dim.csv}\nchecks: [{type: unique, column: id}]")
    shop.dq("run")
    shop.table("raw.dim", "load: {path: dim.csv}\n" + AT_MOST_15)
    shop.dq("run")
    assert shop.states("raw.dim") == {None: "red"}
    assert set(shop.states("mart.day").values()) == {"blocked"}


def test_a_rejection_is_found_when_the_day_is_red_for_another_check(shop):
    stock(shop, LOAD + POSITIVE)
    shop.land(2, "id,net", "1,-5")
    shop.dq("run")
    shop.table("raw.orders", LOAD + "checks: [{type: non_negative, column: net}, {type: max, column: net, max: 15}]")
    shop.dq("run")
    assert "does not pass today's checks" in shop.dq("rollback", "raw.orders", *D2).err
    assert shop.states("mart.day")[2] == "blocked"


def test_a_table_of_all_days_is_not_green_on_part_of_a_day(shop, clock):
    shop.table("raw.orders", LOAD)
    shop.table("mart.all", "", SUM)
    clock("2026-01-02 10:00")
    shop.land(1, "id,net", "1,10")
    today = shop.land(2, "id,net", "1,10")
    shop.run("raw.orders", 1, 2)
    shop.run("mart.all")
    assert (is_open(shop, "mart.all"), is_open(shop, "mart.all", "--block-on", "partial")) == (True, False)
    clock("2026-01-03 10:00")
    today.unlink()
    shop.dq("run")
    assert not is_open(shop, "raw.orders", *D2)
    assert not is_open(shop, "mart.all")


def test_an_audit_does_not_make_a_partial_day_whole(shop, clock):
    shop.table("raw.orders", LOAD)
    clock("2026-01-02 10:00")
    shop.land(2, "id,net", "1,10")
    shop.run("raw.orders", 2)
    clock("2026-01-03 10:00")
    shop.land(2, "id,net", "1,10", "2,20")
    shop.dq("audit", "raw.orders", *D2)
    assert not is_open(shop, "raw.orders", *D2)


def test_a_wider_type_does_not_clear_an_overwritten_file(shop):
    [file] = stock(shop).glob("day=2026-01-02/*.parquet")
    shutil.rmtree(shop.root / "in")
    file.write_bytes(file.read_bytes().replace((20).to_bytes(8, "little"), (21).to_bytes(8, "little")))
    shop.dq("run")
    assert shop.states("raw.orders")[2] == "red"
    shop.land(3, "id,net", "1,1.5")
    shop.dq("run")
    assert shop.states("raw.orders")[2] == "red"


@pytest.mark.parametrize("command", ["audit", "rollback"])
def test_a_day_with_quarantined_rows_stays_yellow(shop, command):
    stock(shop, LOAD + "checks: [{name: big, type: rule, condition: net > 15, severity: quarantine}]")
    if command == "rollback":
        shop.land(2, "id,net", "1,100")
        shop.dq("run")
    assert shop.dq(command, "raw.orders", *D2).code == 0
    assert not is_open(shop, "raw.orders", *D2, "--block-on", "big")


def test_a_rollback_to_rows_of_the_old_sql_says_so(shop):
    stock(shop)
    shop.table("mart.day", DAYS, "select 2 * sum(net) as net from raw.orders")
    shop.run("mart.day", 2)
    assert shop.dq("rollback", "mart.day", *D2).code == 0
    assert not is_open(shop, "mart.day", *D2, "--block-on", "outdated")


def test_a_new_input_of_a_builder_is_an_edit(shop):
    for name in "ab":
        shop.table(f"raw.{name}", f"load: {{path: {name}.csv}}")
        shop.write(f"{name}.csv", "id\n1\n")
    shop.write(
        "tables/mart/p.py",
        "import polars as pl\ndef build(inputs, day):\n    return pl.concat(list(inputs.values()))\n",
    )
    for inputs in ("raw.a: {}", "raw.a: {}, raw.b: {}"):
        shop.table("mart.p", f"python: p.py:build\ninputs: {{{inputs}}}\n" + DAYS)
        shop.dq("run")
    assert not is_open(shop, "mart.p", *D2, "--block-on", "outdated", "--block-on", "stale")


def test_compaction_leaves_an_empty_day_green(shop):
    shop.table("raw.orders", LOAD + "allow_empty: true")
    shop.land(1, "id,net", "1,1")
    shop.land(2, "id,net")
    shop.run("raw.orders", 1, 2)
    DeltaTable(shop.root / ".dq/lake/raw/orders").optimize.z_order(["id"])
    assert shop.states("raw.orders") == {1: "green", 2: "green"}


def test_a_lost_file_does_not_make_another_day_red(shop):
    next(stock(shop).glob("day=2026-01-02/*.parquet")).unlink()
    shutil.rmtree(shop.root / "in")
    shop.land(3, "id,net", "1,1.5")
    shop.dq("run")
    assert shop.states("raw.orders") == {1: "green", 2: "red", 3: "green"}


def test_a_rolled_back_table_is_built_again_when_its_files_are_lost(shop):
    stock(shop)
    shop.table("mart.all", "", SUM)
    shop.dq("run")
    shop.land(2, "id,net", "1,999")
    shop.dq("run")
    assert shop.dq("rollback", "mart.all").code == 0
    shutil.rmtree(shop.root / ".dq/lake/mart/all")
    assert "needs a fix first" in shop.dq("run").out, "a plain run must not undo the rollback"
    assert shop.dq("run", "mart.all").code == 0


def test_the_view_has_no_green_for_a_day_outside_the_table(shop):
    stock(shop)
    shop.table("mart.day", DAYS.replace("01-01", "01-02"), SUM)
    shop.dq("run")
    assert not is_open(shop, "mart.day", "--partition", jan(1))
    assert shop.view()["mart.day"] == shop.states("mart.day")


def test_the_view_has_no_green_for_a_removed_table(shop):
    stock(shop)
    shutil.rmtree(shop.root / "tables/mart")
    shop.dq("run")
    assert "mart.day" not in shop.view()
    shop.table("mart.day", DAYS, SUM)
    shop.dq("run")
    assert set(shop.view()["mart.day"].values()) == {"green"}


def test_status_and_why_do_not_exit_0_for_a_partial_day_that_is_shut(shop, clock):
    shop.table("raw.orders", LOAD)
    clock("2026-01-02 10:00")
    today = shop.land(2, "id,net", "1,10")
    shop.run("raw.orders", 2)
    clock("2026-01-03 10:00")
    today.unlink()
    ran = shop.dq("run", "raw.orders", *D2).code
    assert (ran, shop.dq("status").code, shop.dq("why", "raw.orders", *D2).code) == (1, 1, 1)
