import bz2
import gzip
from datetime import UTC, date, datetime

import duckdb
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from deltalake import write_deltalake

from dq_assets import DqError
from dq_assets_tests.sources.files import column, read, saved, zipped

CLEAN = "id,day,city,net\n1,2026-01-25,Århus,1234.5\n2,2026-02-01,,-0.25\n"
ROWS = [
    {"id": 1, "day": date(2026, 1, 25), "city": "Århus", "net": 1234.5},
    {"id": 2, "day": date(2026, 2, 1), "city": None, "net": -0.25},
]
FRAME = pl.DataFrame(ROWS)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 1),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n  \n"),
        CLEAN.replace("\n", "\n,,,\n"),
        "Orders of January\n" + CLEAN,
        "Orders, January 2026\n\n" + CLEAN,
        "Orders,,,\n,,,\n" + CLEAN,
        "# exported\n# by the shop\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "id;day;city;net\n1;25.01.2026;Århus;1.234,5\n2;01.02.2026;;-0,25\n",
        'id,day,city,net\n1,1/25/2026,Århus,"1,234.50"\n2,2/1/2026,"",-0.25\n',
        "id,day,city,net\n1,25/01/2026,Århus,1234.5\n2,01/02/2026,,-2.5e-1\n",
        "id,day,city,net\n1,25 Jan 2026,Århus,1234.5\n2,1-Feb-2026,,-.25\n",
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_csv_as_people_save_it(tmp_path, text):
    assert read(saved(tmp_path, text)) == ROWS


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


@pytest.mark.parametrize(
    ("ending", "pack"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("zst", zstd), ("ZIP", lambda data: zipped({"a.csv": data}))],
)
def test_compressed_files(tmp_path, ending, pack):
    assert read(saved(tmp_path, pack(CLEAN.encode()), f"a.csv.{ending}")) == ROWS


def test_other_formats(tmp_path):
    FRAME.write_json(tmp_path / "a.json")
    FRAME.write_ndjson(tmp_path / "a.jsonl")
    FRAME.write_parquet(tmp_path / "a[1].parquet")
    write_deltalake(tmp_path / "delta", FRAME)
    with duckdb.connect(tmp_path / "a.duckdb") as database:
        database.execute(f"create table orders as from '{tmp_path}/a.jsonl'")
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write(0, 1, "Orders of January")
        FRAME.write_excel(book, "Sheet1", position="B3")
        book.add_worksheet()
    for name in ("a.json", "a.jsonl", "a[1].parquet", "delta", "a.duckdb", "a.xlsx"):
        assert read(tmp_path / name) == ROWS, name


@pytest.mark.parametrize(
    "frame", [FRAME, FRAME.lazy(), FRAME.to_arrow(), FRAME.to_pandas(use_pyarrow_extension_array=True)], ids=type
)
def test_frames(frame):
    assert read(frame) == ROWS


@pytest.mark.parametrize("kind", ["csv", "parquet", "delta"])
def test_hive_partitions(tmp_path, kind):
    for city, n in (("a%20b", 1), ("__HIVE_DEFAULT_PARTITION__", 2)) if kind != "delta" else ():
        getattr(pl.DataFrame({"n": [n]}), f"write_{kind}")(saved(tmp_path, "", f"t/city={city}/x.{kind}"))
    if kind == "delta":
        write_deltalake(tmp_path / "t", pl.DataFrame({"n": [1, 2], "city": ["a b", None]}), partition_by="city")
    saved(tmp_path, "", "t/_SUCCESS")
    assert sorted(read(tmp_path / "t"), key=lambda row: row["n"]) == [{"n": 1, "city": "a b"}, {"n": 2, "city": None}]


