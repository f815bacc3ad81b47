"""Translates an expression, from its leaves up."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce

import sqlglot
from sqlglot import exp

from dq_assets.engines.spark.sql import aggregates, casts, logic, numbers, texts, times  # noqa: F401 (their rules)
from dq_assets.engines.spark.sql.binding import Binder, stand_ins
from dq_assets.engines.spark.sql.rules import RULES, Call, key_of, name_of
from dq_assets.engines.spark.sql.scopes import Columns, Scope, table_alias
from dq_assets.engines.spark.sql.values import UNKNOWN, Value, call, enclosed, refusal, spark_cast, sql
from dq_assets.errors import QueryError
from dq_assets.sql import trees, types
from dq_assets.sql.types import BLANK, ITEMS, TEXT
from dq_assets.sql.user_sql import dialect_of

_NOT_VALUES = (exp.DataType, exp.Var, exp.Identifier, exp.Star, exp.JSONPath, exp.WindowSpec)
_HOLDERS = (exp.Distinct, exp.Order, exp.Ordered, exp.PropertyEQ, exp.Kwarg)
# These have a value for each row or each call, whatever their operands.
_VARYING = (exp.AggFunc, exp.RowNumber, exp.Explode, exp.Rand, exp.Uuid)
_STEADY = ("now", "date_part", "datepart")  # Of the functions that sqlglot does not know.


class Expressions:
    """The product's own SQL needs a rule only where Spark differs. Users' needs one for all that it uses."""

    def __init__(self, binder: Binder, query: Callable[[exp.Expr, Scope], tuple[exp.Expr, Columns | None]]) -> None:
        self.binder, self._query = binder, query

    def condition(self, node: exp.Expr, scope: Scope) -> exp.Expr:
        value = self.value(node, scope)
        return enclosed(value.tree if value.type == UNKNOWN else casts.cast(self.binder, value, "BOOLEAN"))

    def value(
        self, node: exp.Expr, scope: Scope, only: exp.Expr | None = None, window: exp.Expr | None = None
    ) -> Value:
        """The node is taken apart. `only` and `window` are the FILTER and OVER that surround it."""
        match node:
            case exp.Paren():
                inner = self.value(node.this, scope)
                return replace(inner, tree=enclosed(inner.tree), constant=inner.constant and enclosed(inner.constant))
            case exp.Column() if not node.is_star:
                return self._column(node, scope)
            case exp.Literal() | exp.Null() | exp.Boolean() if type_ := _type_of_literal(node):
                return Value(node, type_, node.copy())
            case exp.And() | exp.Or():
                parts = [self.condition(part, scope) for part in list(node.flatten(unnest=False))]
                return Value(reduce(lambda left, right: type(node)(this=left, expression=right), parts), "BOOLEAN")
            case exp.Filter():
                return self.value(node.this, scope, self.condition(node.expression.this, scope), window)
            case exp.Window():
                function = node.this.pop()
                return self.value(function, scope, window=self.window(node, scope))
            case exp.IgnoreNulls() if isinstance(node.this, exp.AnyValue) and dialect_of(node) != "spark":
                return self.value(node.this, scope, only, window)
            case exp.Exists() if isinstance(node.this, exp.Query):
                return Value(exp.Exists(this=self._query(node.this, scope)[0]), "BOOLEAN")
            case exp.Query():
                query, columns = self._query(node, scope)
                return Value(query, columns[0][1] if columns else UNKNOWN)
            case exp.In() if node.args.get("query"):
                return self._in_query(node, scope)
            case exp.Transform() | exp.ArrayFilter() if isinstance(node.expression, exp.Lambda):
                return self._for_items(node, scope)
            case exp.Lambda() if dialect_of(node) == "spark":
                return Value(node, UNKNOWN)
        return self._operation(node, scope, only, window)

    def window(self, node: exp.Expr, scope: Scope) -> exp.Expr:
        node.set("partition_by", [self.key(part, scope) for part in node.args.get("partition_by") or ()])
        for ordered in node.args["order"].expressions if node.args.get("order") else ():
            ordered.set("this", self.key(ordered.this, scope, ordered=True))
        return node

    def key(self, node: exp.Expr, scope: Scope, ordered: bool = False) -> exp.Expr:
        """What rows are grouped or ordered by."""
        value = self.value(node, scope)
        if value.type != UNKNOWN and dialect_of(node) != "spark":
            # Our own SQL orders nested values only to pair them up, for which any order will do.
            logic.check_comparable(value.type, ordered and bool(dialect_of(node) or not types.shape(value.type)))
        return value.tree

    def _column(self, node: exp.Column, scope: Scope) -> Value:
        parts = [part.name for part in node.parts]
        if value := scope.find(parts):
            return value
        if dialect_of(node) == "spark":
            return Value(node, UNKNOWN)
        raise QueryError(f"There is no column `{'.'.join(parts)}`.")

    def _operation(self, node: exp.Expr, scope: Scope, only: exp.Expr | None, window: exp.Expr | None) -> Value:
        dialect, rule, slots = dialect_of(node), RULES.get(key_of(node)), list(_operand_nodes(node))
        holders: list[exp.Expr] = [exp.Paren() for _ in slots]
        for slot, holder in zip(slots, holders, strict=True):
            slot.replace(holder)
        operands = [self.value(slot, scope) for slot in slots]

        def filled(parts: list[exp.Expr]) -> exp.Expr:
            for index, part in enumerate(parts):
                holders[index] = holders[index].replace(part)
            return node

        def as_written() -> exp.Expr:
            return _surrounded(filled([enclosed(value.tree).copy() for value in operands]), only, window)

        if dialect == "spark":  # On DuckDB too, this dialect's division by zero is NULL.
            is_division = isinstance(node, exp.Div)
            return Value(call("TRY_DIVIDE", *operands) if is_division else as_written(), UNKNOWN)
        bare = filled(stand_ins(operands))
        is_ordered = any(isinstance(part, exp.Order) for part in node.iter_expressions())
        is_constant = all(value.constant is not None for value in operands) and _is_steady(node) and not window
        if dialect and (is_ordered or not (rule or is_constant or dialect != "duckdb")):
            raise refusal(name_of(node) + " with ORDER BY" * is_ordered)
        if any(value.type == UNKNOWN for value in operands):
            return Value(as_written(), UNKNOWN)
        if dialect not in (None, "duckdb"):
            return self._of_other_dialect(bare, operands, only, window)
        if key_of(node) in ("hash", exp.Hash) and not dialect:
            # Spark's skips NULL, so that (1, NULL) and (NULL, 1) would be the same.
            parts = (part for value in operands for part in (call("STRING", value), call("ISNULL", value)))
            return Value(call("XXHASH64", *parts), "BIGINT")
        if isinstance(node, exp.Grouping) or str(key_of(node)).startswith("bitmap_") or node.key.startswith("bitmap"):
            return Value(as_written(), UNKNOWN)
        type_ = self.binder.type_of(exp.Window(this=bare.copy(), over="OVER") if window else bare, operands)
        if is_constant and (folded := self.binder.folded(bare.copy(), type_)):
            return folded
        if not rule or is_ordered:
            if dialect:
                raise refusal(name_of(node))
            return Value(as_written(), type_)
        tree = rule(Call(bare, operands, type_, self.binder, only, window))
        is_number = types.kind(type_) in types.NUMBERS and not isinstance(node, exp.Explode)
        return Value(spark_cast(tree, type_) if is_number else tree, type_)

    def _of_other_dialect(
        self, bare: exp.Expr, operands: list[Value], only: exp.Expr | None, window: exp.Expr | None
    ) -> Value:
        """It means what DuckDB makes of its translation."""
        tree = sqlglot.parse_one(trees.to_sql(bare), read="duckdb")
        for node in tree.walk():
            node.meta["dialect"] = "duckdb"
        scope = Scope(parameters={f"dq_operand_{index}": value for index, value in enumerate(operands)})
        if (only or window) and not isinstance(tree, exp.Func | exp.IgnoreNulls):
            raise refusal(name_of(bare))
        return self.value(tree, scope, only, window)

    def _in_query(self, node: exp.In, scope: Scope) -> Value:
        value, (query, columns) = self.value(node.this, scope), self._query(node.args["query"], scope)
        if not columns or UNKNOWN in (value.type, columns[0][1]):
            return Value(exp.In(this=enclosed(value.tree), query=query), "BOOLEAN")
        item = Value(trees.column("dq_item"), columns[0][1])
        left, right = logic.comparable(self.binder, [value, item])
        rows = exp.Subquery(this=query.unnest(), alias=table_alias("dq_items", ["dq_item"]))
        test: exp.Expr = exp.In(this=left, query=exp.Subquery(this=trees.select([right], rows)))
        if dialect_of(node):  # Outside a plain WHERE, Spark's is false where it should be NULL.
            some, nulls = (
                exp.Exists(this=trees.select([item.tree], rows, where)) for where in (None, sql(":x IS NULL", x=item))
            )
            unknown = sql(":nulls OR (:x IS NULL AND :some)", nulls=nulls, x=left, some=some)
            test = sql("CASE WHEN :test THEN TRUE WHEN :unknown THEN NULL ELSE FALSE END", test=test, unknown=unknown)
        return Value(test, "BOOLEAN")

    def _for_items(self, node: exp.Expr, scope: Scope) -> Value:
        items, function = self.value(node.this, scope), node.expression
        if dialect_of(node) == "spark":
            node.set("this", items.tree)
            return Value(node, UNKNOWN)
        if len(function.expressions) != 1 or (items.type not in (UNKNOWN, BLANK) and types.shape(items.type) != "list"):
            raise refusal(f"{name_of(node)}, as it is used here,")
        if items.type == BLANK:
            return items
        name = function.expressions[0].name
        for part in list(function.this.find_all(exp.Identifier)):  # sqlglot leaves the parameter as a bare name.
            if part.name == name and _is_read(part):
                part.replace(trees.column(name))
        item = Value(trees.column(name), items.type and types.parts(items.type)[ITEMS])
        inner = replace(scope, parameters={**scope.parameters, name.lower(): item})
        if isinstance(node, exp.ArrayFilter):
            body, type_ = self.condition(function.this, inner), items.type
        else:
            result = self.value(function.this, inner)
            body, type_ = result.tree, result.type and types.holding("list", {ITEMS: result.type})
        written = exp.Lambda(this=body, expressions=[item.tree.this])
        return Value(call("FILTER" if isinstance(node, exp.ArrayFilter) else "TRANSFORM", items, written), type_)


def _is_read(name: exp.Expr) -> bool:
    holder = name.parent
    if isinstance(holder, exp.Dot | exp.PropertyEQ | exp.Lambda):
        return name.arg_key == ("expression" if isinstance(holder, exp.PropertyEQ) else "this")
    return not isinstance(holder, exp.Column | exp.ColumnDef)


def _type_of_literal(node: exp.Expr) -> str | None:
    """None where DuckDB must be asked."""
    if node.is_number:
        return "INT" if node.name.isdigit() and len(node.name) < 10 else None
    return TEXT if node.is_string else BLANK if isinstance(node, exp.Null) else "BOOLEAN"


def _operand_nodes(node: exp.Expr) -> Iterator[exp.Expr]:
    """In the order of its class's arguments."""
    for key in node.arg_types:
        given = node.args.get(key)
        for child in given if isinstance(given, list) else [given]:
            if not isinstance(child, exp.Expr) or (isinstance(node, exp.PropertyEQ) and key == "this"):
                continue
            if isinstance(child, _HOLDERS) or (isinstance(node, exp.Case) and key == "ifs"):
                yield from _operand_nodes(child)
            elif not isinstance(child, _NOT_VALUES):
                yield child


def _is_steady(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return key_of(node) in _STEADY or (key_of(node) in RULES and key_of(node) not in ("error", "mean"))
    return not isinstance(node, _VARYING) and isinstance(node, exp.Condition | exp.Func | exp.Interval | exp.AtTimeZone)


def _surrounded(function: exp.Expr, only: exp.Expr | None, window: exp.Expr | None) -> exp.Expr:
    """Spark takes no subquery in a FILTER, but does in an aggregate's argument."""
    if only is not None and only.find(exp.Query):
        argument = next(_operand_nodes(function), None) or function.this
        counted = exp.Literal.number(1) if argument.is_star else argument.copy()
        argument.replace(sql("CASE WHEN :only THEN :x END", only=only, x=counted))
    elif only is not None:
        function = exp.Filter(this=function, expression=exp.Where(this=only))
    return function if window is None else exp.Window(**{**window.args, "this": function})
