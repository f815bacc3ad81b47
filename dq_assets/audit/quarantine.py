"""Splits bad rows from good ones. The two always add up to the input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from sqlglot import exp

from dq_assets.audit.run import Checked
from dq_assets.checks import wording
from dq_assets.results import FAILED_CHECKS, Result, Status
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

QUARANTINE = "__quarantine"  # After a table's name, it names the table of its bad rows.
SHARE_CHECK = "quarantined_share"
_DEFAULT_SHARE = Decimal("0.1")
_FEW = 10  # So few rows say little about a table, unless they are most of it.


@dataclass(frozen=True)
class SplitRows:
    good: Relation
    bad: Relation  # With the names of the checks that each row failed.


def split_rows(rows: Relation, findings: Sequence[Checked]) -> SplitRows | None:
    """Splits off the rows that failed any of these checks. None if there are none."""
    conditions = {
        finding.result.name: finding.fault.condition or exp.true()
        for finding in findings
        if finding.fault and finding.fault.relation is rows
    }
    if not conditions:
        return None
    name_if_bad = "CASE WHEN :bad THEN [:name] ELSE [] END"
    names = [trees.template(name_if_bad, bad=bad, name=name) for name, bad in conditions.items()]
    failed = trees.template("FLATTEN(:names)", names=exp.Array(expressions=names))
    any_bad = trees.template("COALESCE(:bad, FALSE)", bad=trees.any_of(conditions.values()))
    marked = rows.select(*map(trees.column, rows.schema), trees.named(failed, FAILED_CHECKS), where=any_bad)
    bad_rows = Relation.of(marked, Schema({**rows.schema, FAILED_CHECKS: "TEXT[]"}))
    return SplitRows(rows.where(trees.negated(any_bad)), bad_rows)


def pointing_at(quarantined: Relation, result: Result) -> Result:
    """The result, with a query that finds its rows where they now are."""
    failed_it = trees.template("LIST_CONTAINS(:names, :name)", names=trees.column(FAILED_CHECKS), name=result.name)
    return replace(result, query=trees.to_sql(quarantined.select(where=failed_it)))


def share_result(quarantined: int, rows: int, most: Decimal | None) -> Result:
    if most is None:
        most = Decimal("0.5") if quarantined <= _FEW else _DEFAULT_SHARE
    failed, share, limit = quarantined > most * rows, quarantined / (rows or 1), f"at most {wording.percent(most)}"
    status: Status = "fail" if failed else "pass"
    message = f"Expected {limit} of rows to be quarantined; {quarantined:,} of {rows:,} ({wording.percent(share)}) are."
    message += " `max_quarantined` sets the limit." if failed else ""
    return Result(SHARE_CHECK, SHARE_CHECK, "block", status, failed, message, share, limit, quarantined)
