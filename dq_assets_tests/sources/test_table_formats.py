"""Delta and Hudi tables are published as their own libraries read them."""

import base64
import json
import struct
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import Schema, write_deltalake

from dq_assets_tests.shop import DAILY
from dq_assets_tests.sources import awkward
from dq_assets_tests.sources.awkward import ROUNDS, comparable, lists_of, published, some

ZONED = pa.timestamp("us", "UTC")
TYPES = {
    pa.int64(): awkward.integer,
    pa.int8(): partial(awkward.integer, bits=8),
    pa.float64(): awkward.double,
    pa.float32(): awkward.single,
    pa.decimal128(38, 10): partial(awkward.decimal, digits=38, scale=10),
    pa.string(): awkward.text,
    pa.binary(): awkward.binary,
    pa.date32(): awkward.day,
    pa.timestamp("us"): awkward.moment,
    ZONED: awkward.instant,
    pa.list_(pa.string()): lists_of(awkward.text),
    pa.list_(pa.struct({"at": ZONED, "note": pa.string()})): lists_of(
        lambda random: {"at": awkward.instant(random), "note": awkward.text(random)}
    ),
}
MOMENTS = [datetime(2026, 1, 2, 3, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC), datetime(1000, 1, 1, tzinfo=UTC)]


@pytest.fixture
def load(shop):
    shop.write("dq.yaml", "timezone: America/New_York")

    def load(path, table="t"):
        shop.table(f"raw.{table}", f"load: {{path: '{path}'}}")
        [attempt] = shop.run(f"raw.{table}")
        assert attempt.light == "green", attempt.message
        return published(shop, table)[0]

    return load


def expected(rows):
    return comparable(rows.to_pydict())


@pytest.mark.parametrize("settings", [{}, {"delta.columnMapping.mode": "name"}])
def test_any_delta_table_is_published_equal(shop, load, settings):
    for seed in range(ROUNDS):
        random = Random(seed)
        count = random.choice([1, 7, 3000])  # Several pages, at the most.
        columns = {
            f"c{index}": pa.array(some(random, make, count), type_) for index, (type_, make) in enumerate(TYPES.items())
        }
        rows = pa.table({"id": range(count), **columns})
        write_deltalake(shop.root / f"t{seed}", rows, configuration=settings)
        assert load(f"t{seed}", f"t{seed}") == expected(rows), seed


KEYS = [
    pa.array(["a", "b.c"]),
    pa.array(["NULL", "007"]),
    pa.array(["a b/c=d%20", None]),
    pa.array([-1, 2**63 - 1]),
    pa.array([True, None]),
    pa.array([0.1, float("inf")]),
    pa.array([0.1, 2], pa.float32()),
    pa.array([Decimal("1.50"), Decimal("12345678901234567890.01")]),
    pa.array([date(2026, 1, 1), date(1000, 1, 1)]),
    pa.array([datetime(2026, 3, 8, 2, 30, 0, 5), None]),
    pa.array(MOMENTS[:2], ZONED),
]


def test_partition_values_of_every_type(shop, load):
    for index, keys in enumerate(KEYS):
        write_deltalake(shop.root / f"t{index}", rows := pa.table({"id": [1, 2], "key": keys}), partition_by="key")
        assert load(f"t{index}", f"t{index}") == expected(rows)


@pytest.mark.parametrize("above", ["region=eu", "key=z", "other=1"])
def test_a_folder_above_the_table_is_no_column(shop, load, above):
    rows = pa.table({"id": [1, 2], "region": ["north", "south"], "key": ["a", "b"]})
    write_deltalake(shop.root / above / "t", rows, partition_by="key")
    assert load(f"{above}/t") == expected(rows)


def as_spark_writes(folder, parts, protocol=None, **added):
    """A Delta table whose first file has INT96 timestamps."""
    (folder / "_delta_log").mkdir(parents=True)
    schema = Schema.from_arrow(parts[0].schema).to_json()
    metadata = {"id": "x", "format": {"provider": "parquet", "options": {}}, "schemaString": schema}
    log = [
        {"protocol": protocol or {"minReaderVersion": 1, "minWriterVersion": 2}},
        {"metaData": metadata | {"partitionColumns": [], "configuration": {}}},
    ]
    for index, rows in enumerate(parts):
        pq.write_table(
            rows, file := folder / f"{index}.parquet", use_deprecated_int96_timestamps=not index, store_schema=False
        )
        described = {"size": file.stat().st_size, "stats": json.dumps({"numRecords": len(rows)}), **added}
        log.append(
            {"add": {"path": file.name, "partitionValues": {}, "modificationTime": 1, "dataChange": True, **described}}
        )
    (folder / f"_delta_log/{0:020}.json").write_text("\n".join(map(json.dumps, log)))


