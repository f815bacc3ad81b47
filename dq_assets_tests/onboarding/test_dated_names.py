import random
from datetime import date, timedelta

import pytest

from dq_assets.config.dated_paths import dated
from dq_assets.onboarding.sample import daily_files
from dq_assets.onboarding.sample.dated_names import date_patterns
from dq_assets.sources.locate import locate

DAYS = [date(2020, 2, 25) + timedelta(step) for step in range(21)]


def found(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return daily_files.by_names(locate(str(folder), folder))


@pytest.mark.parametrize(
    "pattern",
    [
        "{date}.csv",
        "orders_{date:%Y%m%d}.csv.gz",
        "{date:%m-%d-%Y}.csv",
        "{date:%d.%m.%Y}.csv",
        "v2_{date:%d%m%Y}_final.csv",
        "{date:%m%d%Y}.csv",
        "{date:%-m-%-d-%Y}.csv",
        "{date:%-d_%-m_%Y}.csv",
        "{date:%y%m%d}.csv",
        "{date:%m-%d-%y}.csv",
        "sales {date:%B %-d, %Y}.csv",
        "{date:%d%b%Y}.csv",
        "{date:%d-%b-%Y|upper}.csv",
        "market_{date:%Y_%B_%d|lower}.csv",
        "{date:%Y%j}.csv",
        "{date:%Y/%m/%d}",
        "{date:%Y/%m/%d}.csv",
        "{date:%Y/%d-%m}.csv",
        "{date:%Y-%m/%d}.csv",
        "{date:%Y%m/%d}.csv",
        "{date:%Y}/{date:%B}/day{date:%d}.csv",
        "{date:%Y}/{date:%m}/orders-{date:%d}.csv",
        "{date:%Y}/{date:%m}/orders-{date}.csv",
        "year={date:%Y}/month={date:%-m}/day={date:%-d}",
        "{date:%a}_{date}.csv",
        "[[]eu] {date}.csv",
    ],
)
def test_a_spelling_is_found_and_its_path_is_taken(tmp_path, pattern):
    names = [dated(pattern, day).replace("[[]", "[") + ("" if ".csv" in pattern else "/part-0.csv") for day in DAYS]
    [files] = found(tmp_path, names)
    # A later day must be found too, whichever way the path is written.
    later = date(2031, 11, 7)
    assert (list(files.days), dated(files.path, later)) == (DAYS, f"{tmp_path}/{dated(pattern, later)}")
    assert daily_files.by_path(f"{tmp_path}/{pattern}", {}).days == files.days


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("x_{day:%Y%m%d}{number:06}.csv", "x_{date:%Y%m%d}*.csv"),
        ("{day}T{hour:02}-{hour:02}.csv", "{date}T*.csv"),
        ("{number}_{day:%d-%m-%Y}.csv", "*_{date:%d-%m-%Y}.csv"),
        ("{day}_{number:x}.csv", "{date}_*.csv"),
        ("region=eu/{day:%Y%m%d}.csv", "region=*/{date:%Y%m%d}.csv"),
        ("shop{hour}/{day}.csv", "shop*/{date}.csv"),
        ("2021-01-01_{day}.csv", "2021-01-01_{date}.csv"),
    ],
)
def test_what_else_differs_becomes_a_glob(tmp_path, name, pattern):
    draw = random.Random(1).randrange
    [files] = found(tmp_path, [name.format(day=day, number=draw(10**6), hour=draw(24)) for day in DAYS * 2])
    assert (files.path, list(files.days)) == (f"{tmp_path}/{pattern}", DAYS)


def test_ordinals(tmp_path):
    [files] = found(tmp_path, [f"March {day} 2020.csv" for day in ("1st", "2nd", "3rd", "11th")])
    assert [day.day for day in files.days] == [1, 2, 3, 11]


@pytest.mark.parametrize(
    ("names", "ways"),
    [
        (["03-01-2020.csv", "03-02-2020.csv"], 2),
        (["2020-01-01_2020-01-02.csv", "2020-01-02_2020-01-03.csv"], 2),
        ([f"part-{number:05}.csv" for number in range(30)], 0),
        ([f"{number:06}_0.csv" for number in range(30)], 0),
        (["2020-01.csv", "2020-02.csv"], 0),
        (["a-2020-01-01.csv", "b-2020-01-01.csv"], 0),
    ],
)
def test_names_that_leave_it_open_or_have_no_day(names, ways):
    assert len(date_patterns(names)) == ways


def test_the_path_still_holds_in_the_next_year():
    exports = date_patterns([f"{day}_run{day + timedelta(1)}.csv" for day in DAYS])
    assert [own.pattern for own in exports] == ["{date}_run*.csv", "*_run{date}.csv"]
    [uneven] = date_patterns([f"fy2020_a{'_b' * (day.day % 2)}_{day}.csv" for day in DAYS])
    assert uneven.pattern == "fy{date:%Y}_a_*{date}.csv"
