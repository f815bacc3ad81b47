"""What other tools, and people, do to the lake."""

import shutil

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

import dq_assets
from dq_assets.scheduler.tick import run_tick
from dq_assets_tests.faults.test_ageing import forget_history
from dq_assets_tests.shop import DAILY, LOADED, Shop, jan

THREE = DAILY.replace("01-09", "01-03")
D2 = ("--partition", jan(2))


@pytest.fixture
def shop(shop):
    shop.table("raw.orders", LOADED.replace("01-09", "01-03") + "checks: [{type: non_negative, column: net}]")
    shop.table("mart.all", "", "select sum(net) as net from raw.orders")
    for day in (1, 2, 3):
        shop.land(day, "id,net", "1,10", "2,20")
    shop.run("raw.orders", 1, 2, 3)
    shop.run("mart.all")
    return shop


@pytest.fixture
def folder(shop):
    return shop.root / ".dq/lake/raw/orders"


def append(folder, net=5, day=2):
    write_deltalake(
        folder,
        pl.DataFrame({"id": [3], "net": [net], "day": [day and jan(day)]}, {"id": int, "net": int, "day": pl.Date}),
        mode="append",
    )


def overwrite_file(folder):
    [file] = folder.glob("day=2026-01-02/*.parquet")
    file.write_bytes(file.read_bytes().replace((20).to_bytes(8, "little"), (21).to_bytes(8, "little")))


