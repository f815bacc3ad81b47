"""Translates a query: its sources, its clauses and its unions."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dq_assets.engines.engine import Engine
from dq_assets.engines.spark.sql import casts, logic
from dq_assets.engines.spark.sql.aggregates import share_percentiles
from dq_assets.engines.spark.sql.binding import Binder
from dq_assets.engines.spark.sql.expressions import Expressions
from dq_assets.engines.spark.sql.scopes import Columns, Scope, table_alias
from dq_assets.engines.spark.sql.values import Value, refusal, spark_cast
from dq_assets.errors import QueryError
from dq_assets.sql import trees
from dq_assets.sql.types import BLANK, Schema
from dq_assets.sql.user_sql import dialect_of

_AGGREGATING = {"group", "having", "qualify", "windows"}
_ENDING = {"with_", "order", "limit", "offset"}
# The clauses that mean the same on both engines.
_CLAUSES: dict[type[exp.Expr], set[str]] = {
    exp.Select: {"expressions", "distinct", "from_", "joins", "where", *_AGGREGATING, *_ENDING},
    **dict.fromkeys((exp.Union, exp.Except, exp.Intersect), {"this", "expression", "distinct", "by_name"} | _ENDING),
    exp.Subquery: {"this", "alias"},
    exp.Table: {"this", "db", "catalog", "alias"},
    exp.Values: {"expressions", "alias"},
    exp.Join: {"this", "on", "using", "side", "kind"},
    exp.With: {"expressions"},
    exp.Distinct: set(),
    exp.Star: {"except_"},
    exp.Limit: {"expression"},
}


def to_sql(tree: exp.Expr) -> str:
    """Of a tree that has been translated."""
    share_percentiles(tree := tree.copy())
    try:
        return tree.sql("spark", copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except SqlglotError as error:
        raise refusal(f"{str(error).rstrip('.')}. This") from None


class Translator:
    def __init__(
        self,
        local: Engine,
        table: Callable[[exp.Table], tuple[exp.Expr, Schema | None]],
        describe: Callable[[exp.Expr], Schema | None] = lambda query: None,
    ) -> None:
        """`table` gives what Spark reads for a table, and its columns; `describe`, those of a query in its dialect."""
        self._binder, self._table, self._describe = Binder(local), table, describe
        self._expressions = Expressions(self._binder, self._query)

    def query(self, tree: exp.Expr) -> tuple[exp.Expr, Columns | None]:
        """The query for Spark, and its columns as DuckDB would have them."""
        try:
            return self._query(tree.copy(), Scope())
        except SqlglotError as error:
            raise refusal(f"{str(error).rstrip('.')}. This") from None

    def _query(self, node: exp.Expr, outer: Scope) -> tuple[exp.Expr, Columns | None]:
        if dialect_of(node) == "spark":
            return self._as_written(node), None
        _check_clauses(node)
        if isinstance(node, exp.Subquery):
            inner, columns = self._query(node.this, outer)
            return exp.Subquery(this=inner, alias=node.args.get("alias")), columns
        if isinstance(node, exp.Values):
            return self._values(node, outer)
        scope = Scope(ctes=self._ctes(node, outer), parameters=outer.parameters, outer=outer)
        columns = self._select(node, scope) if isinstance(node, exp.Select) else self._union(node, scope)
        names = Schema(columns or ())
        for ordered in node.args["order"].expressions if node.args.get("order") else ():
            key = ordered.this
            if isinstance(key, exp.Column) and not key.table and names.get(key.name):
                logic.check_comparable(names[key.name], ordered=True)
            elif not (key.is_number or isinstance(key, exp.Var) or columns is None):
                ordered.set("this", self._expressions.key(key, scope, ordered=True))
        return node, columns

    def _as_written(self, node: exp.Expr) -> exp.Expr:
        """Spark's own dialect. Only the rows that stand for its tables are ours."""

        def is_ours(part: exp.Expr) -> bool:
            return isinstance(part, exp.Select) and not dialect_of(part)

        for part in list(node.walk(prune=is_ours)):
            if is_ours(part):
                part.replace(self.query(part)[0])
        return node

    def _ctes(self, node: exp.Expr, outer: Scope) -> dict[str, Schema | None]:
        ctes = dict(outer.ctes)
        if with_ := node.args.get("with_"):
            _check_clauses(with_)
            for cte in with_.expressions:
                query, columns = self._query(cte.this, replace(outer, ctes=ctes))
                cte.set("this", query)
                cte.set("materialized", None)
                ctes[cte.alias.lower()] = _renamed(columns, cte)
        return ctes

    def _source(self, node: exp.Expr, scope: Scope) -> Schema | None:
        """Translates it in place."""
        outer = replace(scope.outer or Scope(), ctes=scope.ctes)
        if isinstance(node, exp.Table):
            _check_clauses(node)
            if not node.db and node.name.lower() in scope.ctes:
                schema = scope.ctes[node.name.lower()]
            else:
                source, schema = self._table(node)
                source.set("alias", node.args.get("alias"))
                node.replace(source)
            return _renamed(None if schema is None else list(schema.items()), node)
        if not isinstance(node, exp.Subquery | exp.Values):
            raise refusal(f"`{node.key.upper()}` in FROM")
        holder = node.replace(exp.Paren())
        query, columns = self._query(node, outer)
        holder.replace(query)
        if columns is None and dialect_of(query.unnest()) == "spark":
            described = self._describe(query.unnest())
            columns = None if described is None else list(described.items())
        return _renamed(columns, node)

    def _select(self, node: exp.Select, scope: Scope) -> Columns | None:
        joins, translate = node.args.get("joins") or [], self._expressions
        for holder in [*filter(None, [node.args.get("from_")]), *joins]:
            alias = holder.this.alias or (holder.this.name if isinstance(holder.this, exp.Table) else "")
            scope.sources.append((alias, self._source(holder.this, scope)))
            if isinstance(holder, exp.Join):
                self._join(holder, scope)
            if holder.args.get("kind") in ("SEMI", "ANTI"):
                scope.sources.pop()
        if sum(1 for part in node.expressions for _ in part.find_all(exp.Explode) if dialect_of(part)) > 1:
            raise refusal("More than one `unnest` in a SELECT")
        using = {name.name.lower() for join in joins for name in join.args.get("using") or ()}
        selected = [column for part in list(node.expressions) for column in self._selected(part, scope, using)]
        node.set("expressions", [tree for tree, _ in selected])
        for clause in filter(None, map(node.args.get, ("where", "having", "qualify"))):
            clause.set("this", translate.condition(clause.this, scope))
        for window in node.args.get("windows") or ():
            translate.window(window, scope)
        if group := node.args.get("group"):
            self._group(group, scope)
        for clause in filter(None, map(node.args.get, ("distinct", "limit"))):
            _check_clauses(clause)
        if any(columns is None for _, columns in selected):
            return None
        return [column for _, columns in selected for column in columns or ()]

    def _join(self, join: exp.Join, scope: Scope) -> None:
        _check_clauses(join)
        if on := join.args.get("on"):
            join.set("on", self._expressions.condition(on, scope))
        for name in (part.name for part in join.args.get("using") or ()):
            sides = [Value(exp.null(), schema[name]) for _, schema in scope.sources if schema and schema.get(name)]
            if len({side.type for side in sides}) > 1 and any(side.kind != "integer" for side in sides):
                raise refusal(f"USING on `{name}`, which has two types,")

    def _group(self, holder: exp.Expr, scope: Scope) -> None:
        for key in list(holder.iter_expressions()):
            is_alias = (
                isinstance(key, exp.Column) and key.name.lower() in scope.aliases and not scope.has_column(key.name)
            )
            if isinstance(key, exp.GroupingSets | exp.Rollup | exp.Cube | exp.Tuple):
                self._group(key, scope)
            elif not (key.is_number or is_alias):
                key.replace(self._expressions.key(key.copy(), scope))

    def _selected(self, node: exp.Expr, scope: Scope, using: set[str]) -> Iterator[tuple[exp.Expr, Columns | None]]:
        if node.is_star and isinstance(node, exp.Star | exp.Column):
            yield from _star(node, scope, using)
            return
        is_column = isinstance(node, exp.Alias | exp.Column | exp.Dot)
        name = node.alias_or_name if is_column else trees.to_sql(node).lower() if dialect_of(node) else ""
        value = self._expressions.value(node.unalias(), scope)
        if isinstance(node, exp.Alias):
            scope.aliases.setdefault(name.lower(), value)
        is_named = not name or (isinstance(value.tree, exp.Column) and value.tree.name == name)
        yield value.tree if is_named else trees.named(value.tree, name), [(name, value.type)]

    def _union(self, node: exp.Expr, scope: Scope) -> Columns | None:
        """Each side's columns are cast to the types of the whole."""
        sides = [self._query(side, scope) for side in (node.this, node.expression)]
        (_, left), (_, right) = sides
        by_name = node.args.get("by_name")
        node.set("by_name", None)
        if left is None or right is None:
            unified = None
        elif by_name:
            ours, theirs = Schema(left), Schema(right)
            names = [*ours, *(name for name in theirs if name not in ours)]
            unified = [(name, self._union_type(ours.get(name, BLANK), theirs.get(name, BLANK))) for name in names]
        elif len(left) != len(right):
            raise QueryError("The two sides of a set operation have different numbers of columns.")
        else:
            unified = [
                (name, self._union_type(one, other)) for (name, one), (_, other) in zip(left, right, strict=True)
            ]
        for key, (query, columns) in zip(("this", "expression"), sides, strict=True):
            is_aligned = unified is None or columns is None or columns == unified
            node.set(key, query if is_aligned else self._aligned(query, columns or [], unified or [], bool(by_name)))
        return unified

    def _union_type(self, one: str, other: str) -> str:
        return one and other and self._binder.union_type(one, other)

    def _aligned(self, query: exp.Expr, columns: Columns, unified: Columns, by_name: bool) -> exp.Expr:
        originals = [Value(trees.column(f"dq_{index}"), type_) for index, (_, type_) in enumerate(columns)]
        named = {name.lower(): value for (name, _), value in zip(columns, originals, strict=True)}
        values = (
            [named.get(name.lower(), Value(exp.null(), BLANK, exp.null())) for name, _ in unified]
            if by_name
            else originals
        )
        selected = [
            trees.named(casts.cast(self._binder, value, type_) if type_ else value.tree, name or f"dq_{index}")
            for index, (value, (name, type_)) in enumerate(zip(values, unified, strict=True))
        ]
        alias = table_alias("dq_side", [value.tree.name for value in originals])
        return trees.select(selected, exp.Subquery(this=query.unnest(), alias=alias))

    def _values(self, node: exp.Values, scope: Scope) -> tuple[exp.Expr, Columns]:
        rows = [[self._expressions.value(cell, scope) for cell in list(row.expressions)] for row in node.expressions]
        kinds = [self._binder.common_type(column) for column in zip(*rows, strict=True)]
        for row, values in zip(node.expressions, rows, strict=True):
            cells = zip(values, kinds, strict=True)
            row.set("expressions", [spark_cast(casts.cast(self._binder, *cell), cell[1]) for cell in cells])
        given = node.alias_column_names
        names = [*given, *(f"col{index}" for index in range(len(given), len(kinds)))]
        node.set("alias", table_alias(node.alias or "dq_values", names))
        return node, list(zip(names, kinds, strict=True))


