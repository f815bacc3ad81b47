"""Parts bad rows from good ones. The two always add up to the input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from sqlglot import exp

from dq_assets.audit.run import Checked
from dq_assets.checks import wording
from dq_assets.results import Result
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

FAILED_CHECKS = "dq_failed_checks"
QUARANTINE = "__quarantine"  # After a table's name, it names the table of its bad rows.
SHARE_CHECK = "quarantined_share"
_DEFAULT_SHARE = Decimal("0.1")
_FEW = 10  # So few rows say little about a table, unless they are most of it.


@dataclass(frozen=True)
class Parted:
    good: Relation
    bad: Relation  # With the names of the checks that each row failed.


def part(rows: Relation, findings: Sequence[Checked]) -> Parted | None:
    """None if no row is at fault."""
    own = {each.result.name: each.fault for each in findings if each.fault and each.fault.relation is rows}
    faults = {name: exp.true() if fault.condition is None else fault.condition for name, fault in own.items()}
    if not faults:
        return None
    names = [
        trees.template("CASE WHEN :bad THEN [:name] ELSE [] END", bad=bad, name=name) for name, bad in faults.items()
    ]
    failed = trees.template("FLATTEN(:names)", names=exp.Array(expressions=names))
    any_bad = trees.template("COALESCE(:bad, FALSE)", bad=trees.any_of(faults.values()))
    marked = rows.select(*map(trees.column, rows.schema), trees.named(failed, FAILED_CHECKS), where=any_bad)
    return Parted(
        rows.where(trees.negated(any_bad)), Relation.of(marked, Schema({**rows.schema, FAILED_CHECKS: "TEXT[]"}))
    )


def pointing_at(quarantined: Relation, result: Result) -> Result:
    """The result, with a query that finds its rows where they now are."""
    own = trees.template("LIST_CONTAINS(:names, :name)", names=trees.column(FAILED_CHECKS), name=result.name)
    return replace(result, query=trees.to_sql(quarantined.select(where=own)))


def judge_share(quarantined: int, rows: int, most: Decimal | None) -> Result:
    if most is None:
        most = Decimal("0.5") if quarantined <= _FEW else _DEFAULT_SHARE
    failed, share, limit = quarantined > most * rows, quarantined / (rows or 1), f"at most {wording.percent(most)}"
    mend = " `max_quarantined` sets the limit." if failed else ""
    message = (
        f"Expected {limit} of rows to be quarantined; {quarantined:,} of {rows:,} ({wording.percent(share)}) are.{mend}"
    )
    return Result(
        SHARE_CHECK, SHARE_CHECK, "block", "fail" if failed else "pass", failed, message, share, limit, quarantined
    )