def test_files_line_up_by_name_and_lose_nothing_to_each_others_types(tmp_path):
    saved(tmp_path, "a,b\n1,2\n", "in/1.csv")
    saved(tmp_path, "B;c;a\n3;4;5\n", "in/2.csv")
    assert read(tmp_path / "in/*.csv") == [{"a": 1, "b": 2, "c": None}, {"a": 5, "b": 3, "c": 4}]
    pl.DataFrame({"a": [9007199254740993]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"a": [0.5]}).write_parquet(tmp_path / "2.parquet")
    assert read(tmp_path / "*.parquet") == [{"a": 9007199254740993}, {"a": 0.5}]


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "2.5", [1.0, 2.5]),
        ("1", "007", ["1", "007"]),
        ("1", "n/a", ["1", "n/a"]),
        ("1", "99999999999999999999", ["1", "99999999999999999999"]),
        ("", "5", [None, 5]),
        ("2026-01-01", "2026-01-01 10:30", [datetime(2026, 1, 1), datetime(2026, 1, 1, 10, 30)]),
        ("2026-01-01", "2026-02-30", ["2026-01-01", "2026-02-30"]),
        ("01/02/2026", "02/13/2026", [date(2026, 1, 2), date(2026, 2, 13)]),
        (
            "2026-01-01T10:00Z",
            "2026-01-01 10:00:00 +02:00",
            [datetime(2026, 1, 1, hour, tzinfo=UTC) for hour in (10, 8)],
        ),
    ],
)
def test_a_late_row_is_neither_altered_nor_an_error(tmp_path, early, late, expected):
    assert column(tmp_path, *[early] * 30_000, late)[-2:] == expected


def test_a_row_of_null_words_is_a_row(tmp_path):
    assert read(saved(tmp_path, "a,b\n1,2\nNA,NA\n"), null_values=["NA"]) == [{"a": 1, "b": 2}, {"a": None, "b": None}]


@pytest.mark.parametrize(
    ("content", "setting", "options", "expected"),
    [
        (b"n,x\n1,01/02/2026\n", "`date_format`", {"date_format": "%d/%m/%Y"}, date(2026, 2, 1)),
        (b"n;x\n1;1.234\n", "`decimal`", {"decimal": ","}, 1234),
        (b"n;x\n1;1,234\n", "`decimal`", {"decimal": ","}, 1.234),
        ("n,x\n1,Århus\n".encode("cp1252"), "`encoding`", {"encoding": "cp1252"}, "Århus"),
        ("n,x\n1,Århus\n".encode("utf-16"), "`encoding`", {"encoding": "utf-16"}, "Århus"),
        (b"n,x\n(pcs),kg\n1,2\n", "`skip_rows`", {"skip_rows": 1}, 2),
        (b"n,x\n1,2\nTotal,2\n\n", "`footer_rows`", {"footer_rows": 1}, 2),
        (b"x\nSmith, John\nDoe, Jane\n", "`header_row`", {"delimiter": ";"}, "Smith, John"),
    ],
)
def test_what_is_ambiguous_names_the_setting_that_settles_it(tmp_path, content, setting, options, expected):
    with pytest.raises(DqError, match=setting):
        read(saved(tmp_path, content))
    assert read(tmp_path / "a.csv", **options)[0]["x"] == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,b\n1,2\n3\n4,5\n", "a.csv:3: The header has 2 fields, but this row has only 1"),
        ("a.csv", "a,b\n" + "1,2\n" * 5000 + "1,2,3\n", "a.csv:5002: The header has 2 fields, but this row has more"),
        ("a.csv", "id,name\nab,bob,x\ncd,al,y\n", "this row has more"),
        ("a.csv", 'a,b\n1,"2\n', "unclosed quote"),
        ("a.csv", "a,A\n1,2\n", "Columns 1 and 2 .* same name"),
        ("a.csv", "", "is empty"),
        ("a.csv", b"a,b\n" + b"1,2\n" * 100_000 + b"1,\xe5\n", "`encoding`"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "Is it whole"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "a.jsonl"),
        ("a.parquet", "no", "a.parquet"),
        ("a.xlsx", "no", "cannot be opened"),
        ("a.dat", "a", "Set `format`"),
    ],
    ids=lambda each: ascii(each[:20]),
)
def test_a_broken_file_is_refused_with_its_place(tmp_path, name, content, message):
    with pytest.raises(DqError, match=message):
        read(saved(tmp_path, content, name))
