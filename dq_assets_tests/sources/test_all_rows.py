"""All rows are read, or the source is refused, or what was left out is shown."""

import bz2
import gzip
import io
import lzma
import random
import tempfile
import zipfile
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake

import dq_assets
from dq_assets import DqError
from dq_assets.sources.locate import locate
from dq_assets_tests.shop import DAILY
from dq_assets_tests.sources.files import read, saved, unreadable, workbook, zipped


def left_out(path, **options):
    return dq_assets.check(path, [{"type": "size"}], **options).left_out


def test_an_archive_is_read_as_a_folder_is(tmp_path):
    members = {"a.csv": "n\n1\n", "k=x/b.csv.gz": gzip.compress(b"n\n2\n"), "README": "?", "__MACOSX/._a.csv": "\0"}
    path = saved(tmp_path, zipped(members), "a.zip")
    assert read(path) == [{"n": 1, "k": None}, {"n": 2, "k": "x"}]
    assert left_out(path) == ("README",)
    with pytest.raises(DqError, match=r"a\.zip/b\.dat: This file may or may not be data"):
        read(saved(tmp_path, zipped({"a.csv": "n\n1\n", "b.dat": "n\n2\n"}), "a.zip"))


@pytest.mark.parametrize("codec", ["zstd", "gzip", "bz2", "xz"])
def test_a_compressed_file_is_read_whole_or_refused(tmp_path, codec):
    def packed(data):
        stream = pa.BufferOutputStream()
        with pa.CompressedOutputStream(stream, codec) as packing:
            packing.write(data)
        return stream.getvalue().to_pybytes()

    pack, name = lzma.compress if codec == "xz" else packed, "a.csv." + {"zstd": "zst", "gzip": "gz"}.get(codec, codec)
    rng = random.Random(1)
    data = pack(b"n\n1\n") + pack("".join(f"{rng.randrange(10**9)}\n" for _ in range(30_000)).encode())
    assert len(read(saved(tmp_path, data, name))) == 30_001
    for size in (len(data) // 2, len(data) - 1):
        with pytest.raises(DqError, match="Is it whole"):
            read(saved(tmp_path, data[:size], name))
    with pytest.raises(DqError, match="Is it whole"):
        read(saved(tmp_path, pack(b"n\n1\n") + b"damaged" + pack(b"2\n")[7:], name))


@pytest.mark.parametrize(("ending", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)])
@pytest.mark.parametrize("chunk", [1, 7, 2**20])
def test_streams_that_follow_padding_are_read(tmp_path, monkeypatch, ending, pack, chunk):
    monkeypatch.setattr("dq_assets.sources.formats.archives._CHUNK", chunk)
    data = pack(b"n\n1\n") + bytes(8) + pack(b"2\n" * 100) + pack(b"3\n") + bytes(4)
    assert [row["n"] for row in read(saved(tmp_path, data, f"a.csv.{ending}"))] == [1, *[2] * 100, 3]


def test_no_file_of_a_folder_is_passed_over_in_silence(tmp_path):
    for name in ("in/0.csv", "in/README.txt", "in/1.csv.tmp", "in/_old.csv", "elsewhere/2.csv"):
        saved(tmp_path, "n\n1\n", name)
    saved(tmp_path, "", "in/DONE")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert len(read(tmp_path / "in")) == 2
    assert left_out(tmp_path / "in") == ("1.csv.tmp, README.txt, _old.csv",)
    download = saved(tmp_path, zipped({"0.csv": "n\n1\n"}), "in/download.zip")
    with pytest.raises(DqError, match=r"download\.zip: This file may or may not be data"):
        read(tmp_path / "in")
    download.unlink()
    saved(tmp_path, "n\n1\n", "in/3.txt")
    saved(tmp_path, gzip.compress(b"n\n1\n"), "in/4.gz")
    with pytest.raises(DqError, match=r"3\.txt: This file may or may not be data.*`format`"):
        read(tmp_path / "in")
    assert len(read(tmp_path / "in", format="csv")) == 4


def test_a_ready_file_is_not_data_and_what_is_left_out_is_recorded(shop):
    shop.table("raw.t", 'load: {path: "in/{date}"}\nfreshness: {ready_file: go.flag}\n' + DAILY)
    shop.write("in/2026-01-01/a.csv", "Orders of the day,\n,\nn,m\n1,2\n,\n,\n")
    shop.write("in/2026-01-01/go.flag", "1 file")
    assert shop.lights("raw.t", 1) == ["green"]
    [day] = (day for day in shop.dq("status", "raw.t", "--json").json if day["published"])
    assert (day["rows"], day["reason"]) == (1, "left out: 1 row above the header, 2 empty rows")


