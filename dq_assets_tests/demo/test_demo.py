from dq_assets.status.state import STOPPED
from dq_assets_tests.shop import dq


def test_the_demo_finds_the_real_defects(tmp_path):
    ended = dq("demo", tmp_path / "demo", "--no-serve")
    assert ended.code == 0, ended.err
    status = dq("status", "--project", tmp_path / "demo", "--json").json
    stopped = {(each["table"], each["partition"][5:]) for each in status if each["state"] in STOPPED}
    assert stopped == {
        *(
            (table, day)
            for table in ("raw.weather", "rollup.weather", "mart.daily_operations")
            for day in ("11-03", "12-31")
        ),
        *((table, "11-28") for table in ("raw.flights", "rollup.departures", "mart.daily_operations")),
    }
    assert "known_plane" in ended.out
    storms = {
        each["first_date"]
        for each in dq("incidents", "--project", tmp_path / "demo", "--json").json
        if each["monitor"] == "null_rate"
    }
    assert storms >= {"2013-12-05", "2013-12-10", "2013-12-14"}
