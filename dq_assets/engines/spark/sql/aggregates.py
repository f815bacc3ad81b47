"""Rules for aggregates and window functions."""

from collections import defaultdict

from sqlglot import exp

from dq_assets.engines.spark.sql import casts
from dq_assets.engines.spark.sql.logic import check_comparable
from dq_assets.engines.spark.sql.rules import Call, rule
from dq_assets.engines.spark.sql.values import call, refused_if, spark_cast, sql
from dq_assets.sql import types

_SPREADS: dict[type[exp.Expr], str] = {
    exp.Stddev: "STDDEV_SAMP",
    exp.StddevSamp: "STDDEV_SAMP",
    exp.StddevPop: "STDDEV_POP",
    exp.Variance: "VAR_SAMP",
    exp.VariancePop: "VAR_POP",
}


@rule(exp.Count)
def _count(it: Call) -> exp.Expr:
    if it.operands and isinstance(it.node.this, exp.Distinct):
        check_comparable(it.single().type, ordered=False)
    return it.aggregate("COUNT", it.single().tree if it.operands else exp.Literal.number(1))


@rule(exp.CountIf)
def _count_if(it: Call) -> exp.Expr:
    """It is NULL where the condition always is."""
    return it.aggregate("SUM", sql("INT(:x)", x=it.cast(it.single(), "BOOLEAN")))


@rule(exp.Sum)
def _sum(it: Call) -> exp.Expr:
    """DuckDB's has 128 bits. Spark's has 64, or ten more digits than a decimal that it is given."""
    value = it.single()
    if types.kind(it.type) not in types.NUMBERS:
        raise it.refusal()
    is_small = value.kind == "boolean" or value.type in ("TINYINT", "SMALLINT", "INT")
    terms = it.cast(value, "BIGINT" if is_small else it.type)
    if value.kind not in casts.EXACT or sum(casts.digits(value.type)) <= 28:
        return it.aggregate("SUM", terms)
    total, count = it.aggregate("TRY_SUM", terms), it.aggregate("COUNT", terms)
    return refused_if(sql(":x IS NULL AND :count > 0", x=total, count=count), "A sum of more than 38 digits", total)


@rule(exp.Avg, "mean")
def _mean(it: Call) -> exp.Expr:
    if (value := it.single()).kind not in casts.EXACT:
        return it.aggregate("AVG", *it.taking("DOUBLE"))
    # Summed as floats, large numbers of both signs would swallow the small ones.
    total = it.aggregate("TRY_SUM", spark_cast(value.tree, f"DECIMAL(38, {casts.digits(value.type)[1]})"))
    count, roughly = it.aggregate("COUNT", value.tree), it.aggregate("AVG", *it.taking("DOUBLE"))
    return sql("COALESCE(TRY_DIVIDE(DOUBLE(:total), :count), :roughly)", total=total, count=count, roughly=roughly)


@rule(*_SPREADS)
def _spread(it: Call) -> exp.Expr:
    [value], name = it.taking("DOUBLE"), _SPREADS[type(it.node)]
    if name.endswith("SAMP"):
        return it.aggregate(name, value)
    # To DuckDB, one value has no spread even if it is NaN.
    return sql("IF(:count = 1, 0e0, :x)", count=it.aggregate("COUNT", value), x=it.aggregate(name, value))


@rule(exp.Corr)
def _correlation(it: Call) -> exp.Expr:
    """Spark's own divides by zero for a constant."""
    left, right = it.taking("DOUBLE", "DOUBLE")
    x, y = (
        sql("IF(:other IS NULL, NULL, :own)", own=own, other=other) for own, other in ((left, right), (right, left))
    )
    spread = sql(":x * :y", x=it.aggregate("STDDEV_POP", x), y=it.aggregate("STDDEV_POP", y))
    return sql("IF(:spread = 0, DOUBLE('nan'), :both / :spread)", spread=spread, both=it.aggregate("COVAR_POP", x, y))


@rule(exp.Min, exp.Max)
def _extreme(it: Call) -> exp.Expr:
    check_comparable(it.single().type, ordered=True)
    return it.aggregate(it.node.key.upper(), it.single().tree)


@rule(exp.LogicalAnd, exp.LogicalOr)
def _all_or_any(it: Call) -> exp.Expr:
    return it.aggregate("BOOL_AND" if isinstance(it.node, exp.LogicalAnd) else "BOOL_OR", *it.taking("BOOLEAN"))


