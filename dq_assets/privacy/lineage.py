"""Column lineage: proves which of a query's columns come only from unmarked ones. What is not understood is hidden.

A filter, a join, a grouping or a sort chooses rows and gives no value, so it is not traced. Nor is a count.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from sqlglot import exp

from dq_assets.privacy.marks import Sensitive
from dq_assets.privacy.projection import (
    Column,
    Projection,
    Star,
    hides_any,
    marks_of,
    merged,
    renamed,
    stacked,
    unknown,
)
from dq_assets.sql import user_sql

Tables = Callable[[str], Sensitive]  # By name. The empty name means a table function, such as `read_csv`.

_COUNTS = (exp.Count, exp.CountIf, exp.ApproxDistinct)
_GENERATORS = (exp.Explode, exp.Unnest, exp.Inline, exp.GenerateSeries)
_GENERATOR_NAMES = {"unlist", "stack", "json_tuple", "inline_outer", "json_each", "json_tree", "range", "unpack"}
_ROUNDS = 50


def of_query(
    query: exp.Expr, tables: Tables, marked: frozenset[str] = frozenset(), distinct: bool = False
) -> Sensitive:
    """The query's hidden columns, and any named as in `marked`. `distinct` says that repeated names are refused."""
    projection = _Scope(tables, marked).query(query)
    return merged([item.marks for item in projection], distinct) if distinct else marks_of(projection)


def reveals(expression: exp.Expr, rows: Sensitive, tables: Tables | None = None) -> bool:
    """Whether an expression over these rows could give a hidden value."""
    return _Scope(tables or rows.of, sources=[_Source("", [Star(rows)])]).reveals(expression)


@dataclass(frozen=True)
class _Source:
    alias: str
    projection: Projection

    @cached_property
    def marks(self) -> Sensitive:
        return marks_of(self.projection)