def _star(node: exp.Expr, scope: Scope, using: set[str]) -> Iterator[tuple[exp.Expr, Columns | None]]:
    """Spark puts the columns of USING first, so with those, or with EXCLUDE, each column is named."""
    star, table = (node.this, node.table.lower()) if isinstance(node, exp.Column) else (node, "")
    _check_clauses(star)
    sources = [(alias, schema) for alias, schema in scope.sources if not table or alias.lower() == table]
    if any(schema is None for _, schema in scope.sources):
        yield node, None
        return
    if not sources or any(column.table for column in star.args.get("except_") or ()):
        raise refusal("`*`, as it is used here,")
    left_out, using = {column.name.lower() for column in star.args.get("except_") or ()}, set() if table else using
    if not (left_out or using):
        yield node, [column for _, schema in sources for column in (schema or {}).items()]
        return
    for alias, schema in sources:
        for name, type_ in (schema or {}).items():
            if name.lower() not in left_out:
                yield trees.column(name, None if name.lower() in using else alias), [(name, type_)]
                left_out |= {name.lower()} & using


def _renamed(columns: Columns | None, aliased: exp.Expr) -> Schema | None:
    """As `t(a, b)` names them. Of two columns with one name, the first has it."""
    if columns is None:
        return None
    names = [*aliased.alias_column_names, *(name for name, _ in columns[len(aliased.alias_column_names) :])]
    first: dict[str, tuple[str, str]] = {}
    for index, (name, (_, type_)) in enumerate(zip(names, columns, strict=False)):
        first.setdefault(name.lower() or f"dq_{index}", (name or f"dq_{index}", type_))
    return Schema(first.values())


def _check_clauses(node: exp.Expr) -> None:
    if type(node) not in _CLAUSES:
        raise refusal(f"`{node.key.upper()}`")
    for key in (key for key, given in node.args.items() if given and key not in _CLAUSES[type(node)]):
        what = node.args[key] if isinstance(node.args[key], str) else key.strip("_").replace("_", " ")
        raise refusal(f"`{what.upper()}` in a {node.key.upper()}")
