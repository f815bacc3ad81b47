"""A contract's quality rules: a metric or a query, and the operators that limit it."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

from pydantic import Field, with_config
from sqlglot import exp

from dq_assets.errors import DqError
from dq_assets.onboarding.importers import conditions, patterns
from dq_assets.onboarding.importers.arguments import Untranslatable, translate
from dq_assets.onboarding.importers.conditions import THIS, Entry
from dq_assets.onboarding.importers.draft import Draft, without
from dq_assets.onboarding.importers.odcs.elements import Element, physical_name
from dq_assets.sql import trees, user_sql
from dq_assets.sql.trees import template
from dq_assets.sql.types import ITEMS

# They describe a rule, or say when it runs.
_HARMLESS = (
    *("id", "name", "description", "dimension", "method", "businessImpact", "tags"),
    *("authoritativeDefinitions", "scheduler", "schedule"),
)
_PLACEHOLDER = re.compile(r"\$?\{(object|table|property|column)\}")
_SIGNS = ("=", "<>", ">", ">=", "<", "<=")  # Of the first fields of `_Limit`, in order.
_Number = Annotated[Decimal, Field(gt=-1e300, lt=1e300)]


@with_config(extra="forbid")
@dataclass(frozen=True)
class _Limit:
    mustBe: _Number | bool | None = None
    mustNotBe: _Number | bool | None = None
    mustBeGreaterThan: _Number | None = None
    mustBeGreaterOrEqualTo: _Number | None = None
    mustBeLessThan: _Number | None = None
    mustBeLessOrEqualTo: _Number | None = None
    mustBeBetween: tuple[_Number, _Number] | None = None
    mustNotBeBetween: tuple[_Number, _Number] | None = None

    def comparisons(self) -> list[tuple[str, Any]]:
        """The standard's `between` leaves out both ends."""
        pairs = [*zip(_SIGNS, astuple(self), strict=False), *zip("><", self.mustBeBetween or (), strict=False)]
        return [(sign, end) for sign, end in pairs if end is not None]

    def holds(self) -> exp.Expr:
        tests = [template(f"value {sign} :end", end=end) for sign, end in self.comparisons()]
        if ends := self.mustNotBeBetween:
            tests.append(template("value <= :low OR value >= :high", low=ends[0], high=ends[1]))
        return trees.both(*tests)

    def span(self) -> tuple[int, int | None] | None:
        """The least and the greatest count that pass, if all between them do."""
        if self.mustNotBe is not None or self.mustNotBeBetween:
            return None
        pairs = self.comparisons()
        lows = [math.floor(end) + 1 if sign == ">" else math.ceil(end) for sign, end in pairs if "<" not in sign]
        highs = [math.ceil(end) - 1 if sign == "<" else math.floor(end) for sign, end in pairs if ">" not in sign]
        return max([0, *lows]), min(highs, default=None)


class _Counted(NamedTuple):
    """The rows that a metric counts, and a check that fails on just those."""

    counts: exp.Expr
    check: Entry | None = None


def add_rule(draft: Draft, rule: Mapping[str, Any], element: Element, objects: Sequence[Element], dialect: str) -> None:
    given = without(rule, (*_HARMLESS, "arguments")) | dict(rule.get("arguments") or {})
    metric, old_name = given.pop("metric", None), given.pop("rule", None)
    metric, kind = metric or old_name, given.pop("type", None) or "library"
    label = f"{rule.get('name') or rule.get('id') or metric or kind}{f' of {element.path}' if element.steps else ''}"
    with draft.attempt(label):
        if kind not in ("library", "sql"):
            raise Untranslatable("It is prose." if kind == "text" else "It is written for another engine.")
        severity = "warn" if str(given.pop("severity", None)).lower() in ("warning", "warn", "info") else None
        operators = {key: given.pop(key) for key in asdict(_Limit()) if given.get(key) is not None}
        # Version 3.0's `validValues` needs no operator.
        limit = translate(_Limit, operators or ({"mustBe": 0} if metric == "validValues" else {}))
        if limit == _Limit():
            raise Untranslatable("It has no operator, such as `mustBe`.")
        unit = given.pop("unit", None) or "rows"
        if kind == "sql":  # Its query gives the number in its unit.
            check = _within(_query(translate(_query_text, given), element, objects, dialect), limit)
        else:
            check = _of_metric(metric, {**given, "element": element}, limit, unit)
        draft.add(label, [{**check, "severity": severity}])


def _query_text(query: str) -> str:
    return query


def _query(text: str, element: Element, objects: Sequence[Element], dialect: str) -> exp.Expr:
    def filled(mark: re.Match[str]) -> str:
        if mark[1] in ("object", "table"):
            return THIS.name
        if not element.steps:
            raise Untranslatable(f"Its query has `{mark[0]}`, but it is not a property's rule.")
        return element.value().sql(dialect)

    try:
        query = user_sql.query(_PLACEHOLDER.sub(filled, text), None, dialect)
    except DqError as error:
        raise Untranslatable(f"Its query cannot be read as {dialect} SQL. {error}") from None
    tables = {
        name.lower(): table.table for table in objects for name in (table.given["name"], physical_name(table.given))
    }
    for node in (node for node in user_sql.table_nodes(query) if node.name.lower() in tables and not node.db):
        node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this))
        for key, part in conditions.table(tables[node.name.lower()]).args.items():
            if part:
                node.set(key, part)
    # `{object}.id` names the table by the name that it does not have yet.
    if any(column.table == THIS.name for column in query.find_all(exp.Column)):
        for node in (node for node in user_sql.table_nodes(query) if node.name == THIS.name and not node.alias):
            node.set("alias", exp.TableAlias(this=node.this.copy()))
    return query