@pytest.mark.parametrize(
    "values",
    [
        pa.array(MOMENTS, ZONED),
        pa.array([{"in": [moment]} for moment in MOMENTS], pa.struct({"in": pa.list_(ZONED)})),
        pa.array([[("k", moment)] for moment in MOMENTS], pa.map_(pa.string(), ZONED)),
    ],
)
def test_int96_timestamps_are_instants_in_utc(shop, load, values):
    parts = [pa.table({"id": range(first, first + 3), "at": values}) for first in (0, 3)]
    as_spark_writes(shop.root / "t", parts)
    assert load("t")["at"] == values.to_pylist(maps_as_pydicts="strict") * 2


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_int96_timestamps_tell_the_day(shop, engine):
    shop.write("dq.yaml", f"timezone: America/New_York\nengine: {engine}")
    as_spark_writes(shop.root / "t", [pa.table({"id": [1], "at": pa.array(MOMENTS[:1], ZONED)})])
    checks = "checks: [{type: between, column: at, min: '2026-01-01 22:00', max: '2026-01-01 22:00'}]"
    shop.table("raw.t", f"external: {{path: t}}\n{DAILY.replace('day', 'at')}{checks}")
    assert shop.lights("raw.t", 1) == ["green"]


def test_rows_in_a_deletion_vector_are_left_out(shop, load):
    # The protocol's magic number, then a 64-bit Roaring bitmap with one container that lists the rows 1 and 3.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 3)
    z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    inline = "".join(z85[code - 33] for code in base64.a85encode(bitmap).replace(b"z", b"!!!!!"))
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    as_spark_writes(
        shop.root / "t",
        [pa.table({"id": range(4), "at": pa.array([*MOMENTS[::-1], None], ZONED)})],
        {"minReaderVersion": 3, "minWriterVersion": 7, **features},
        deletionVector={"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": len(bitmap), "cardinality": 2},
    )
    assert load("t") == {"id": [0, 2], "at": [MOMENTS[2], MOMENTS[0]]}


def hudi_table(folder, rows, fields, settings=""):
    """A copy-on-write table of one commit, with INT96 timestamps."""
    (folder / ".hoodie").mkdir(parents=True)
    (folder / ".hoodie/hoodie.properties").write_text(
        f"hoodie.table.name=t\nhoodie.table.type=COPY_ON_WRITE\nhoodie.table.version=6\nhoodie.timeline.layout.version=1\n{settings}"
    )
    instant = "20260101000000000"
    pq.write_table(
        rows,
        folder / (name := f"a-0_0-1-1_{instant}.parquet"),
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    schema = {
        "type": "record",
        "name": "t",
        "fields": [{"name": key, "type": ["null", type_]} for key, type_ in fields.items()],
    }
    commit = {
        "partitionToWriteStats": {"": [{"fileId": "a-0", "path": name}]},
        "extraMetadata": {"schema": json.dumps(schema)},
    }
    (folder / f".hoodie/{instant}.commit").write_text(json.dumps(commit))


def test_a_hudi_table_of_int96_timestamps_below_a_folder_that_names_a_column(shop, load):
    micros = {"type": "long", "logicalType": "timestamp-micros"}
    rows = pa.table({"id": [1, 2, 3], "at": pa.array(MOMENTS, ZONED), "ats": pa.array([MOMENTS] * 3, pa.list_(ZONED))})
    hudi_table(shop.root / "id=9/t", rows, {"id": "long", "at": micros, "ats": {"type": "array", "items": micros}})
    assert load("id=9/t") == expected(rows)


def test_a_hudi_table_that_drops_its_partition_column_is_refused(shop):
    settings = "hoodie.datasource.write.drop.partition.columns=true"
    hudi_table(shop.root / "t", pa.table({"id": [1]}), {"id": "long", "city": "string"}, settings)
    shop.table("raw.t", "load: {path: t}")
    [attempt] = shop.run("raw.t")
    assert (attempt.outcome, "partition" in attempt.message or "`city`" in attempt.message) == ("error", True), (
        attempt.message
    )
