"""Sources that lose their old rows, and sources whose rows are deleted or quietly changed."""

import os
import sqlite3

import pytest

from dq_assets_tests.shop import DAILY, jan

THREE = DAILY.replace("01-09", "01-03")
D1 = ("--partition", jan(1))
ROWS = [(1, 1), (1, 2), (2, 3), (2, 4), (3, 5), (3, 6)]


def export(shop, rows):
    shop.write("all.csv", "day,id\n" + "".join(f"{jan(day)},{id_}\n" for day, id_ in rows))


def database(shop, rows):
    with sqlite3.connect(shop.root / "s.sqlite") as connection:
        connection.executescript("drop table if exists t; create table t(day text, id integer)")
        connection.executemany("insert into t values (?, ?)", [(str(jan(day)), id_) for day, id_ in rows])


def files(shop, rows):
    wanted = {shop.root / f"in/{jan(day)}/{id_}.csv": f"day,id\n{jan(day)},{id_}\n" for day, id_ in rows}
    for file in set(shop.root.glob("in/*/*.csv")) - wanted.keys():
        file.unlink()
    for file, text in wanted.items():
        if not file.exists():
            shop.write(file, text)


SOURCES = {
    "export": ("path: all.csv", export),
    "database": ("url: 'sqlite:///s.sqlite', table: t", database),
    "a folder a day": ("path: 'in/{date}'", files),
    "one folder": ("path: in", files),
}


def loaded(shop, source, more="", rows=ROWS):
    keys, write = SOURCES[source]
    shop.table("raw.t", f"load: {{{keys}{more}}}\ncolumns: {{day: date, id: bigint}}\n{THREE}")
    write(shop, rows)
    return shop.dq("run")


def ids(shop):
    return [id_ for (id_,) in shop.rows("select id from raw.t order by 1")]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("rolling", "state", "first"), [("", "red", 1), (", rolling: true", "green", 1), (", rolling: false", "green", 2)]
)
def test_a_day_that_partly_ages_out_shrinks_only_if_the_table_says_so(shop, source, rolling, state, first):
    loaded(shop, source, rolling)
    loaded(shop, source, rolling, ROWS[1:])
    assert (shop.states("raw.t"), ids(shop)) == ({1: state, 2: "green", 3: "green"}, list(range(first, 7)))
    shop.run("raw.t", 1)
    assert ids(shop)[0] == first, "nor does a backfill shrink it"


@pytest.mark.parametrize("source", SOURCES)
def test_a_window_that_moves_on_leaves_every_day_whole(shop, source):
    for first in range(6):
        assert loaded(shop, source, ", rolling: true", ROWS[first:]).code == 0
    assert ids(shop) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("command", "first"), [(["waive", "--reason", "Deleted"], 2), (["rollback"], 1)])
def test_a_person_settles_it(shop, command, first):
    loaded(shop, "export")
    loaded(shop, "export", rows=ROWS[1:])
    assert "as if they had aged out" in shop.dq("why", "raw.t", *D1).out
    assert shop.dq(command[0], "raw.t", *D1, *command[1:]).code == shop.dq("run").code == 0
    assert ids(shop)[0] == first


def test_late_files_do_not_make_up_for_archived_ones(shop):
    loaded(shop, "a folder a day")
    assert loaded(shop, "a folder a day", rows=[*ROWS[1:], (1, 7), (1, 8)]).code == 1


@pytest.mark.parametrize("source", ["export", "database"])
def test_a_correction_is_applied(shop, source):
    loaded(shop, source)
    assert loaded(shop, source, rows=[(1, 1), (1, 9), (2, 3), (3, 5), (3, 6)]).code == 0
    assert ids(shop) == [1, 3, 5, 6, 9]


def test_a_whole_day_that_is_deleted_from_a_database_is_red(shop):
    loaded(shop, "database")
    loaded(shop, "database", rows=[*ROWS[:2], *ROWS[4:]])
    assert (shop.states("raw.t")[2], shop.open_alerts()) == (
        "red",
        ["raw.t is red and was withheld on 2026-01-02: not_emptied"],
    )


@pytest.mark.parametrize("source", ["export", "database"])
def test_a_day_that_has_not_come_is_missing_whatever_the_checks(shop, source):
    keys, write = SOURCES[source]
    shop.table("raw.t", f"load: {{{keys}}}\n{THREE}checks: [{{type: size}}, {{type: unique, column: id}}]")
    write(shop, ROWS[:2])
    assert (shop.lights("raw.t", 1, 2, 3), shop.open_alerts()) == (["green", "missing", "missing"], [])