def _within(values: exp.Expr, limit: _Limit) -> Entry:
    named = trees.select([exp.alias_(exp.Subquery(this=values), "value")], None)
    return conditions.value_check(named, limit.holds())


def _of_metric(metric: str | None, arguments: dict[str, Any], limit: _Limit, unit: str) -> Entry:
    if metric not in _METRICS:
        raise Untranslatable
    if unit not in ("rows", "percent") or (metric == "rowCount" and unit != "rows"):
        raise Untranslatable(f"Its unit `{unit}` has no translation.")
    counts, check = translate(_METRICS[metric], arguments)
    least, most = limit.span() or (None, None)
    if metric == "rowCount" and least is not None and ITEMS not in arguments["element"].steps:
        return {"type": "size", "min": least, "max": most}
    allows_none = limit.comparisons() in ([("=", 0)], [("<=", 0)]) and not limit.mustNotBeBetween
    if check and (allows_none or (unit == "rows" and (least, most) == (0, 0))):
        return {**check, "allow_empty": True}
    if ITEMS in arguments["element"].steps:
        raise Untranslatable(
            "It counts the items of an array, where a check counts rows. Only a limit of 0 is the same."
        )
    if check and check["type"] == "unique":
        raise Untranslatable("The standard does not say how duplicates are counted, so only a limit of 0 is certain.")
    if check and unit == "rows" and least == 0 and most is not None:
        return {**check, "max_failed_rows": most, "allow_empty": True}
    if check and unit == "percent" and limit == _Limit(mustBeLessOrEqualTo=limit.mustBeLessOrEqualTo):
        return {**check, "threshold": 1 - (limit.mustBeLessOrEqualTo or Decimal(0)) / 100, "allow_empty": True}
    rows = template("COUNT(*) FILTER (WHERE :x)", x=counts)
    value = rows if unit == "rows" else template("100 * :rows / GREATEST(COUNT(*), 1)", rows=rows)
    return _within(trees.select([value], THIS), limit)


def _property(element: Element) -> Element:
    if not element.steps:
        raise Untranslatable("It counts the values of a property, but it is an object's rule.")
    return element


def _breaking(element: Element, holds: Callable[[exp.Expr], exp.Expr], check: Entry | None) -> _Counted:
    condition = _property(element).every(holds)
    entry = {**check, "column": element.path} if check else conditions.rule(condition)
    return _Counted(trees.negated(condition), entry)


def _is_among(value: exp.Expr, members: Sequence[str | None]) -> exp.Expr:
    """The members are read as the value's type. One that it cannot hold equals nothing."""
    typed = [template("TRY(CAST_TO_TYPE(:text, :x))", text=text, x=value) for text in members if text is not None]
    return conditions.is_true(conditions.is_in(value, typed))


def _nulls(element: Any) -> _Counted:
    return _breaking(element, lambda value: conditions.present([value]), {"type": "complete"})


def _missing(element: Any, missingValues: list[str | None]) -> _Counted:
    def holds(value: exp.Expr) -> exp.Expr:
        unlisted = trees.negated(_is_among(value, missingValues))
        return trees.both(conditions.present([value]), unlisted) if None in missingValues else unlisted

    return _breaking(element, holds, None if None in missingValues else {"type": "exclusion", "values": missingValues})


def _invalid(element: Any, validValues: list[str | None] | None = None, pattern: str | None = None) -> _Counted:
    if (validValues is None) == (pattern is None):
        raise Untranslatable("It needs one of `validValues` and `pattern`.")
    if pattern is not None:
        regex = patterns.pattern(pattern, patterns.ECMASCRIPT)
        return _breaking(element, lambda value: patterns.matches(value, regex), {"type": "pattern", "regex": regex})

    def holds(value: exp.Expr) -> exp.Expr:
        return template(":x IS NULL OR :listed", x=value, listed=_is_among(value, validValues or ()))

    return _breaking(element, holds, {"type": "containment", "values": validValues})


def _duplicates(element: Any, properties: tuple[str, ...] = ()) -> _Counted:
    key = [element.child(name) for name in properties] or [_property(element)]
    return _Counted(exp.null(), {"type": "unique", "columns": [part.key_path() for part in key]})


def _rows(element: Any) -> _Counted:
    return _Counted(exp.true())


_METRICS: dict[str | None, Callable[..., _Counted]] = {
    "nullValues": _nulls,
    "missingValues": _missing,
    "invalidValues": _invalid,
    "duplicateValues": _duplicates,
    "rowCount": _rows,
    # The names in version 3.0.
    "validValues": _invalid,
    "duplicateCount": _duplicates,
}
