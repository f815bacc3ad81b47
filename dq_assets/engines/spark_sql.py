"""Our query trees in Spark's dialect. sqlglot does most of it; these are the places where its choice means less."""

from collections import defaultdict
from collections.abc import Callable

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dq_assets.errors import QueryError
from dq_assets.sql import regex


def to_spark(tree: exp.Expr) -> str:
    """The tree is changed in place."""
    _share_percentiles(tree)
    for node in reversed(list(tree.walk())):  # Inner nodes first.
        rule = _RULES.get(node.name.upper() if isinstance(node, exp.Anonymous) else type(node))
        if rule and (new := rule(node)) is not node:
            tree = new if node is tree else tree
            node.replace(new)
    try:
        return tree.sql("spark", copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except SqlglotError as error:
        raise QueryError(f"This cannot be translated for Spark: {error}") from None


def _share_percentiles(tree: exp.Expr) -> None:
    """Spark keeps all values once for each aggregate, and works out identical aggregates once."""
    alike = defaultdict(list)
    for node in tree.find_all(exp.PercentileCont):
        if node.expression and node.expression.is_number and not isinstance(node.parent, exp.Filter | exp.Window):
            alike[node.this].append(node)
    for nodes in (each for each in alike.values() if len(each) > 1):
        shares = _call("ARRAY", *(each.expression for each in nodes))
        for place, node in enumerate(nodes):
            node.replace(_call("GET", _call("PERCENTILE", node.this, shares), exp.Literal.number(place)))


def _call(name: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=[each.copy() for each in arguments])


def _is_null(value: exp.Expr) -> exp.Expr:
    return _call("ISNULL", value)


def _filtered(node: exp.Expr) -> exp.Expr:
    """Spark takes no subquery in a FILTER, but does in an aggregate's argument."""
    test = node.expression.this
    function: exp.Expr = node.this.copy()
    if not test.find(exp.Query):
        return node
    holder = function.this if isinstance(function.this, exp.Distinct) else function
    value = holder.expressions[0] if isinstance(holder, exp.Distinct | exp.Anonymous) else holder.this
    value.replace(
        exp.Case(ifs=[exp.If(this=test.copy(), true=exp.Literal.number(1) if value.is_star else value.copy())])
    )
    return function


def _matches(node: exp.Expr) -> exp.Expr:
    pattern = node.expression
    if pattern.is_string:
        text = regex.for_java(pattern.name)
        pattern = exp.Literal.string(rf"\A(?:{text})\z" if isinstance(node, exp.RegexpFullMatch) else text)
    return node if node.args.get("flag") or node.args.get("options") else _call("REGEXP_LIKE", node.this, pattern)


def _in_zone(node: exp.Expr) -> exp.Expr:
    """The time on that zone's clocks. Spark's own way goes through the session's zone, and its skipped hour."""
    utc = _call(
        "TIMESTAMPADD", exp.var("MICROSECOND"), _call("UNIX_MICROS", node.this), exp.var("TIMESTAMP_NTZ '1970-01-01'")
    )
    zoned = node.meta.get("zoned")
    return _call("CONVERT_TIMEZONE", exp.Literal.string("UTC"), node.args["zone"], utc) if zoned else node


def _finite(node: exp.Expr) -> exp.Expr:
    return exp.Paren(
        this=exp.LT(this=_call("ABS", node.expressions[0]), expression=_call("DOUBLE", exp.Literal.string("inf")))
    )


def _listed(node: exp.Expr) -> exp.Expr:
    """Spark's list leaves NULL out, unless it is wrapped."""
    if isinstance(node.this, exp.Distinct | exp.Order):
        return node
    each = exp.Lambda(this=exp.column("v", table="dq_v"), expressions=[exp.to_identifier("dq_v")])
    return _call("TRANSFORM", _call("COLLECT_LIST", _call("NAMED_STRUCT", exp.Literal.string("v"), node.this)), each)


_RULES: dict[object, Callable[[exp.Expr], exp.Expr]] = {
    exp.Filter: _filtered,
    exp.RegexpLike: _matches,
    exp.RegexpFullMatch: _matches,
    exp.AtTimeZone: _in_zone,
    exp.ArrayAgg: _listed,
    exp.PercentileCont: lambda node: _call("PERCENTILE", node.this, node.expression) if node.expression else node,
    exp.Avg: lambda node: node if isinstance(node.this, exp.Distinct) else _call("AVG", _call("DOUBLE", node.this)),
    exp.Div: lambda node: _call("TRY_DIVIDE", _call("DOUBLE", node.this), node.expression),
    "ISFINITE": _finite,
    "ERROR": lambda node: _call("RAISE_ERROR", *node.expressions),
    # Spark's hash skips NULL, so that (1, NULL) and (NULL, 1) would be the same.
    "HASH": lambda node: _call(
        "XXHASH64", *(each for value in node.expressions for each in (_call("STRING", value), _is_null(value)))
    ),
    "JSON_VALID": lambda node: _call(
        "NVL2", node.expressions[0], _call("ISNOTNULL", _call("TRY_PARSE_JSON", node.expressions[0])), exp.null()
    ),
}