def test_a_day_that_was_passed_over_is_red_only_if_a_check_asks_for_rows(shop):
    export(shop, [*ROWS[:2], *ROWS[4:]])
    for check, light in (("{type: unique, column: id}", "missing"), ("{type: size}", "red")):
        shop.table("raw.t", f"load: {{path: all.csv}}\n{THREE}checks: [{check}]")
        assert shop.lights("raw.t", 2) == [light]


@pytest.mark.parametrize("source", ["export", "database", "a folder a day"])
def test_an_external_verdict_ends_with_its_data_though_size_and_time_are_the_same(shop, source):
    keys, write = SOURCES[source]
    shop.table("ext.t", f"external: {{{keys}}}\n{THREE}checks: [{{type: max, column: id, max: 6}}]")
    write(shop, ROWS)
    shop.run("ext.t", 1, 2, 3)
    [file] = [*shop.root.glob("all.csv"), *shop.root.glob("s.sqlite"), *shop.root.glob("in/*/1.csv")]
    before = file.stat()
    if source == "database":
        sqlite3.connect(file).executescript("update t set id = 9 where id = 1")
    else:
        file.write_text(file.read_text().replace(",1\n", ",9\n"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (shop.states("ext.t"), "1 stale" in shop.dq("status").out) == ({1: "stale", 2: "green", 3: "green"}, True)
    assert [shop.dq("gate", "ext.t", "--partition", jan(day)).code for day in (1, 2)] == [1, 0]


@pytest.mark.parametrize(
    ("kind", "title"), [("load", "The source of raw.t cannot be read"), ("external", "raw.t has lost its source")]
)
def test_a_source_that_vanishes_alerts_until_it_is_back(shop, kind, title):
    shop.table("raw.t", f"{kind}: {{path: all.csv}}")
    for present in (True, False, True):
        export(shop, ROWS) if present else (shop.root / "all.csv").unlink()
        assert (shop.dq("run").code == 0, shop.open_alerts()) == (present, [] if present else [title])


def test_a_red_day_whose_rows_are_then_deleted_is_missing_and_not_run_again(shop):
    shop.table("raw.t", f"load: {{{SOURCES['database'][0]}}}\n{THREE}checks: [{{type: unique, column: id}}]")
    for rows in ([*ROWS, (3, 6)], ROWS[:4]):
        database(shop, rows)
        shop.dq("run")
    assert (shop.states("raw.t")[3], "Nothing is missing" in shop.dq("run").out) == ("missing", True)


@pytest.mark.parametrize("source", SOURCES)
def test_late_rows_for_an_aged_day_are_told_and_load_once_it_is_whole(shop, source):
    loaded(shop, source, ", rolling: true")
    assert loaded(shop, source, ", rolling: true", ROWS[1:]).code == 0
    assert (loaded(shop, source, ", rolling: true", [*ROWS[1:], (1, 7)]).code, ids(shop)) == (1, [1, 2, 3, 4, 5, 6])
    assert (loaded(shop, source, ", rolling: true", [*ROWS, (1, 7)]).code, ids(shop)) == (0, [1, 2, 3, 4, 5, 6, 7])


@pytest.mark.parametrize("source", ["export", "a folder a day", "one folder"])
def test_late_rows_do_not_replace_a_day_that_was_seen_to_have_gone(shop, source):
    loaded(shop, source)
    loaded(shop, source, rows=ROWS[2:])
    assert (loaded(shop, source, rows=[*ROWS[2:], (1, 7), (1, 8)]).code, ids(shop)) == (1, [1, 2, 3, 4, 5, 6])


def test_a_window_moves_quietly_over_a_day_with_quarantined_rows(shop):
    checks = "checks: [{type: rule, name: two, condition: id <> 2, severity: quarantine}]"
    shop.table("raw.t", f"load: {{path: all.csv, rolling: true}}\n{THREE}{checks}")
    for rows in (ROWS, ROWS[1:]):
        export(shop, rows)
        assert shop.dq("run").code == 0
    assert (shop.states("raw.t")[1], ids(shop)) == ("yellow", [1, 3, 4, 5, 6])


def test_a_late_file_is_loaded_into_a_day_whose_files_the_ledger_never_knew(shop):
    loaded(shop, "a folder a day", ", rolling: true")
    attempts = shop.project.attempts
    attempts.amend({id_: {"source_files": None, "digest": None} for id_ in attempts.published_ids("raw.t").values()})
    assert (loaded(shop, "a folder a day", ", rolling: true", [*ROWS, (1, 7)]).code, ids(shop)[-1]) == (0, 7)
