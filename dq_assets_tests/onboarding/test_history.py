"""An onboarded table is run on the data that it came from: no day is red, and the file's comments are true."""

import json
import random
import re
from collections import Counter
from datetime import date, timedelta

import pytest

from dq_assets.ledger.records import Run
from dq_assets.partitions import days_between
from dq_assets.runs.execute import run_table

DAYS = days_between(date(2025, 3, 1), date(2025, 3, 30))


def onboarded(shop, data="in", *options, last=DAYS[-1]):
    """The file's text as one line, and each day's light."""
    ended = shop.dq("onboard", shop.root / data, "--name", "raw.t", *options)
    assert ended.code == 0, ended.err
    project = shop.project
    table = project.table("raw.t")
    days = days_between(table.partition.start, last) if table.partition else [None]
    with project.engine() as engine, project.database.lease() as lease:
        lights = [attempt.light or attempt.outcome for attempt in run_table(project, engine, table, days, Run(), lease)]
    assert "red" not in lights
    return re.sub(r"\s*\n\s*(?:# )?", " ", table.path.read_text()), lights


def log(shop, days, rows=lambda day: 5, more=""):
    lines = (f"{day},{day:%d}{row},{row}\n" for day in days for row in range(rows(day)))
    shop.write("in/all.csv", "day,id,n\n" + "".join(lines) + more)


def daily(shop, text, name="{:%Y%m%d}.csv", days=DAYS):
    for day in days:
        shop.write(f"in/{name.format(day)}", text(day))


def test_a_rare_empty_day_is_waived_and_the_next_is_red(shop):
    log(shop, [day for day in DAYS if day.day != 12])
    text, lights = onboarded(shop)
    assert (Counter(lights), "on 29 of the 30 days" in text) == ({"green": 29, "missing": 1}, True)
    log(shop, [*DAYS, date(2025, 4, 1)])
    assert shop.dq("run", "--from", "2025-03-31", "--to", "2025-03-31", "--dry-run", "--json").json[0]["light"] == "red"


def test_frequent_empty_days_are_missing_and_weekends_closed(shop):
    log(shop, [day for day in DAYS if day.weekday() < 5 and day.day % 4])
    text, lights = onboarded(shop, last=date(2025, 3, 27))
    assert (set(lights), f"as {lights.count('missing')} days had none" in text) == (
        {"green", "missing", "closed"},
        True,
    )


