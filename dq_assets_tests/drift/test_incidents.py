import polars as pl
import pytest

from dq_assets import DqError
from dq_assets_tests.drift.days import alert_days, day, near, orders, replay, spoil
from dq_assets_tests.shop import dq

ROWS = orders(near(900, 42))
IN_RIBE = pl.col("city") == "Ribe"
BY_BOTH = {"dimensions": ["city", "status"]}


@pytest.mark.parametrize(
    ("column", "value", "share", "monitor"),
    [
        ("net", None, 3, "null_rate"),
        ("net", 0, 5, "zero_rate"),
        ("net", pl.col("net") * 100, 1, "mean"),
        ("net", -pl.col("net"), 8, "negative_rate"),
    ],
)
def test_one_fault_is_one_incident_that_names_its_column_and_segment(column, value, share, monitor):
    rows = spoil(ROWS, column, value, [35, 36], IN_RIBE & (pl.col("order_id") % share == 0))
    [incident] = replay(rows, **BY_BOTH).to_dict()["incidents"]
    wanted = {
        "first_date": "2026-02-09",
        "last_date": "2026-02-10",
        "columns": [column],
        "monitor": monitor,
        "status": "closed",
    }
    assert incident.items() >= {**wanted, "segment": {"city": "Ribe"}}.items()


def test_the_sentence_gives_the_value_and_what_is_usual():
    [incident] = replay(spoil(ROWS, "net", None, [35], IN_RIBE), **BY_BOTH).incidents
    assert incident["sentence"] == "net is missing in 100% of rows at city=Ribe; 0% is usual."


def test_two_causes_on_one_day_are_two_incidents():
    rows = spoil(
        spoil(ROWS, "net", None, [35], IN_RIBE),
        "status",
        pl.lit("PAID"),
        [35],
        (pl.col("status") == "paid") & (pl.col("city") == "Odense"),
    )
    found = {(each["column"], each["segment"]["city"]) for each in replay(rows, dimensions=["city"]).incidents}
    assert found == {("net", "Ribe"), ("status", "Odense")}


def test_doubled_rows_are_found_as_repeats():
    rows = pl.concat([ROWS, ROWS.filter(IN_RIBE & (pl.col("day") == day(35)) & (pl.col("order_id") % 5 == 0))])
    [incident] = replay(rows, **BY_BOTH).incidents
    assert (incident["monitor"], incident["segment"]) == ("duplicate_rate", {"city": "Ribe"})


@pytest.mark.parametrize("value", [None, pl.col("net") * 3])
def test_a_lasting_fault_is_never_learned_and_notifies_once(value):
    rows = spoil(orders(near(300, 150)), "net", value, range(30, 150), pl.col("order_id") % 3 > 0)
    report = replay(rows)
    [incident] = report.incidents
    assert (incident["last_date"], incident["status"], alert_days(report)) == (str(day(149)), "open", [30])


def test_a_holiday_may_be_empty():
    counts = near(300, 95)
    counts[88] = 0  # Good Friday.
    assert (alert_days(replay(orders(counts))), alert_days(replay(orders(counts), holidays="DK"))) == ([88], [])


def test_sensitivity_moves_the_limits():
    rows = orders([*near(2000, 60), 1600])
    assert [alert_days(replay(rows, sensitivity=each)) for each in ("low", "high")] == [[], [60]]


def test_a_detector_of_ones_own():
    def generous(history, days):
        return history[:, -1], history[:, -1] - 1e6, history[:, -1] + 1e6

    rows = orders([*near(500, 30), 200])
    assert (alert_days(replay(rows)), alert_days(replay(rows, detector=generous))) == ([30], [])
    with pytest.raises(DqError, match="must return expected, lower and upper"):
        replay(rows, detector=lambda history, days: history)


def test_the_command_reads_a_file_and_exits_with_1_on_drift(tmp_path):
    spoil(ROWS, "net", None, [35], IN_RIBE).write_csv(path := tmp_path / "orders.csv", separator=";")
    ended = dq("drift", path, "--date-column", "DAY", "--dimension", "city,status", "--dimension", "city", "--json")
    assert ended.code == 1
    assert (
        ended.json["alerts"][0].items()
        >= {"date": "2026-02-09", "incident": 1, "column": "net", "segment": {"city": "Ribe"}}.items()
    )
    assert (
        "net is missing in 100% of rows at city=Ribe"
        in dq("drift", path, "--date-column", "day", "--dimension", "city").out
    )
    assert "Did you mean `city`?" in dq("drift", path, "--date-column", "day", "--dimension", "citty").err


def test_rows_with_no_date_or_a_stray_one_are_noted():
    rows = spoil(
        spoil(ROWS, "day", None, [3], pl.col("order_id") % 100 == 0),
        "day",
        pl.date(1970, 1, 1),
        [0],
        pl.col("order_id") == 0,
    )
    report = replay(rows)
    assert len(report.days) == 42
    assert "rows are left out" in report.notes[0]["note"]


def test_an_open_incident_does_not_swallow_another_fault_in_its_column():
    rows = spoil(orders(near(500, 60)), "net", None, range(30, 60), pl.col("order_id") % 10 == 0)
    assert alert_days(replay(spoil(rows, "net", pl.col("net") * 100, range(50, 60)))) == [30, 50]


@pytest.mark.parametrize("value", [pl.lit(1.0), 7.45 + (pl.col("day").dt.day() % 5) / 1000])
def test_a_value_that_is_the_same_all_day_is_still_followed(value):
    assert alert_days(replay(spoil(orders([50] * 40).with_columns(rate=value), "rate", 0, [35]))) == [35]


def test_a_weekly_table_is_judged():
    rows = orders([300 * (at % 7 == 0) for at in range(141)])
    assert alert_days(replay(spoil(rows, "net", None, [133]))) == [133]


def test_one_of_many_one_row_segments_may_not_vanish():
    rows = pl.DataFrame(
        [(day(at), store) for at in range(30) for store in range(80) if (at, store) != (25, 7)],
        ["day", "store_id"],
        orient="row",
    )
    assert [each["segment"] for each in replay(rows, dimensions=["store_id"]).incidents] == [{"store_id": 7}]