@pytest.mark.parametrize("path", [".", "t/*.parquet"])
def test_a_delta_tables_files_are_not_read_as_plain_ones(tmp_path, path):
    for _ in range(2):
        write_deltalake(tmp_path / "t", pl.DataFrame({"n": [1]}), mode="overwrite")
    with pytest.raises(DqError, match="is a Delta or Hudi table"):
        read(f"{tmp_path}/{path}")


@pytest.mark.parametrize(
    "text",
    [
        "1,2026-01-01,5.5\n2,2026-01-02,6.5\n",
        "Oslo;1,5\nRome;2,5\n",
        "A-1001,Oslo\nA-1002,Rome\n",
        "ann@example.com,Oslo\nbob@example.com,Rome\n",
        "red,small\nblue,small\nred,large\n",
        "7,Oslo\n",
    ],
)
def test_a_file_with_no_header_loses_no_row(tmp_path, text):
    path = saved(tmp_path, text)
    with pytest.raises(DqError, match="`header`"):
        read(path)
    assert len(read(path, header=False)) == len(read(path, header=True)) + 1 == text.count("\n")


@pytest.mark.parametrize("header", ["city,2019,2020", "city,1/22/20,1/23/20", "city,q1,q2"])
def test_periods_can_name_columns(tmp_path, header):
    assert len(read(saved(tmp_path, f"{header}\nOslo,1,2\nRome,3,4\n"))) == 2


def test_columns_name_a_file_with_no_header(tmp_path):
    columns = {"id": "text", "net": "double"}
    for path in (saved(tmp_path, "Title\n1,2.5\n"), saved(tmp_path, workbook(["Title"], [1, 2.5]), "a.xlsx")):
        assert read(path, columns, header=False, skip_rows=1) == [{"id": "1", "net": 2.5}]
    with pytest.raises(DqError, match="have 3 fields, but `columns:` names 2"):
        read(saved(tmp_path, "1,2,3\n"), columns, header=False)


@pytest.mark.parametrize("note", [["Report", "Sales", None, "Monday"], ["Report", "Sales", "Printed", "Monday"]])
def test_a_note_is_not_taken_for_the_header(tmp_path, note):
    rows = [note, ["city", "kind", "qty", "by"], ["Oslo", "a", 2, "x"], ["Rome", "b", 1, "y"]]
    text = "".join(",".join(str(cell or "") for cell in row) + "\n" for row in rows)
    for path in (saved(tmp_path, text), saved(tmp_path, workbook(*rows), "a.xlsx")):
        with pytest.raises(DqError, match="`header_row`"):
            read(path)
        assert [row["qty"] for row in read(path, header_row=2)] == [2, 1]


def test_a_first_row_with_a_missing_number_is_data(tmp_path):
    assert len(read(saved(tmp_path, "city,qty\nOslo,n/a\nRome,1\n"))) == 2


def test_short_rows_and_repeated_names_have_settings(tmp_path):
    with pytest.raises(DqError, match="`pad_short_rows`"):
        read(path := saved(tmp_path, "a;b;c\n1;2;\n3;4\n5\n"))
    assert [list(row.values()) for row in read(path, pad_short_rows=True)] == [
        [1, 2, None],
        [3, 4, None],
        [5, None, None],
    ]
    with pytest.raises(DqError, match="`number_repeated_names`"):
        read(path := saved(tmp_path, "a,A,a_2\n1,2,3\n"))
    assert read(path, number_repeated_names=True) == [{"a": 1, "A_3": 2, "a_2": 3}]


@pytest.mark.parametrize("text", ['"id", "a, b"\n"1", "x, y"\n', 'id,   "a, b"\n1,   "x, y"\n'])
def test_quotes_may_follow_spaces(tmp_path, text):
    assert read(saved(tmp_path, text)) == [{"id": 1, "a, b": "x, y"}]


def test_long_fields_footers_and_rows_of_empty_text(tmp_path):
    path = saved(tmp_path, f'id,t\n1,{"x" * 200_000}\n"",""\n2,y\nTotal,2\n')
    assert [row["id"] for row in read(path, footer_rows=0)] == ["1", None, "2", "Total"]
    assert [row["id"] for row in read(path, footer_rows=1)] == [1, 2]