@rule(exp.AnyValue)
def _any_value(it: Call) -> exp.Expr:
    return it.aggregate("ANY_VALUE", it.single().tree, True)


@rule(exp.ArgMin, exp.ArgMax)
def _at_extreme(it: Call) -> exp.Expr:
    """DuckDB skips the rows whose value is NULL."""
    value, key, *others = it.operands
    if others or it.node.find(exp.Distinct):
        raise it.refusal()
    check_comparable(key.type, ordered=True)
    key_ = sql("CASE WHEN :x IS NOT NULL AND :only THEN :key END", x=value, only=it.only or True, key=key)
    return it.over(call("MIN_BY" if isinstance(it.node, exp.ArgMin) else "MAX_BY", value, key_))


@rule(exp.Median, exp.PercentileCont)
def _quantile(it: Call) -> exp.Expr:
    """DuckDB cuts a quantile of decimals to their scale, and has quantiles of times, which Spark has not."""
    share = "0.5" if isinstance(it.node, exp.Median) else it.text(1)
    if types.kind(it.type) != "float" or share.startswith("-") or it.node.find(exp.Distinct):
        raise it.refusal()
    value, position = it.cast(it.operands[0], "DOUBLE"), exp.Literal.number(share)
    quantile = it.aggregate("PERCENTILE", value, position)
    if it.operands[0].type != "DOUBLE":
        return quantile
    # Between minus infinity and a finite number, Spark's is NaN. So is DuckDB's of a REAL.
    return sql(
        "IF(:lowest > (:count - 1) * :share AND :finite, DOUBLE('-inf'), :quantile)",
        lowest=it.aggregate("COUNT", sql("IF(:x = DOUBLE('-inf'), 1, NULL)", x=value)),
        count=it.aggregate("COUNT", value),
        share=position,
        finite=it.aggregate("BOOL_OR", sql("ABS(:x) < DOUBLE('inf')", x=value)),
        quantile=quantile,
    )


def share_percentiles(tree: exp.Expr) -> None:
    """Spark keeps all values once for each aggregate, and works out identical aggregates once."""
    alike = defaultdict(list)
    for node in tree.find_all(exp.Anonymous):
        if node.name == "PERCENTILE" and not isinstance(node.parent, exp.Window) and node.expressions[1].is_number:
            alike[node.expressions[0]].append(node)
    for nodes in (nodes for nodes in alike.values() if len(nodes) > 1):
        shares = [node.expressions[1] for node in nodes]
        for index, node in enumerate(nodes):
            node.replace(call("GET", call("PERCENTILE", node.expressions[0], call("ARRAY", *shares)), index).copy())


@rule(exp.ArrayAgg)
def _listed(it: Call) -> exp.Expr:
    """Spark's list leaves NULL out, unless it is wrapped. Neither engine promises an order."""
    wrapped = it.aggregate("COLLECT_LIST", call("NAMED_STRUCT", "v", it.single()))
    unwrap = exp.Lambda(this=exp.column("v", table="dq_v"), expressions=[exp.to_identifier("dq_v")])
    return sql("IF(SIZE(:all) = 0, NULL, :items)", all=wrapped, items=call("TRANSFORM", wrapped, unwrap))


@rule(exp.RowNumber, exp.Rank, exp.DenseRank)
def _rank(it: Call) -> exp.Expr:
    if it.window is not None and not it.window.args.get("order") and not it.window.args.get("alias"):
        it.window.set("order", exp.Order(expressions=[exp.Ordered(this=exp.null(), nulls_first=True)]))
    return it.over(call({"rownumber": "ROW_NUMBER", "denserank": "DENSE_RANK"}.get(it.node.key, "RANK")))


@rule(exp.Lag, exp.Lead)
def _neighbour(it: Call) -> exp.Expr:
    offset = [it.number(1, 0)] if len(it.operands) > 1 else []
    default = (it.cast(value, it.type) for value in it.operands[2:])
    return it.over(call(it.node.key.upper(), it.operands[0], *offset, *default))


@rule(exp.FirstValue, exp.LastValue)
def _of_frame(it: Call) -> exp.Expr:
    return it.over(call("FIRST_VALUE" if isinstance(it.node, exp.FirstValue) else "LAST_VALUE", it.single()))