CHANGES = {
    "append": append,
    "update": lambda folder: DeltaTable(folder).update({"net": "net + 1"}, predicate="day = '2026-01-02'"),
    "delete": lambda folder: DeltaTable(folder).delete("day = '2026-01-02' and id = 1"),
    "delete the day": lambda folder: DeltaTable(folder).delete("day = '2026-01-02'"),
    "lose a file": lambda folder: next(folder.glob("day=2026-01-02/*.parquet")).unlink(),
    "overwrite a file": overwrite_file,
    "append, then compact": lambda folder: (append(folder), DeltaTable(folder).optimize.compact()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_shuts_its_day_and_alerts_and_no_total_does_without_it(shop, folder, change):
    shop.dq("run")
    (shop.root / "in/2026-01-02.csv").rename(archived := shop.root / "archived.csv")
    CHANGES[change](folder)
    assert "1 red" in shop.dq("status").out
    assert (shop.states("raw.orders"), shop.states("mart.all")) == (
        {1: "green", 2: "red", 3: "green"},
        {None: "blocked"},
    )
    assert [bool(dq_assets.gate("raw.orders", jan(day), project=shop.root)) for day in (1, 2)] == [True, False]
    assert (shop.dq("run").code, shop.rows("select net from mart.all")) == (1, [(90,)])
    assert shop.view() == {"raw.orders": {1: "green", 2: "red", 3: "green"}, "mart.all": {None: "blocked"}}
    assert shop.open_alerts() == ["raw.orders was changed in the lake from outside on 2026-01-02"]
    archived.rename(shop.root / "in/2026-01-02.csv")
    assert (shop.dq("run").code, shop.open_alerts()) == (0, [])
    assert pl.read_delta(folder)["net"].sum() == 90


def test_compaction_changes_nothing(shop, folder):
    DeltaTable(folder).optimize.z_order(["id"])
    DeltaTable(folder).vacuum(0, dry_run=False, enforce_retention_duration=False)
    shutil.rmtree(shop.root / "in")
    assert (set(shop.states("raw.orders").values()), shop.states("mart.all")) == ({"green"}, {None: "green"})
    assert "Nothing is missing" in shop.dq("run").out
    forget_history(folder)
    assert shop.rows("select day, sum(net) from raw.orders group by 1 order by 1") == [
        (str(jan(d)), 30) for d in (1, 2, 3)
    ]
    assert (shop.lights("mart.all"), shop.open_alerts()) == (["green"], [])


def test_a_compacted_version_can_be_rolled_back_to(shop, folder):
    DeltaTable(folder).optimize.z_order(["id"])
    DeltaTable(folder).vacuum(0, dry_run=False, enforce_retention_duration=False)
    shop.land(2, "id,net", "1,666")
    shop.run("raw.orders", 2)
    assert (shop.dq("rollback", "raw.orders", *D2).code, pl.read_delta(folder)["net"].sum()) == (0, 90)


def test_a_wider_type_of_our_own_is_no_outside_change(shop):
    shop.land(3, "id,net", "1,1.5")
    shop.run("raw.orders", 3)
    assert set(shop.states("raw.orders").values()) == {"green"}


@pytest.mark.parametrize("rewrite", ["a wider type", "compaction", "compaction and vacuum"])
def test_a_rewrite_does_not_clear_a_file_that_was_overwritten(shop, folder, rewrite):
    overwrite_file(folder)
    shop.dq("gate", "raw.orders", *D2)
    if rewrite == "a wider type":
        shop.land(3, "id,net", "1,1.5")
        shop.run("raw.orders", 3)
    else:
        DeltaTable(folder).optimize.z_order(["id"])
        DeltaTable(folder).vacuum(0, dry_run="vacuum" not in rewrite, enforce_retention_duration=False)
    assert shop.states("raw.orders") == {1: "green", 2: "red", 3: "green"}


def test_a_sensor_does_not_take_back_what_another_ledger_published(shop):
    shop.write("dq.yaml", "sensors: {settle: 0s}")
    other = Shop(shop.root.with_name("other"), f"lake: {shop.root}/.dq/lake")
    other.table("raw.orders", LOADED)
    other.land(2, "id,net", "1,1")
    other.run("raw.orders", 2)
    assert (run_tick(shop.project, {}, {}).starts, shop.states("raw.orders")[2]) == ({}, "red")
    assert (shop.dq("run").code, shop.rows("select net from mart.all")) == (0, [(90,)])


def test_an_older_version_that_is_restored_is_a_change(shop, folder):
    version = DeltaTable(folder).version()
    shop.land(2, "id,net", "1,11")
    shop.run("raw.orders", 2)
    DeltaTable(folder).restore(version)
    assert shop.states("raw.orders") == {1: "green", 2: "red", 3: "green"}


def test_files_that_come_back_open_the_gate_again(shop, folder):
    folder.rename(away := folder.with_name("away"))
    assert (shop.dq("gate", "raw.orders", *D2).code, len(shop.open_alerts())) == (1, 1)
    shutil.rmtree(folder, ignore_errors=True)
    away.rename(folder)
    assert (shop.dq("gate", "raw.orders", *D2).code, shop.open_alerts()) == (0, [])


@pytest.mark.parametrize("day", [None, 9])
def test_rows_of_no_day_of_the_table_alert(shop, folder, day):
    append(folder, day=day)
    shop.dq("run", "raw.orders")
    assert (shop.dq("gate", "raw.orders", *D2).code, len(shop.open_alerts())) == (0, 1)
    DeltaTable(folder).delete("id = 3")
    assert (shop.dq("run").code, shop.open_alerts()) == (0, [])


@pytest.mark.parametrize("command", ["audit", "run"])
@pytest.mark.parametrize(("net", "state", "total"), [(5, "green", 95), (-5, "red", 90)])
def test_a_changed_day_is_audited_where_it_lies(shop, folder, command, net, state, total):
    shutil.rmtree(shop.root / "in")
    append(folder, net)
    shop.dq(command, "raw.orders", *D2)
    shop.dq("run")
    assert (shop.states("raw.orders")[2], shop.rows("select net from mart.all")) == (state, [(total,)])


def test_an_audit_is_not_undone_by_a_source_that_has_not_changed(shop, folder):
    DeltaTable(folder).delete("day = '2026-01-02' and id = 1")
    assert shop.dq("audit", "raw.orders", *D2).code == shop.dq("run").code == 0
    assert shop.rows("select net from mart.all") == [(80,)]


def test_lost_rows_are_given_up_only_by_a_waiver(shop, folder):
    CHANGES["lose a file"](folder)
    assert (shop.dq("audit", "raw.orders", *D2).code, shop.rows("select net from mart.all")) == (1, [(90,)])
    assert shop.dq("waive", "raw.orders", *D2, "--reason", "It is gone").code == 0
    assert shop.rows("select net from mart.all") == [(60,)]


def test_a_rollback_undoes_an_outside_change(shop, folder):
    append(folder)
    assert (shop.dq("rollback", "raw.orders", *D2).code, pl.read_delta(folder)["net"].sum()) == (0, 90)


def test_a_ledger_is_refused_another_lake_but_follows_its_own(shop):
    shutil.copytree(shop.root / ".dq/lake", shop.root / "copy")
    for lake in ("empty", "copy"):
        shop.write("dq.yaml", f"lake: {lake}")
        assert "The ledger belongs to the lake at .dq/lake" in shop.dq("query", "select * from raw.orders").err
    shutil.rmtree(shop.root / ".dq/lake")
    assert "Nothing is missing" in shop.dq("run").out
    shutil.copytree(shop.root, other := shop.root.with_name("other"))
    assert "Nothing is missing" in Shop(other, "lake: copy").dq("run").out


def test_status_and_pages_write_nothing(shop, folder):
    from dq_assets.ledger.records import Attempt, Run
    from dq_assets.portal.context import Portal
    from dq_assets.portal.pages import page_at

    def stored():
        files = (file for file in shop.root.rglob("*") if file.is_file() and not file.name.startswith("ledger.db"))
        ledger = list(shop.ledger().iterdump())
        return {file: file.stat().st_mtime_ns for file in files}, ledger

    append(folder)
    shop.project.attempts.start([Attempt("raw.orders", jan(1), Run(), "gone")])
    before, portal = stored(), Portal(shop.root, patience=60)
    assert [shop.dq(*each).code for each in (["status"], ["status", "--json"], ["why", "mart.all"])] == [1, 1, 1]
    for path in ("", "kpis", "volumes", "tables/raw.orders", "tables/raw.orders/days/2026-01-02"):
        page_at(portal, path)
    assert (page_at(portal, "").values["stopped"], stored()) == (2, before)