@pytest.mark.parametrize("every", [3, 25])
def test_files_with_only_a_header(shop, every):
    daily(shop, lambda day: "id,n\n" + "1,2\n2,3\n" * bool(day.day % every))
    assert Counter(onboarded(shop)[1]) == {"green": 30 - 30 // every, "yellow": 30 // every}


def test_a_column_that_comes_is_not_required_before(shop):
    daily(shop, lambda day: "id,n\n1,2\n2,3\n" if day.day < 9 else "id,n,late\n1,2,5\n2,3,6\n")
    text, lights = onboarded(shop)
    assert ("not every day has these: late." in text, lights.count("green")) == (True, 29)


def test_a_column_that_goes_is_not_required_after(shop):
    daily(shop, lambda day: "id,n\n1,2\n2,3\n" if day.day > 9 else "id,n,old\n1,2,5\n2,3,6\n")
    text, lights = onboarded(shop)
    assert ("columns: {id: bigint, n: bigint}" in text, lights) == (True, ["yellow"] * 9 + ["green"] * 21)


def test_rows_of_another_day_are_quarantined(shop):
    daily(
        shop,
        lambda day: "at,n\n" + "".join(f"{day + timedelta(row if day.day == 7 else 0)},{row}\n" for row in range(9)),
    )
    text, lights = onboarded(shop)
    assert ("that of their file: 8." in text, lights.index("yellow"), lights.count("green")) == (True, 6, 29)


def test_rows_with_no_date_or_a_wrong_one_are_counted(shop):
    log(shop, DAYS, more=",x1,1\n1970-01-01,x2,1\n1970-01-01,x3,1\n")
    text, _ = onboarded(shop)
    assert ("Rows with no date: 1." in text, "no day loads: 2." in text, "from 150 rows" in text) == (True, True, True)


def test_a_date_in_the_future_does_not_make_the_days_before_it_red(shop):
    log(shop, DAYS, more="2099-01-01,x,1\n")
    assert onboarded(shop, last=date(2025, 6, 1))[1][-1] == "missing"


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_faults_in_the_history(shop, seed):
    draw = random.Random(seed)
    odds = {fault: draw.choice([0, 0.05, 0.4]) for fault in ("gap", "empty", "extra", "twice", "null", "text")}

    def text(day):
        has = {fault for fault, share in odds.items() if draw.random() < share}
        rows = [
            f"{day},{'' if 'null' in has and not row else row},{'x' if 'text' in has else row - 3}{',1' * ('extra' in has)}\n"
            for row in range(0 if "empty" in has else draw.randint(1, 30))
        ]
        return f"day,id,n{',extra' * ('extra' in has)}\n" + "".join(rows * (1 + ("twice" in has)))

    name = "{:%d.%m.%Y}.csv" if seed % 2 else "{0.day}x.csv"
    daily(shop, text, name, [day for day in DAYS[:16] if draw.random() >= odds["gap"]])
    assert {"green", "yellow"} & set(onboarded(shop, last=DAYS[15])[1])


def test_open_names_are_settled_by_the_rows_or_by_the_user(shop):
    daily(shop, lambda day: "n\n1\n2\n", "{:%d-%m-%Y}.csv", DAYS[:9])
    error = shop.dq("onboard", shop.root / "in", "--name", "raw.t").err
    assert ("%d-%m-%Y" in error, "%m-%d-%Y" in error, shop.project.tables) == (True, True, {})
    assert onboarded(shop, "in/{date:%d-%m-%Y}.csv", last=DAYS[8])[1] == ["green"] * 9
    (shop.root / "tables/raw/t.yaml").unlink()
    daily(shop, lambda day: f"n,at\n1,{day} 10:00:00\n", "{:%d-%m-%Y}.csv", DAYS[:9])
    shop.dq("onboard", shop.root / "in", "--name", "raw.u")
    assert shop.project.table("raw.u").file.load.path == "in/{date:%d-%m-%Y}.csv"


def test_a_file_with_no_day_among_daily_ones_is_named(shop):
    daily(shop, lambda day: "n\n1\n")
    shop.write("in/latest.csv", "n\n1\n")
    assert "latest.csv has none" in shop.dq("onboard", shop.root / "in", "--name", "raw.t").err


@pytest.mark.parametrize(
    ("path", "error"), [("in/{date}.csv", "No file has such a name"), ("in/{date:%Y%m}*", "must name one day")]
)
def test_a_wrong_path_is_refused(shop, path, error):
    daily(shop, lambda day: "n\n1\n")
    assert error in shop.dq("onboard", shop.root / path, "--name", "raw.t").err


def test_a_named_column_that_is_not_the_files_day_splits_the_rows(shop):
    daily(shop, lambda day: f"sold,n\n{day - timedelta(1)},1\n{day - timedelta(1)},2\n")
    assert set(onboarded(shop, "in", "--date-column", "sold", last=DAYS[-2])[1]) == {"green"}
    assert shop.project.table("raw.t").file.load.path == "in"


def test_na_is_not_taken_from_namibia(shop):
    shop.write("in/a.csv", "country,net\nNA,1\nDK,NA\nSE,2\n")
    assert "may be a code in country" in onboarded(shop)[0]
    assert shop.rows("select count(country) from raw.t") == [(3,)]


def test_a_query_is_tried_on_what_is_published(shop):
    log(shop, DAYS[:5], lambda day: day.day + 2)
    onboarded(shop, last=DAYS[4])
    for name, query in (("some", "select n from raw.t where n > 4"), ("all", "select n from raw.t")):
        shop.dq("onboard", query, "--name", f"mart.{name}")
    assert [shop.project.table(f"mart.{name}").checks[0].severity for name in ("some", "all")] == ["warn", "block"]
    assert "would be red on 2025-03-01" in shop.dq("onboard", "select nope from raw.t", "--name", "mart.bad").err
    assert not list(shop.root.glob("tables/mart/bad*"))


def event(day, number):
    device = {"os": ["ios", "android"][number % 2], **({"model": "m"} if 3 <= day.day <= 5 else {})}
    lines = [{"qty": 1 + line, "unit": "kg", "phone": "555 0100"} for line in range(number % 3)]
    meta = {"id": f"e{day.day}-{number}", "at": f"{day}T10:00:00Z"}
    return {"meta": meta, "device": device, "user": {"email": f"{number}@example.com"}, "lines": lines}


@pytest.mark.parametrize("name", ["{:%d%b%Y}.jsonl", "part{0.day}.jsonl"])
def test_nested_events_with_a_field_that_comes_and_goes(shop, name):
    def land(change=lambda row: row, days=DAYS[:8]):
        daily(shop, lambda day: "".join(json.dumps(change(event(day, n))) + "\n" for n in range(70)), name, days)

    land()
    text, _ = onboarded(shop, last=DAYS[7])
    file = shop.project.table("raw.t").file
    assert (file.partition.column, file.drift.dimensions, file.sensitive) == (
        "meta.at",
        (("device.os",),),
        ("user.email", "lines[].phone"),
    )
    assert ("555" in text, "Not every day has these: device.model." in text) == (False, "%" in name)
    land(
        lambda row: {**row, "meta": {**row["meta"], "id": "x"}, "lines": [{"qty": -1, "unit": "t", "phone": ""}]},
        DAYS[8:9],
    )
    [day] = shop.dq("run", "--from", DAYS[8], "--to", DAYS[8], "--dry-run", "--json").json
    assert set(day["failed_checks"]) == {"unique_meta_id", "non_negative_lines_qty", "containment_lines_unit"}


@pytest.mark.parametrize("clock", ["", " 10:30"])
def test_styles_that_only_later_days_show_are_written_down(shop, clock):
    daily(shop, lambda day: f"at;net\n{day:%d.%m.%Y}{clock};{'2,500' if day.day < 9 else '1.234,50'}\n", days=DAYS[:14])
    assert set(onboarded(shop, last=DAYS[13])[1]) == {"green"}
    assert shop.rows('select min(net) * 10, count(distinct cast("at" as date)) from raw.t') == [(25, 14)]


def test_the_keys_of_a_sensitive_object_are_not_written(shop):
    shop.write("in/a.jsonl", '{"n": 1, "user": {"emails": {"ana@example.com": true}}}\n')
    text, lights = onboarded(shop)
    assert ("ana@" in text, lights) == (False, ["green"])


def test_rows_that_are_all_to_come_have_no_history(shop):
    log(shop, days_between(date(2990, 1, 1), date(2990, 1, 5)))
    assert shop.dq("onboard", shop.root / "in", "--name", "raw.t").code == 0


def test_no_personal_value_becomes_a_day_or_a_listed_value(shop):
    rows = "".join(f"{row},1971-03-{13 + row % 5},1971-03-{13 + row % 5},hush{row % 2}\n" for row in range(200))
    shop.write("in/all.csv", f"id,date_of_birth,dob,api_key\n{rows}")
    text, _ = onboarded(shop)
    assert "sensitive: [date_of_birth, dob, api_key]" in text
    assert not re.search("1971|hush", text)
