import pyarrow as pa
import pytest

from dq_assets.errors import DqError
from dq_assets.sql import nested, paths, trees, types
from dq_assets.sql.delta_types import from_delta, to_delta
from dq_assets.sql.relation import parquet_as
from dq_assets.sql.types import Schema


def schema(**columns):
    return Schema({name: types.canonical(type_) for name, type_ in columns.items()})


EVENTS = schema(
    usr='struct(Geo struct(country text), "a.b" int, a struct(b date, c date), gone "NULL")',
    orders="struct(lines struct(qty int)[])[]",
    attrs="map(text, struct(n int))",
    tags='"NULL"[]',
    **{"usr.id": "bigint"},
)


@pytest.mark.parametrize(
    ("given", "name", "type_", "lists"),
    [
        ("USR.geo.COUNTRY", "usr.Geo.country", "TEXT", ()),
        ("usr.id", "usr.id", "BIGINT", ()),
        ("usr.a.b", "usr.a.b", "INT", ()),
        ("usr.a.c", "usr.a.c", "DATE", ()),
        ("orders[].lines[].qty", "orders[].lines[].qty", "INT", ("orders[]", "orders[].lines[]")),
        ("attrs.Colour.n", "attrs.Colour.n", "INT", ()),
        ("attrs.a.b.n", "attrs.a.b.n", "INT", ()),
        ("tags[].label", "tags[].label", "NULL", ("tags[]",)),
        ("usr.gone.x[]", "usr.gone.x[]", "NULL", ("usr.gone.x[]",)),
    ],
)
def test_a_path_has_a_type(given, name, type_, lists):
    path = paths.resolve(EVENTS, given)
    assert (path.name, path.type, path.lists) == (name, type_, lists)


@pytest.mark.parametrize(
    ("given", "meant"), [("usr.geo.cuntry", "usr.Geo.country"), ("orders.lines.qty", "orders[].lines[].qty")]
)
def test_an_unknown_path_gets_the_nearest(given, meant):
    with pytest.raises(DqError) as raised:
        paths.resolve(EVENTS, given)
    assert f"Did you mean `{meant}`?" in str(raised.value)


def test_the_leaves_of_a_schema():
    assert [path.name for path in paths.leaves(EVENTS)] == [
        *("usr.Geo.country", "usr.a.b", "usr.a.b", "usr.a.c", "usr.gone"),
        *("orders[].lines[].qty", "attrs", "tags[]", "usr.id"),
    ]


def test_a_declared_path_changes_only_its_field():
    found = schema(a="struct(x int, y int)", lines='"NULL"[]')
    declared = {"A.X": "TEXT", "a.z": "DATE", "lines[].qty": "INT", "flat.name": "TEXT"}
    assert paths.with_types(found, declared) == schema(
        a="struct(x text, y int, z date)", lines="struct(qty int)[]", **{"flat.name": "text"}
    )


def test_schemas_merge_and_compare_at_any_depth():
    old = schema(a='struct(x int, y "NULL", z struct(k int)[])')
    new = schema(a='struct(Z "NULL"[], y date, w text)')
    assert old.retyped(new) == []
    assert old.merged(new) == schema(a="struct(x int, y date, z struct(k int)[], w text)")
    assert new.fitted(old) == schema(a="struct(Z struct(k int)[], y date, w text)")
    assert old.retyped(schema(a="struct(z struct(k text)[])")) == ["a"]


def test_delta_keeps_what_is_blank():
    blanks = schema(a='struct("NULL" "NULL", b "NULL"[][], c text[])', m='map(text, "NULL")', n='"NULL"')
    assert list(types.parts(blanks["a"])) == ["NULL", "b", "c"]
    assert from_delta(to_delta(blanks)) == blanks


def test_paths_read_the_same_values_on_both_engines(engine, tmp_path):
    first = {"id": 1, "a": [{"b": [{"c": 1}, {"c": None}]}, {"b": None}, None, {"b": [{"c": 3}]}], "s": {"x y": 5}}
    table = pa.Table.from_pylist([first | {"none": None}, {"id": 2, "a": [], "s": None}])
    table = table.append_column("m", pa.array([[("k", 7)], []], pa.map_(pa.string(), pa.int64())))
    rows = engine.write(engine.local.from_frame(table), tmp_path).relation
    values = [paths.resolve(rows.schema, name).sql() for name in ("a[].b[].c", "s.x y", "m.k", "none.x", "none[].x")]
    assert engine.rows(rows.select(*values, trees.column("id")).order_by("id")) == [
        ([1, None, 3], 5, 7, None, None, 1),
        ([], None, None, None, None, 2),
    ]
    items = rows.unnested(["a[].b[].c"])
    each = items.select(paths.resolve(items.schema, "a[].b[].c").sql())
    assert sorted(engine.rows(each), key=str) == [(1,), (3,), (None,)]
    large = trees.template(":x > 2", x=paths.resolve(items.schema, "a[].b[].c").sql())
    above = nested.any_item(rows.schema, ("a[]", "a[].b[]"), large)
    assert engine.rows(rows.select(above, trees.column("id")).order_by("id")) == [(True, 1), (False, 2)]


def test_files_of_several_shapes_are_read_under_one_schema(engine, tmp_path):
    days = [
        {"id": 1, "a": {"x": 1, "none": None}, "l": [{"p": 1}], "tags": []},
        {"id": 2, "a": {"y": "b", "x": 2}, "l": [{"q": 2, "p": 3}], "tags": []},
    ]
    written = [
        engine.local.write(engine.local.from_frame(pa.Table.from_pylist([day])), tmp_path, str(day["id"])).relation
        for day in days
    ]
    whole = written[0].schema.merged(written[1].schema)
    rows = parquet_as(whole, [file for day in written for file in day.files])
    assert engine.describe(rows.select()) == whole
    assert engine.rows(rows.select().order_by("id")) == [
        (1, {"x": 1, "none": None, "y": None}, [{"p": 1, "q": None}], []),
        (2, {"x": 2, "none": None, "y": "b"}, [{"p": 3, "q": 2}], []),
    ]


def test_a_value_is_reshaped_by_name(engine, tmp_path):
    table = pa.table({"l": [[{"a": 1, "b": 2}, None]], "m": pa.array([[("k", 7)]], pa.map_(pa.string(), pa.int64()))})
    rows = engine.write(engine.local.from_frame(table), tmp_path).relation
    wanted = schema(l="struct(c date, B text)[]", m="map(text, text)")
    values = [nested.conformed(trees.column(name), rows.schema[name], wanted[name]) for name in wanted]
    [(items, pairs)] = engine.rows(rows.select(*values))
    assert (items, dict(pairs)) == ([{"c": None, "B": "2"}, None], {"k": "7"})