def test_rows_that_are_left_out_of_one_column_do_not_become_nulls(tmp_path):
    assert read(saved(tmp_path, "Title\n\nn\nkg\n1\n2\n3\n"), header_row=3, skip_rows=1, footer_rows=1) == [
        {"n": 1},
        {"n": 2},
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(
    "top",
    [
        'id,"Net\namount"',
        '"i\nd",net',
        '"Acme" sales|id,net',
        'id,"net" amount',
        '"Report, ""x""",|id,net',
        '"A, b",|id,net',
    ],
)
def test_odd_quotes_above_the_data_lose_no_row(tmp_path, top, mark, end):
    path = saved(tmp_path, mark + f"{top}|1,5|,7|".replace("|", end))
    assert [list(row.values()) for row in read(path)] == [[1, 5], [None, 7]]


def test_one_other_line_end_in_the_middle_of_a_file(tmp_path):
    assert len(read(saved(tmp_path, "a,b\n" + "1,2\n" * 50_000 + "1,2\r\n" + "1,2\n" * 50_000))) == 100_001


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ('[\n{"id": 1},\n{"id": 2},\n', "a.json", {}, "not closed"),
        ('{"a": "Århus"}'.encode("cp1252"), "a.json", {}, "`encoding`"),
        ('{"a": "Århus"}'.encode("utf-16"), "a.json", {}, "`encoding`"),
        (workbook(["Customer name"], ["Ann"], ["Cid", "moved away"], ["Dee"], ["Eve"]), "a.xlsx", {}, "`header_row`"),
        ("first name,city\nAnn,Rome\nCid,a,b,c\nDee,Oslo\n", "a.csv", {"pad_short_rows": True}, "`header_row`"),
        ("tags\nred\nblue\n\nred;blue\ngreen;red\n", "a.csv", {}, "`header_row`"),
        ("a,b,n\nx,y,1\nx,z,5\nTotal,,6\n,,\n", "a.csv", {}, "`footer_rows`"),
    ],
    ids=lambda given: ascii(given)[:20],
)
def test_what_would_lose_or_add_rows_is_refused(tmp_path, content, name, options, message):
    with pytest.raises(DqError, match=message):
        read(saved(tmp_path, content, name), **options)


def test_a_list_in_a_value_is_not_taken_for_the_separator(tmp_path):
    assert len(read(saved(tmp_path, "user name,2fa,roles\nAnn,yes,read;write\nBob,no,read;admin\n"))) == 2


def test_a_wildcard_leaves_out_what_a_folder_would(tmp_path):
    for name in ("a.csv", "README.md", "b.csv.part"):
        saved(tmp_path, "n\n1\n", name)
    assert left_out(tmp_path / "*") == ("README.md, b.csv.part",)


def test_a_formula_with_no_result_is_listed(tmp_path):
    with zipfile.ZipFile(io.BytesIO(workbook(["n", "m"], [1, "=1+1"]))) as book:
        members = {name: book.read(name).replace(b"</f><v>0</v>", b"</f><v/>") for name in book.namelist()}
    assert left_out(saved(tmp_path, zipped(members), "a.xlsx")) == ("1 formula with no saved result",)


@pytest.mark.parametrize(("path", "note"), [("in/{date}.csv", "another day or none"), ("in/*.csv", "no day")])
def test_filtered_rows_are_counted(shop, path, note):
    shop.table("raw.t", f'load: {{path: "{path}"}}\n' + DAILY.replace("}", ", outside: filter}"))
    shop.land(1, "day,n", "2026-01-01,1", "2026-01-01,2", "soon,3")
    [attempt] = shop.run("raw.t", 1)
    assert (attempt.rows, attempt.left_out) == (2, (f"1 row of {note}",))


@pytest.mark.parametrize("pattern", ["in", "in/*/*.csv", "in/**/*.csv", "in/b/*.csv", "in/b/1.csv"])
def test_a_folder_that_may_not_be_read_is_not_passed_over(pattern):
    with tempfile.TemporaryDirectory() as name:  # Other users cannot reach pytest's own.
        (root := Path(name)).chmod(0o755)
        for folder in ("a", "b", "lost+found"):
            (root / "in" / folder).mkdir(parents=True, mode=0o755)
        for folder in ("a", "b"):
            (root / "in" / folder / "1.csv").write_text("n\n1\n")
        with unreadable(root / "in/lost+found"):
            assert root / "in/b/1.csv" in locate(pattern, root).files
        with unreadable(root / "in/b"), pytest.raises(PermissionError, match="in/b"):
            locate(pattern, root)


def test_a_path_that_ends_in_two_stars_is_read_as_its_folder_is(tmp_path):
    saved(tmp_path, "n\n1\n", "a.csv")
    (tmp_path / "DONE").touch()
    assert locate("**", tmp_path).files == (tmp_path / "a.csv",)
