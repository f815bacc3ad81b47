"""No value is changed on its way in, and ordinary spellings are read."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dq_assets
from dq_assets import DqError
from dq_assets_tests.shop import DAILY, LOADED, result
from dq_assets_tests.sources.files import column, read, saved, workbook


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1\u202f299,50", "12,50"], [1299.5, 12.5]),
        (["1\u202f299", "12"], [1299, 12]),
        (["1'299.50", "1\u2019000\u2019000"], [1299.5, 1e6]),
        (["1 299.5"], [1299.5]),
        (["\u22121 299,5", "3"], [-1299.5, 3]),
        (["1.234.567", "83.200.000"], [1234567, 83200000]),
        (["0.10000000000000001", "2.500000000000000000e+00"], [0.1, 2.5]),
        (["-.8620071411132813"], [-0.8620071411132813]),
        (["99999999999999.99"], [Decimal("99999999999999.99")]),
        (["9007199254740993", "0.5"], [Decimal(9007199254740993), Decimal("0.5")]),
        (["0.33333333333333333333"], [Decimal("0.33333333333333333333")]),
        (["2024/03/27 11:04:57 PM"], [datetime(2024, 3, 27, 23, 4, 57)]),
        (["2024-03-27 12:04 am"], [datetime(2024, 3, 27, 0, 4)]),
        (["2024-03-27 10:00:00.123456000"], [datetime(2024, 3, 27, 10, 0, 0, 123456)]),
        (["15-Mar-85", "02-Jan-24"], [date(1985, 3, 15), date(2024, 1, 2)]),
        (["2024-03-27", "infinity"], [date(2024, 3, 27), date.max]),
    ],
)
def test_usual_spellings(tmp_path, written, expected):
    assert column(tmp_path, *written) == expected


@pytest.mark.parametrize(
    "written",
    [
        ["192.168.100.200", "10.120.130.140"],
        ["101,102,103", "204,305"],
        ["1e-400", "1.5"],
        ["2024-03-27 10:00:00.123456789"],
        ["2024-03-27 10:00:00Z", "2024-03-27 10:00:00"],
    ],
)
def test_text_that_no_type_holds_exactly_stays_text(tmp_path, written):
    assert column(tmp_path, *written) == written


def test_a_century_in_doubt_is_asked_for(tmp_path):
    for options in ({}, {"date_format": "%d-%b-%y"}, {"columns": {"x": "date"}}):
        with pytest.raises(DqError, match=r"`x` have two-digit years.*`first_year`"):
            column(tmp_path, "02-Jan-24", "15-Mar-65", **options)
    assert column(tmp_path, "02-Jan-24", "15-Mar-65", first_year=1930) == [date(2024, 1, 2), date(1965, 3, 15)]
    assert column(tmp_path, "31/12/85", first_year=2000) == [date(2085, 12, 31)]


def test_nanoseconds_in_text_are_cut_only_on_request(tmp_path):
    with pytest.raises(DqError, match="`truncate_nanoseconds`"):
        column(tmp_path, "2024-03-27 23:59:59.999999999", columns={"x": "timestamp"})
    cut = column(tmp_path, "2024-03-27 23:59:59.999999999", truncate_nanoseconds=True)
    assert cut == [datetime(2024, 3, 27, 23, 59, 59, 999999)]


@pytest.mark.parametrize(
    ("type_", "value", "fits"),
    [
        ("double", "9007199254740993", False),
        ("double", "0.33333333333333333333", True),  # Whoever declares a float asks for the nearest.
        ("double", "1e999", False),
        ("real", "16777217", False),
        ("decimal(10,2)", "1.005", False),
        ("decimal(10,2)", "1.0000000000000000000001", False),
        ("decimal(10,2)", "1.500", True),
        ("int", "1.5", False),
        ("int", "1e3", True),
    ],
)
def test_a_declared_type_takes_only_what_it_holds(tmp_path, type_, value, fits):
    [read_as] = column(tmp_path, value, columns={"x": type_}, decimal=".")
    assert (read_as != value) == fits


def land(shop, day, text):
    shop.write(f"in/2026-01-0{day}.csv", text.replace("|", "\t"))


@pytest.mark.parametrize("kind", ["load", "external"])
@pytest.mark.parametrize("together", [False, True])
def test_styles_are_settled_once(shop, kind, together):
    shop.table("raw.t", LOADED.replace("load", kind))
    land(shop, 1, "net|due\n1.234,50|25/01/2026\n")
    land(shop, 2, "net|due\n2.500|01/02/2026\n")
    lights = shop.lights("raw.t", 1, 2) if together else shop.lights("raw.t", 1) + shop.lights("raw.t", 2)
    assert lights == ["green", "green"]
    assert shop.rows("select net, due from raw.t order by day") == [(1234.5, "2026-01-25"), (2500, "2026-02-01")]


def test_an_external_tables_days_are_read_together_without_loss(shop):
    shop.table("raw.t", LOADED.replace("load", "external"))
    for day, value in enumerate(["9007199254740993", "0.5", "2"], 1):
        shop.land(day, "n", value)
    assert shop.lights("raw.t", 1, 2, 3) == ["green"] * 3
    assert shop.rows("select n::bigint from raw.t where day = '2026-01-01'") == [(9007199254740993,)]


def test_a_source_that_has_shown_both_styles_is_not_guessed_at(shop):
    shop.table("raw.t", LOADED)
    for day, rows in enumerate(["17.25|1.5", "2.500|1,5", "17,25|1,5", "2.500|1"], 1):
        land(shop, day, f"net|tax\n{rows}\n")
    assert [shop.lights("raw.t", day) for day in (1, 2, 3, 4)] == [["green"], ["red"], ["green"], ["red"]]


def test_another_column_shows_the_style_even_if_no_check_needs_it(tmp_path):
    path = saved(tmp_path, "net\tqty\n1.234,50\t1.200\n")
    assert dq_assets.check(path, [{"type": "sum", "column": "qty", "min": 1200, "max": 1200}])


def test_three_decimals_are_a_fraction_unless_something_speaks_against_it(tmp_path):
    assert column(tmp_path, "2.500", "17.000") == [2.5, 17]
    with pytest.raises(DqError, match="`decimal`"):
        column(tmp_path, *["17"] * 300, "2.500")


@pytest.mark.parametrize(
    ("declared", "first", "second"),
    [
        ('{x: "decimal(10,2)"}', ["9.99"], ["1.995", "12.499"]),
        ("{x: bigint}", ["5"], ["1.125"]),
        ("{}", ["1.5"], ["1.250", '"3,5"']),
        ("{}", ["25/12/2025"], ["02/01/2026", "01/13/2026"]),
    ],
)
def test_a_style_is_not_changed_to_make_values_fit(shop, declared, first, second):
    shop.land(1, "x", *first)
    shop.land(2, "x", *second)
    shop.table("raw.t", f'load: {{path: "in/{{date}}.csv", delimiter: ","}}\n{DAILY}columns: {declared}')
    assert shop.lights("raw.t", 1) + shop.lights("raw.t", 2) == ["green", "red"]


@pytest.mark.parametrize("files", [['a,x\n"1,2",1.250\n'], ["a,x\n1,1.5\n", "a;x\n1;1.250\n"]])
def test_weak_evidence_of_a_style_is_not_enough(tmp_path, files):
    for index, text in enumerate(files):
        saved(tmp_path, text, f"{index}.csv")
    with pytest.raises(DqError, match="`decimal`"):
        read(tmp_path)


def test_a_day_with_no_record_of_its_styles_is_read_for_them(shop):
    shop.table("raw.t", LOADED)
    land(shop, 1, "n|x\n1|1.234,50\n")
    land(shop, 2, "n|x\n1|2.500\n")
    shop.run("raw.t", 1)
    with shop.ledger() as ledger:
        ledger.execute("update attempts set source_styles = null")
    shop.run("raw.t", 2)
    assert shop.rows("select max(x) from raw.t") == [(2500,)]


def test_numbers_are_never_read_again_as_text_with_thousands_marks(shop, tmp_path):
    shop.write("a.json", '[{"x": 1.125}, {"x": 2.375}, {"x": 2.5}]')
    checks = "[{type: rule, condition: \"x::text <> '2.5'\", severity: quarantine}]"
    shop.table("raw.t", f'load: {{path: a.json}}\ncolumns: {{x: "decimal(9,2)"}}\nmax_quarantined: 1\nchecks: {checks}')
    assert shop.lights("raw.t") == ["red"]
    parquet(tmp_path, "both/a.parquet", n=[1], x=[1.125])
    saved(tmp_path, "n;x\n1;1,5\n", "both/b.csv")
    assert [row["x"] for row in read(tmp_path / "both")] == ["1.125", "1,5"]


def test_a_whole_number_is_not_rounded_to_a_published_float(shop):
    shop.table("raw.t", LOADED)
    shop.land(1, "n", "1.5")
    shop.land(2, "n", "9007199254740993")
    assert shop.lights("raw.t", 1, 2) == ["green", "red"]


def test_excel_cells_are_what_excel_says(tmp_path):
    rows = [["code", "mixed", "odd", "n"], ["1.10", 5, 5, 1.234], ["1.1", "6.5", "6.50", 0.1 + 0.7]]
    path = saved(tmp_path, workbook(*rows), "a.xlsx")
    assert [list(row.values()) for row in read(path)] == [["1.10", 5, "5", 1.234], ["1.1", 6.5, "6.50", 0.1 + 0.7]]
    assert [row["code"] for row in read(path, {"code": "double"})] == [1.1, 1.1]
    assert [row["n"] for row in read(path, {"n": "decimal(9,3)"}, decimal=",")] == [Decimal("1.234"), Decimal("0.8")]


def test_an_excel_error_is_a_finding(shop):
    path = shop.write("a.xlsx", workbook(["day", "share"], [date(2026, 1, 1), 0.5], [date(2026, 1, 2), "#DIV/0!"]))
    [*_, finding] = (report := dq_assets.check(path, [{"type": "size"}])).checks
    assert (report.light, finding.samples[0]["share"]) == ("red", "#DIV/0!")
    assert "found #DIV/0! in 1 row of share" in finding.message
    shop.table("raw.t", f"load: {{path: a.xlsx}}\n{DAILY}")
    good, bad = shop.run("raw.t", 1, 2)
    assert (good.light, bad.light, result(bad, "error_cells").failed) == ("green", "red", True)
    assert shop.rows("select share from raw.t") == [(0.5,)]
    assert [row["share"] for row in read(path, null_values=["#DIV/0!"])] == [0.5, None]


def test_an_excel_duration_is_hours_and_minutes(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "took")
        sheet.write_datetime(1, 0, timedelta(hours=25, minutes=30), book.add_format({"num_format": "[h]:mm"}))
    assert read(tmp_path / "a.xlsx") == [{"took": "25:30:00"}]


def lines(tmp_path, *records):
    return saved(tmp_path, "\n".join(records), "a.jsonl")


def test_json_keys_in_another_letter_case_are_one_key(tmp_path):
    rows = read(lines(tmp_path, '{"name": "a", "o": [{"k": 1}]}', '{"Name": "b", "o": [{"K": 2}], "": true}'))
    assert rows == [{"name": "a", "o": [{"k": 1}], "unnamed": None}, {"name": "b", "o": [{"k": 2}], "unnamed": True}]
    for record in ('{"e": 1, "E": 2}', '{"o": {"e": 1, "e": 2}}'):
        with pytest.raises(DqError, match="Record 1 has an object with one key twice"):
            read(lines(tmp_path, record))


def test_json_of_several_forms_is_kept_as_its_text(tmp_path):
    rows = read(lines(tmp_path, '{"x": {"n": 12345678901234567.89}, "y": [1, "a"]}', '{"x": [true], "y": []}'))
    assert rows == [{"x": '{"n":12345678901234567.89}', "y": ["1", "a"]}, {"x": "[true]", "y": []}]


@pytest.mark.parametrize("path", ["in/{date}.json", "in/*.json"])
def test_what_was_published_as_json_text_stays_as_it_was_written(shop, path):
    shop.table("raw.t", f'load: {{path: "{path}"}}\n{DAILY}')
    for day, value in enumerate(["{}", '{"n":1,"b":true}'], 1):
        shop.write(f"in/2026-01-0{day}.json", f'{{"day": "2026-01-0{day}", "x": {value}}}')
        assert shop.lights("raw.t", day) == ["green"]
    assert shop.rows("select x from raw.t order by day") == [("{}",), ('{"n":1,"b":true}',)]


def test_empty_objects_and_lists_of_several_forms(tmp_path):
    saved(tmp_path, '{"o": {}, "l": [{"x": 1}]}', "k=1.10/a.json")
    saved(tmp_path, '{"o": {"n": 1}, "l": [{"x": 2}, 5]}', "k=1.1/a.json")
    assert sorted(read(tmp_path), key=lambda row: row["k"]) == [
        {"o": {"n": 1}, "l": ['{"x":2}', "5"], "k": "1.1"},
        {"o": {"n": None}, "l": ['{"x":1}'], "k": "1.10"},
    ]


def test_an_object_can_be_declared_a_map(tmp_path):
    path = lines(tmp_path, '{"x": {"a": 1.5, "A": 12345678901234567.89}}', '{"x": {}}')
    expected = [{"x": {"a": Decimal("1.5"), "A": Decimal("12345678901234567.89")}}, {"x": {}}]
    assert read(path, {"x": "map(text, decimal(20,2))"}) == expected
    report = dq_assets.check(path, [{"type": "size"}], columns={"x": "map(text, int)"})
    assert "x.value holds TEXT that does not fit INT" in report.checks[-1].message


@pytest.mark.parametrize("record", ['{"id": 1, "x": "SECRET", "id": 2}', '{"x": {"SECRET": 1, "secret": 2}}'])
def test_a_json_error_quotes_no_record(tmp_path, record):
    with pytest.raises(DqError) as error:
        read(lines(tmp_path, record))
    assert "secret" not in str(error.value).lower().replace(str(tmp_path).lower(), "")


def test_only_a_columns_strings_are_taken_for_dates(tmp_path):
    path = lines(tmp_path, '{"on": "31-01-2026", "o": {"on": "31-01-2026", "iso": "2026-01-31"}}')
    assert read(path) == [{"on": date(2026, 1, 31), "o": {"on": "31-01-2026", "iso": "2026-01-31"}}]


def test_an_empty_cell_of_a_sheets_only_column_is_a_missing_value(tmp_path):
    assert read(saved(tmp_path, workbook(["n"], [1], [None], [2]), "a.xlsx")) == [{"n": 1}, {"n": None}, {"n": 2}]


def test_strings_are_read_as_the_settings_say(tmp_path):
    path = lines(tmp_path, '{"n": "1.234,5", "code": "1.10", "o": {"on": "25.01.2026"}}')
    expected = [{"n": 1234.5, "code": "1.10", "o": {"on": date(2026, 1, 25)}}]
    assert read(path, decimal=",", date_format="%d.%m.%Y") == expected


def test_nested_fields_take_their_declared_types(tmp_path):
    path = lines(tmp_path, json.dumps({"o": {"at": "2026-01-02", "n": 5, "k": "NA"}, "l": [{"p": 1.1}]}))
    expected = [{"o": {"at": date(2026, 1, 2), "n": "5", "k": None}, "l": [{"p": Decimal("1.10")}]}]
    for declared in (
        {"o.at": "date", "o.n": "text", "l[].p": "decimal(9,2)"},
        {"o": 'struct("at" date, n text)', "l": "struct(p decimal(9,2))[]"},
    ):
        assert read(path, declared, null_values=["NA"]) == expected


def test_nested_fields_keep_their_published_types(shop):
    shop.table("raw.t", 'load: {path: "in/{date}.json"}\n' + DAILY)
    days = ['{"o": {"n": 1.5, "Id": "a", "l": [1]}}', '{"o": {"id": 7, "l": [], "n": 2}}', '{"o": {}}']
    for day, record in enumerate(days, 1):
        shop.write(f"in/2026-01-0{day}.json", record)
    assert shop.lights("raw.t", 1, 2, 3) == ["green"] * 3
    assert shop.rows("select o from raw.t order by day")[1] == ({"n": 2.0, "Id": "7", "l": []},)


def parquet(tmp_path, name, options=(), **columns):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), tmp_path / name, **dict(options))


def test_files_of_different_types_lose_nothing(tmp_path):
    parquet(tmp_path, "1.parquet", v=pa.array([Decimal("1.49")], pa.decimal128(38, 18)), s=[{"n": 2**53 + 1, "t": 1}])
    parquet(tmp_path, "2.parquet", v=pa.array([Decimal(12)], pa.decimal128(38, 0)), s=[{"n": 0.5, "t": "1.10"}])
    assert read(tmp_path) == [
        {"v": 1.49, "s": {"n": 2**53 + 1, "t": "1"}},
        {"v": 12, "s": {"n": 0.5, "t": "1.10"}},
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"v": pa.array([Decimal("1" * 45)], pa.decimal256(50, 0))}, "`v` is a decimal of over 38 digits"),
        ({"a": [1], "A": [2]}, "named `a`"),
        ({"s": [{"a": 1, "A": 2}]}, "named `a`"),
    ],
)
def test_parquet_that_the_engine_would_alter_is_refused(tmp_path, columns, message):
    parquet(tmp_path, "a.parquet", **columns)
    with pytest.raises(DqError, match=message):
        read(tmp_path / "a.parquet")


def test_sparks_timestamps_are_instants(tmp_path):
    at = datetime(2026, 1, 2, 3, tzinfo=UTC)
    parquet(tmp_path, "a.parquet", {"use_deprecated_int96_timestamps": True}, at=[at], l=[[{"n": 1, "at": at}]])
    assert read(tmp_path, timezone="America/New_York") == [{"at": at, "l": [{"n": 1, "at": at}]}]
    assert read(tmp_path, {"at": "timestamp"}, "America/New_York")[0]["at"] == at.replace(tzinfo=None)


def test_nanoseconds_in_int96_are_not_cut_in_silence(tmp_path):
    old = {"use_deprecated_int96_timestamps": True}
    parquet(tmp_path, "a.parquet", old, at=[datetime(9999, 12, 31, 23, 59, 59)])
    assert read(tmp_path)[0]["at"].year == 9999
    parquet(tmp_path, "a.parquet", old, at=pa.array([1001], pa.timestamp("ns")))
    with pytest.raises(DqError, match="`at` has nanoseconds"):
        read(tmp_path)
    assert read(tmp_path, truncate_nanoseconds=True)[0]["at"].microsecond == 1


def test_a_table_published_from_sparks_timestamps_keeps_its_type_on_utc(shop):
    shop.table("raw.t", "load: {path: a.parquet}")
    for options in ({}, {"use_deprecated_int96_timestamps": True}):
        parquet(shop.root, "a.parquet", options, at=[datetime(2026, 1, 2, 3)])
        [attempt] = shop.run("raw.t")
        assert (attempt.light, attempt.schema) == ("green", {"at": "TIMESTAMP"})


@pytest.mark.parametrize("root", ["t", "region=eu/t"])
def test_a_folder_never_replaces_a_column(tmp_path, root):
    for hour, key in ((1, "null"), (2, "x")):
        parquet(tmp_path, f"{root}/day=2026-01-01/k={key}/a.parquet", n=[hour], day=["mine"], region=["north"])
    assert read(tmp_path / root) == [
        {"n": hour, "day": "mine", "region": "north", "k": key} for hour, key in ((1, "null"), (2, "x"))
    ]


def test_a_query_prints_values_in_full(shop):
    query = "select 12345678901234567.89, 1.25, '\\xFF'::blob, [timestamp_ns '2026-01-01 00:00:00.000000001']"
    assert shop.rows("select unnest([date 'infinity', date '2026-01-02'])") == [("infinity",), ("2026-01-02",)]
    assert shop.rows(query) == [("12345678901234567.89", 1.25, "\\xff", ["2026-01-01 00:00:00.000000001"])]


def test_a_filter_reads_the_day_in_the_settled_order(shop):
    partition = "partition: {column: day, start: 2026-01-01, end: 2026-01-13, outside: filter}"
    shop.table("raw.t", f'load: {{path: "in/{{date}}.csv"}}\n{partition}')
    shop.land(13, "day,n", "01/13/2026,1")
    shop.land(2, "day,n", "01/02/2026,2", "01/02/2026,3", "01/01/2026,4")
    assert [shop.run("raw.t", day)[0].rows for day in (13, 2)] == [1, 2]


@pytest.mark.parametrize(("record", "path"), [('{"x": "1.234"}', "x"), ('{"o": {"x": "1.234"}}', "o.x")])
def test_a_check_reads_no_fraction_where_the_source_has_a_decimal_comma(tmp_path, record, path):
    assert not dq_assets.check(lines(tmp_path, record), [{"type": "between", "column": path, "max": 10}], decimal=",")


def test_published_days_are_not_rounded_to_a_new_type(shop):
    daily = 'load: {path: "in/{date}.parquet"}\n' + DAILY
    parquet(shop.root, "in/2026-01-01.parquet", x=[123456789012.345])
    parquet(shop.root, "in/2026-01-02.parquet", x=[0.1 + 0.2])
    shop.table("raw.t", daily)
    shop.run("raw.t", 1)
    shop.table("raw.t", daily + 'columns: {x: "decimal(18,2)"}')
    assert "earlier days hold values that do not fit" in shop.run("raw.t", 2)[0].message


def test_a_whole_float_is_not_rounded_to_a_shorter_one(tmp_path):
    parquet(tmp_path, "a.parquet", x=[16777217.0])
    assert read(tmp_path, {"x": "real"}) == [{"x": 16777217}]


def test_a_column_with_a_dot_is_not_the_nested_field(tmp_path):
    assert read(lines(tmp_path, '{"a.b": 1, "a": {"b": "1.10"}}')) == [{"a.b": 1, "a": {"b": "1.10"}}]
