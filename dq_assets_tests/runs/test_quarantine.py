import pytest

from dq_assets_tests.shop import LOADED, result

CHECKS = """\
checks:
  - {name: once, type: unique, column: id, severity: quarantine}
  - {name: positive, type: non_negative, column: n, severity: quarantine}
  - {type: min, column: n, min: 0}
"""


def land(shop, *bad, good=200):
    shop.land(1, "id,n", *(f"{id_},1" for id_ in range(1000, 1000 + good)), *bad)
    return shop.run("raw.t", 1)[0]


def test_every_bad_row_is_kept_with_its_checks_and_the_rest_are_judged_alone(shop):
    shop.table("raw.t", LOADED + CHECKS)
    attempt = land(shop, "1,5", "1,-5", "2,-1")
    assert (attempt.light, attempt.rows, attempt.quarantined, result(attempt, "min_n").value) == ("yellow", 200, 3, 1)
    assert shop.rows("select id, n, dq_failed_checks from raw.t__quarantine order by all") == [
        (1, -5, ["once", "positive"]),
        (1, 5, ["once"]),
        (2, -1, ["positive"]),
    ]
    assert len(shop.rows(result(attempt, "positive").query)) == 2
    assert land(shop).light == "green"
    assert shop.rows("select id from raw.t__quarantine") == []


@pytest.mark.parametrize(
    ("setting", "bad", "light"),
    [("", 20, "yellow"), ("", 30, "red"), ("max_quarantined: 20%", 30, "yellow"), ("max_quarantined: 0.001", 1, "red")],
)
def test_past_a_share_the_partition_is_red(shop, setting, bad, light):
    shop.table("raw.t", LOADED + CHECKS + setting)
    assert land(shop, *(f"{id_},-1" for id_ in range(bad))).light == light
    assert shop.rows("select count(*) from raw.t__quarantine") == [(bad,)]


def test_a_quarantining_check_that_cannot_run_is_red(shop):
    shop.table("raw.t", LOADED + "checks: [{type: rule, condition: nope > 0, severity: quarantine}]")
    assert land(shop).light == "red"


def test_rows_of_another_day_can_be_quarantined(shop):
    shop.table("raw.t", LOADED.replace("start:", "outside: quarantine, start:") + "columns: {day: date, n: int}")
    shop.land(1, "day,n", *["2026-01-01,1"] * 5, "2026-01-02,2", "soon,3")
    assert shop.dq("run", "--partition", "2026-01-01").code == 0
    assert shop.rows("select distinct day, n from raw.t") == [("2026-01-01", 1)]
    assert shop.rows("select day from raw.t__quarantine order by n") == [("2026-01-02",), ("soon",)]