@dataclass(frozen=True)
class _Scope:
    tables: Tables
    marked: frozenset[str] = frozenset()
    ctes: Mapping[str, Projection] = field(default_factory=dict)
    sources: Sequence[_Source] = ()
    aliases: frozenset[Column] = frozenset()  # Earlier columns of the same SELECT, which later ones can use.
    outer: _Scope | None = None

    def query(self, node: exp.Expr) -> Projection:
        scope = _Scope(self.tables, self.marked, self.ctes, outer=self)._with_ctes(node)
        if isinstance(node, exp.SetOperation):
            left, right = scope.query(node.this), scope.query(node.expression)
            if isinstance(node, exp.Except):
                return left
            by_name = node.args.get("by_name") or node.args.get("kind") or node.args.get("side")
            return [Star(merged([marks_of(left), marks_of(right)]))] if by_name else stacked(left, right)
        if isinstance(node, exp.Select):
            return scope._select(node)
        if isinstance(node, exp.Pivot):
            return scope._pivoted(scope._joined(node.this)._everything(), node)
        return scope._joined(node)._everything()

    def reveals(self, expression: exp.Expr) -> bool:
        for node in _value_nodes(expression):
            if isinstance(node, exp.Query):
                hidden = hides_any(self.query(node))
            elif isinstance(node, exp.Star | exp.Columns | exp.PositionalColumn) or node.is_star:
                hidden = any(source.marks.hides_any for scope in self._outwards() for source in scope.sources)
            elif isinstance(node, exp.Column):
                hidden = self._lookup([part.name.lower() for part in node.parts]) is not False
            elif isinstance(node, exp.Identifier):  # sqlglot reads `email.lower()` and `f(customer -> 'mail')` so.
                hidden = bool(self._lookup([node.name.lower()]))
            elif isinstance(node, exp.Var):  # And a column in the place of a unit, as in `date_trunc(unit, day)`.
                hidden = any(node.name.lower() in source.marks.hidden for source in self.sources)
            else:
                by_text = isinstance(node, exp.Anonymous) and node.name.lower() == "identifier"  # Spark's.
                hidden = by_text or isinstance(node, exp.Table | exp.Pivot | exp.Command)
            if hidden:
                return True
        return False

    def _outwards(self) -> Iterator[_Scope]:
        scope: _Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def _lookup(self, parts: Sequence[str]) -> bool | None:
        """Whether anything that the name could mean is hidden. None if it means nothing."""
        answers: list[bool | None] = []
        of_a_table = False
        for scope in self._outwards():
            # `a.b` is a table's column, or else a struct's field.
            qualified = [
                source.marks.lookup(column)
                for table, column in pairwise(parts[:4])
                for source in scope.sources
                if source.alias == table
            ]
            answers += qualified
            of_a_table = of_a_table or (bool(qualified) and None not in qualified)
            if of_a_table:
                answers += [parts[0] in source.marks.hidden for source in scope.sources]
            else:
                answers += [source.marks.lookup(parts[0]) for source in scope.sources]
                if any(parts[0] in source.marks.shown for source in scope.sources):
                    break
                # A table's name means its whole row.
                answers += [source.marks.hides_any for source in scope.sources if source.alias == parts[0]]
            answers += [column.hidden for column in scope.aliases if column.name == parts[0]]
        known = [answer for answer in answers if answer is not None]
        return any(known) if known else None

    def _with_ctes(self, node: exp.Expr) -> _Scope:
        scope, ctes = self, node.args.get("with_") or exp.With()
        for cte in ctes.expressions:
            name, names = cte.alias.lower(), cte.alias_column_names
            body = cte.this.unnest()
            recursive = ctes.args.get("recursive") and isinstance(body, exp.SetOperation)
            projection = renamed(scope.query(body.this if recursive else cte.this), names)
            for _ in range(_ROUNDS if recursive else 0):
                inner = replace(scope, ctes={**scope.ctes, name: projection})
                before, projection = projection, renamed(inner.query(cte.this), names)
                if marks_of(before) == marks_of(projection):
                    break
            else:
                projection = [unknown(True)] if recursive else projection
            scope = replace(scope, ctes={**scope.ctes, name: projection})
        return scope

    def _select(self, select: exp.Select) -> Projection:
        scope, projection = self, list[Column | Star]()
        if from_ := select.args.get("from_"):
            scope = scope._joined(from_.this)
        for part in (*(select.args.get("joins") or ()), *(select.args.get("laterals") or ())):
            scope = scope._joined(part)
        if any(select.args.get(key) for key in ("pivots", "match", "connect", "kind")):
            return [unknown(True)]
        for node in select.expressions:
            items = scope._selected(node)
            projection += items
            if isinstance(node, exp.Alias) or node.is_star:
                named = {Column(name, True) for item in items for name in item.marks.hidden}
                named |= {Column(name, False) for item in items for name in item.marks.shown}
                scope = replace(scope, aliases=scope.aliases | named)
        return projection

    def _selected(self, node: exp.Expr) -> Projection:
        if isinstance(node, exp.Star):
            return self._modified(self._everything(), node)
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
            matching = [source.projection for source in self.sources if source.alias == node.table.lower()]
            path = [part.name.lower() for part in node.parts[:-1]]
            if len(matching) == 1 and not any(path[0] in source.marks.hidden for source in self.sources):
                return self._modified(matching[0], node.this)
            return self._modified([unknown(self._lookup(path) is not False)], node.this)  # A struct's fields.
        if isinstance(node, exp.Columns) and isinstance(node.this, exp.Star):
            return self._modified(self._everything(), node.this)
        if isinstance(node, exp.Columns) and isinstance(node.this, exp.Literal | exp.Lambda | exp.Array):
            return [Star(marks_of(self._everything()))]
        hidden, value = self.reveals(node), node.unalias().unnest()
        if isinstance(node, exp.Aliases):
            return [self._column(alias.name, hidden) for alias in node.aliases]
        if _expands(node):
            return [unknown(hidden), *([self._column(node.alias, hidden)] if node.alias else [])]
        if node.alias or isinstance(value, exp.Column):
            return [self._column(node.alias or value.name, hidden)]
        if isinstance(value, exp.Count) and isinstance(value.this, exp.Star):
            return [Column("count_star()", False)]
        if isinstance(value, exp.PositionalColumn) or (hidden and value.output_name):
            return [unknown(hidden)]  # Engines differ in what they call a cast or a field.
        return [Column("", hidden)]

    def _column(self, name: str, hidden: bool) -> Column:
        return Column(name.lower(), hidden or name.lower() in self.marked)

    def _everything(self) -> Projection:
        if len(self.sources) == 1:
            return self.sources[0].projection
        return [Star(merged([source.marks for source in self.sources]))]  # USING changes their order.

    def _modified(self, projection: Projection, star: exp.Star) -> Projection:
        """With the star's EXCLUDE, REPLACE and RENAME."""
        if not any(star.args.values()):
            return projection
        marks = marks_of(projection)
        # A name that a join repeats may be left out on one side only.
        gone = {node.name.lower() for node in star.args.get("except_") or () if not node.args.get("table")}
        changed = [self._column(node.alias, self.reveals(node)) for node in star.args.get("replace") or ()]
        changed += [self._column(node.alias, self.reveals(node.this)) for node in star.args.get("rename") or ()]
        if len(self.sources) == 1:
            gone |= {node.alias.lower() for node in star.args.get("replace") or ()}
        kept = Sensitive(marks.hidden - gone, marks.shown - gone, marks.others, holders=marks.holders - gone)
        origin = projection[0].origin if len(projection) == 1 and isinstance(projection[0], Star) else ""
        return [Star(merged([kept, *(column.marks for column in changed)]), origin and f"{origin} {star}")]

    def _joined(self, node: exp.Expr) -> _Scope:
        """The scope with the sources of one more item of a FROM clause."""
        item = node.this if isinstance(node, exp.Join) else node
        if isinstance(item, exp.Subquery) and not item.alias and isinstance(item.this, exp.Table):
            scope = self._joined(item.this)  # Brackets around a join.
        else:
            alias = item.alias or (item.name if isinstance(item, exp.Table) else "")
            source = _Source(alias.lower(), renamed(self._rows_of(item), item.alias_column_names))
            scope = replace(self, sources=[*self.sources, source])
        of_join = node.args.get("pivots") if node is not item else None
        for pivot in (*(item.args.get("pivots") or ()), *(of_join or ())):
            rows = renamed(scope._pivoted(scope._everything(), pivot), pivot.alias_column_names)
            aliases = {pivot.alias.lower(), *(source.alias for source in scope.sources)}
            scope = replace(scope, sources=[_Source(alias, rows) for alias in sorted(aliases)])
        for join in item.args.get("joins") or ():
            scope = scope._joined(join)
        return scope

    def _rows_of(self, item: exp.Expr) -> Projection:
        inner = item.this if isinstance(item, exp.Table | exp.Lateral | exp.Subquery) else item
        if isinstance(item, exp.Table) and isinstance(inner, exp.Identifier):
            name = user_sql.table_name(item)
            return self.ctes[name.lower()] if name.lower() in self.ctes else [Star(self.tables(name), name)]
        if isinstance(inner, exp.Query) or (isinstance(item, exp.Subquery) and inner is not None):
            return self.query(inner)
        if isinstance(inner, exp.Values):
            rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in inner.expressions]
            hidden = [any(map(self.reveals, cells)) for cells in zip(*rows, strict=False)]
            return [Column(f"col{index}", is_hidden) for index, is_hidden in enumerate(hidden)]
        if inner is not None and _is_generator(inner):
            reveals, names = self.reveals(inner), item.alias_column_names
            # With a name for each list, there are no more columns. Structs can be unpacked further.
            named = isinstance(inner, exp.Unnest | exp.Explode) and item.alias and len(names) >= len(inner.expressions)
            plain = named and names and not inner.find(exp.PropertyEQ, exp.Kwarg)
            return [Column(name, reveals) for name in names] if plain else [unknown(reveals)]
        return [unknown(True) if inner is None or self.reveals(inner) else Star(self.tables(""))]

    def _pivoted(self, projection: Projection, pivot: exp.Pivot) -> Projection:
        marks, scope = marks_of(projection), replace(self, sources=[_Source("", projection), *self.sources])
        fields, into = pivot.args.get("fields") or [], pivot.args.get("into")
        if not pivot.args.get("unpivot"):
            # The new columns are named after values, and hold the aggregates.
            parts = [*pivot.expressions, *fields, *(pivot.args.get("using") or ())]
            if not any(map(scope.reveals, parts)):
                return [Star(merged([marks, Sensitive()]))]
            groups = pivot.args["group"].expressions if pivot.args.get("group") else ()
            keys = [Column(key.name, scope.reveals(key)) for key in groups if isinstance(key, exp.Column)]
            return [Star(merged([Sensitive(marks.hidden, others="hidden"), *(key.marks for key in keys)], True))]
        if fields:
            sources, labels, values = fields[0].expressions, [fields[0].this], pivot.expressions
        else:
            sources = pivot.expressions
            labels, values = ([into.this], into.expressions) if into else ([exp.column("name")], [exp.column("value")])
        hidden = any(map(scope.reveals, sources))
        columns = [self._column(name.name, hidden) for value in values for name in value.find_all(exp.Identifier)]
        columns += [self._column(label.name, False) for label in labels]
        return [Star(merged([marks, *(column.marks for column in columns)]))]


