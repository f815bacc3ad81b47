import pytest

from dq_assets_tests.onboarding.importing import imported, light


def contract(*others, table=None, **keys):
    own = {"name": "t", "properties": [{"name": "a", "logicalType": "integer", **keys}], **(table or {})}
    return {"apiVersion": "v3.1.0", "kind": "DataContract", "schema": [own, *others]}


def options(**keys):
    return {"logicalTypeOptions": keys}


def rule(metric, **keys):
    return {"quality": [{"metric": metric, **keys}]}


def query(text, **keys):
    return {"quality": [{"type": "sql", "query": text, **keys}]}


TEXT = {"logicalType": "string"}
ITEMS = {"logicalType": "array", "items": {"logicalType": "integer"}}
QTY = {"name": "qty", "logicalType": "integer"}


def inner(**keys):
    return {"logicalType": "object", "properties": [{**QTY, **keys}]}


def lines(**keys):
    return {"logicalType": "array", "items": inner(**keys)}


@pytest.mark.parametrize(
    ("keys", "good", "bad"),
    [
        ({"required": True}, [1], [1, None]),
        ({"unique": True}, [1, None, None], [1, 1]),
        ({"enum": [{"value": 1}, {"value": 2}]}, [1, None], [3]),
        (options(minimum=1, maximum=2), [1, 2], [3]),
        (options(minimum=1, exclusiveMinimum=True), [2], [1]),
        (options(minimum=5, exclusiveMinimum=1), [5], [4]),
        (options(exclusiveMaximum=2), [1], [2]),
        (options(multipleOf=5), [-5, 0, None], [7]),
        ({**TEXT, "physicalType": "varchar(2)"}, ["ab"], ["abc"]),
        ({**TEXT, **options(pattern=r"^\S+$")}, ["ab"], ["a\xa0b"]),
        ({**ITEMS, **options(minItems=1, uniqueItems=True)}, [[1, 2], None], [[1, 1]]),
        ({**TEXT, **options(pattern=r"^.[.]\.$")}, ["a.."], ["\r.."]),
        (query("SELECT MIN({object}.col) FROM {object}", mustBe=1), [1], [0]),
        ({**ITEMS, **options(minItems=1)}, [[1]], [[1], []]),
        (lines(required=True), [[{"qty": 1}], [], None], [[{"qty": 1}, {"qty": None}]]),
        (lines(**options(minimum=1)), [[{"qty": 1}], []], [[{"qty": 1}, {"qty": 0}]]),
        (lines(**options(exclusiveMinimum=0)), [[{"qty": 1}, {"qty": None}], []], [[{"qty": 1}, {"qty": 0}]]),
        (lines(enum=[{"value": 1}]), [[{"qty": 1}]], [[{"qty": 1}, {"qty": 2}]]),
        (lines(**rule("nullValues", mustBe=0)), [[{"qty": 1}], []], [[{"qty": 1}, {"qty": None}]]),
        (inner(required=True, physicalName="n"), [{"n": 1}, None], [{"n": 1}, {"n": None}]),
        (inner(unique=True), [{"qty": 1}, {"qty": 2}], [{"qty": 1}, {"qty": 1}]),
        (inner(**options(multipleOf=2)), [{"qty": 2}, None], [{"qty": 1}]),
        (inner(**rule("nullValues", mustBeLessThan=50, unit="percent")), [{"qty": 2}], [{"qty": 1}, {"qty": None}]),
        (rule("nullValues", mustBeLessThan=25, unit="percent"), [1, 1, 1, 1, None], [1, 1, 1, None]),
        (rule("nullValues", mustBeLessOrEqualTo=25, unit="percent"), [1, 1, 1, None], [1, 1, None]),
        (rule("nullValues", mustBeLessThan=1.5), [1, None], [1, None, None]),
        (rule("nullValues", mustBe=1), [1, None], [1, 1]),
        (rule("nullValues", mustNotBe=0), [1, None], [1, 1]),
        (rule("nullValues", mustBeBetween=[0, 2]), [1, None], [1, None, None]),
        (rule("nullValues", mustBeLessOrEqualTo=0, mustNotBeBetween=[5, 6]), [1], [1, None]),
        ({**TEXT, **rule("missingValues", arguments={"missingValues": [None, ""]}, mustBe=0)}, ["a"], ["a", None]),
        (rule("missingValues", arguments={"missingValues": [None, "N/A", -1]}, mustBeLessThan=2), [1, -1], [None, -1]),
        (
            rule("invalidValues", arguments={"validValues": [1]}, mustBeLessThan=50, unit="percent"),
            [1, None, 2],
            [1, 2],
        ),
        ({**TEXT, **rule("invalidValues", arguments={"pattern": "^a"}, mustBe=0)}, ["ab", None], ["b"]),
        (rule("duplicateValues", mustBeLessThan=1), [1, 2], [1, 1]),
        (rule("rowCount", mustBeBetween=[1, 3]), [1, 1], [1]),
        (rule("rowCount", mustNotBeBetween=[1, 3]), [1, 1, 1], [1, 1]),
        (query("SELECT MAX({property}) FROM {object}", mustBeBetween=[0, 2]), [1], [2]),
        (query("SELECT MIN(t.a) > 0 FROM t", mustBe=True), [1], [0]),
    ],
)
def test_a_rule_keeps_its_meaning(shop, keys, good, bad):
    assert imported(shop, contract(physicalName="col", **keys) if "t.a" not in str(keys) else contract(**keys)) == {}
    name = "a" if "t.a" in str(keys) else "col"
    assert [light(shop, **{name: rows}) for rows in (good, bad)] == ["green", "red"]


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"nullable": False}, "nullable of a"),
        (options(format="i8"), "format of a"),
        (options(multipleOf=0.1), "multipleOf of a"),
        ({"physicalType": "varchar"}, "logicalType of a"),
        ({"logicalType": "number", "physicalType": "numeric"}, "the type of a"),
        ({"logicalType": "array", "physicalType": "array"}, "the type of a"),
        (rule("nullValues"), "nullValues of a"),
        (rule("nullValues", mustBe=0, unit="bytes"), "nullValues of a"),
        (rule("nullValues", mustBe=0, arguments={"filter": "a > 1"}), "nullValues of a"),
        (rule("duplicateValues", mustBeLessThan=10), "duplicateValues of a"),
        (query("SELECT 1", mustBe=1, filter="x"), "sql of a"),
        (
            {"relationships": [{"to": "other.yaml#/schema/x/properties/y"}]},
            "the relationship of a to other.yaml#/schema/x/properties/y",
        ),
    ],
)
def test_what_is_left_over_is_listed(shop, keys, name):
    assert (list(imported(shop, contract(**keys))), shop.project.table("raw.t").checks) == ([name], ())


