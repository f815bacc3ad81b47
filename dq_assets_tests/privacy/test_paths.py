"""Marks on nested fields."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dq_assets
from dq_assets.errors import DqError
from dq_assets_tests.privacy.searching import MARKER, leaks, outputs, stores
from dq_assets_tests.privacy.test_erasure import DAILY, DAYS, erase, run

CHECKS = """\
checks:
  - {type: pattern, column: customer.email, regex: '@', severity: warn}
  - {type: size, max: 1, by: [Customer.Email, 'cards[].no'], severity: warn}
  - {type: max, column: 'cards[].no', max: 1, severity: warn}
  - {type: min, column: customer.email, min: 1, severity: warn}
  - {type: rule, condition: 'cards[].no < 1 and customer.email is null', severity: warn}
  - {type: change, metric: 'max(cards[].no)', max: 0, severity: warn}
  - {type: complete, column: keyed.zq, severity: warn}
  - {name: country, type: containment, column: customer.country, values: [SE], by: customer.country, severity: warn}
"""
MARKS = "sensitive: [customer.email, cards.no, keyed]\n"


def rows(number=0):
    row = {"customer": {"email": "zq1x", "country": "DK"}, "cards": [{"no": 9876543, "kind": "visa"}]}
    return pa.Table.from_pylist(
        [row | {"id": at, "keyed": {f"zq{n}x": 1 for n in range(number + 1)}} for at in range(40)]
    )


def prepare(shop, more):
    shop.table("raw.p", "load: {path: 'in/{date}.parquet'}\n" + DAILY + CHECKS + more)
    for number, day in enumerate(DAYS[:2]):
        pq.write_table(rows(number), shop.write(f"in/{day}.parquet", b""))


def found(shop):
    """The ledger keeps each attempt's full types, which a rollback needs, and so does the lake."""
    texts = outputs(shop, DAYS[1]) | {file: text for file, text in stores(shop).items() if "__statistics" in str(file)}
    texts["results"] = str(shop.ledger().execute("select * from results").fetchall())
    return leaks(texts)


def test_a_marked_field_is_hidden_everywhere_and_its_neighbours_are_not(shop):
    prepare(shop, MARKS + "drift: {dimensions: [customer.country]}")
    built = "checks: [{type: size, max: 1, by: [customer.email, mail, 'c[].no'], severity: warn}]\ndrift: {}\n"
    shop.table("mart.p", DAILY + built, "select *, customer.email as mail, cards as c from raw.p")
    run(shop, "raw.p", DAYS[:2])
    run(shop, "mart.p", DAYS[:2])
    assert found(shop) == {}
    assert "worst customer.country=DK" in shop.dq("why", "raw.p", "--partition", DAYS[1]).out
    for table in ("raw.p", "mart.p"):
        shares = shop.rows(f'select distinct "column" from {table}__statistics where category is not null order by 1')
        assert shares == [("cards[].kind",), ("customer.country",)]


def test_a_field_that_is_marked_later_is_erased(shop):
    prepare(shop, "drift: {dimensions: [customer.email]}")
    run(shop, "raw.p", DAYS[:2])
    assert found(shop)
    prepare(shop, MARKS + "drift: {}")
    erase(shop)
    assert found(shop) == {}


def test_a_field_that_is_marked_where_it_is_declared_hides_its_struct(shop):
    shop.table("raw.p", "load: {path: in/p.parquet}\ncolumns: {customer.email: {type: text, sensitive: true}}")
    marks = shop.project.table("raw.p").sensitive
    assert ["customer" in marks, "customer.email" in marks, "customer.country" in marks] == [True, True, False]


@pytest.mark.parametrize("keys", [["id"], ["id", "cards[].kind"], ["customer.email", "cards[].no"]])
def test_reconcile_shows_no_marked_field(tmp_path, keys):
    check = {"type": "reconcile", "to": "data", "keys": keys, "to_where": "id > 0"}
    marks, saved = ["customer.email", "cards[].no", "keyed"], tmp_path / "bad.csv"
    report = dq_assets.check(rows(), [check], sensitive=marks, failed_rows=saved)
    assert (report.checks[0].status, MARKER.search(str(report.to_dict()) + saved.read_text())) == ("fail", None)


@pytest.mark.parametrize(
    ("mark", "meant"),
    [("email", "event.user.email"), ("user.email", "event.user.email"), ("event.no", "event.cards[].no")],
)
def test_a_mark_that_leaves_out_steps_is_refused(mark, meant):
    events = pa.Table.from_pylist([{"id": 1, "event": {"user": {"email": "zq1x"}, "cards": [{"no": 1}]}}])
    with pytest.raises(DqError) as refusal:
        dq_assets.check(events, [{"type": "size"}], sensitive=[mark])
    assert f"If you mean `{meant}`" in str(refusal.value)
    for marks in ([mark, meant], [mark, "event"], ["shop.email"]):
        assert dq_assets.check(events, [{"type": "size"}], sensitive=marks).light == "green"


def test_a_misspelt_field_is_refused():
    with pytest.raises(DqError, match=r"Did you mean `customer\.email`"):
        dq_assets.check(rows(), [{"type": "size"}], sensitive=["customer.emails"])