def _value_nodes(expression: exp.Expr) -> Iterator[exp.Expr]:
    """The nodes whose values can reach the expression's. Columns and subqueries are not entered."""
    waiting = [expression]
    while waiting:
        node = waiting.pop()
        if isinstance(node, _COUNTS):
            continue
        if isinstance(node, exp.Alias | exp.Aliases | exp.Filter | exp.Window | exp.PivotAlias):
            waiting.append(node.this)
        elif isinstance(node, exp.PropertyEQ) and isinstance(node.this, exp.Identifier):
            waiting.append(node.expression)
        else:
            yield node
            if not isinstance(node, exp.Query | exp.Column | exp.DataType):
                waiting += [child for child in node.iter_expressions() if not isinstance(child, exp.TableAlias)]


def _is_generator(node: exp.Expr) -> bool:
    return isinstance(node, _GENERATORS) or (isinstance(node, exp.Anonymous) and node.name.lower() in _GENERATOR_NAMES)


def _expands(node: exp.Expr) -> bool:
    """Whether one item of a SELECT can give several columns, under names of their own."""
    nodes = node.walk(prune=lambda child: isinstance(child, exp.Query))
    return any(
        isinstance(child, exp.Columns)
        or (isinstance(child, exp.Star) and not isinstance(child.parent, exp.Count))
        or (_is_generator(child) and not isinstance(child, exp.GenerateSeries))
        for child in nodes
    )