@pytest.mark.parametrize(
    ("physical", "server", "ours"),
    [
        ("FLOAT", None, "DOUBLE"),
        ("float4", "postgresql", "DOUBLE"),
        ("NUMBER(10,2)", "snowflake", "DECIMAL(10, 2)"),
        ("INT", "snowflake", "BIGINT"),
        ("smallint", "postgres", "SMALLINT"),
        ("its_own", None, "DOUBLE"),
    ],
)
def test_a_type_holds_all_that_the_warehouses_does(shop, physical, server, ours):
    rules = contract(logicalType="number", physicalType=physical) | {"servers": [{"type": server}]}
    assert (imported(shop, rules), shop.project.table("raw.t").file.columns) == ({}, {"a": ours})


def test_relationships_name_the_physical_columns(shop):
    key = {"name": "id", "id": "key", "physicalName": "pk", "logicalType": "integer"}
    parent = {"name": "parents", "id": "p", "properties": [key]}
    table = {"relationships": [{"from": ["t.a"], "to": ["parents.id"]}]}
    rules = contract(parent, table=table, physicalName="fk", relationships=[{"to": "schema/p/properties/key"}])
    assert imported(shop, rules) == {}
    [check] = shop.project.table("raw.t").checks
    assert (check.columns, check.to, check.to_columns) == (("fk",), "raw.parents", ("pk",))


def test_what_cannot_be_written_costs_no_other_column_its_mark(shop):
    secret = {**TEXT, "classification": "restricted"}
    properties = [
        {"name": "${X}", **secret},
        {"name": "a", **secret, **options(format="uri"), **rule("nullValues", mustBeLessThan="1e99999")},
    ]
    left = imported(shop, {"kind": "DataContract", "schema": [{"name": "t", "properties": properties}]})
    assert list(left) == ["format of a", "nullValues of a", "${X} in columns", "${X} in sensitive"]
    assert "sensitive: [a]" in shop.project.table("raw.t").path.read_text()
