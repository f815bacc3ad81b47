"""SQL and checks that the translations of all tools are made of."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlglot import exp

from dq_assets.sql import trees

# A check as it will be written. Its SQL and its tables are still trees.
Entry = dict[str, Any]
# A placeholder for the rows under test, whose table gets its name last.
THIS = exp.table_("dq_this")
VALUE = exp.column("value")


def table(name: str) -> exp.Table:
    schema, _, table_name = name.partition(".")
    return exp.table_(table_name, db=schema)


def path_of(value: exp.Expr) -> str | None:
    """The name or dotted path of a column; None for any other expression."""
    return ".".join(part.name for part in value.parts) if isinstance(value, exp.Column) else None


def as_text(value: exp.Expr) -> exp.Expr:
    """A text file's column of digits is read as numbers, which functions of text refuse."""
    return trees.template("CAST(:x AS TEXT)", x=value)


def is_in(value: exp.Expr, members: Sequence[exp.Expr]) -> exp.Expr:
    return exp.In(this=trees.template(":x", x=value), expressions=list(members)) if members else exp.false()


def is_true(condition: exp.Expr) -> exp.Expr:
    """False where the condition is NULL."""
    return trees.template("COALESCE(:x, FALSE)", x=condition)


def present(values: Iterable[exp.Expr], every: bool = True) -> exp.Expr:
    tests = [trees.template(":x IS NOT NULL", x=value) for value in values]
    return trees.both(*tests) if every else trees.any_of(tests)


def rule(condition: exp.Expr) -> Entry:
    return {"type": "rule", "condition": condition}


def plain(type_: str, columns: Sequence[exp.Expr], keys: Entry | None, groups: Sequence[exp.Expr] = ()) -> list[Entry]:
    """A check that names its columns; none if some are expressions, or if it has no `keys`."""
    tested, by = list(map(path_of, columns)), list(map(path_of, groups))
    if keys is None or None in (*tested, *by):
        return []
    named = {"column": tested[0]} if len(tested) == 1 else {"columns": tested or None}
    return [{"type": type_, **named, **keys, "by": by or None}]


def none_of(bad_rows: exp.Expr, even_if_empty: bool = False, allowed: int = 0) -> Entry:
    """A check that a query finds no rows. Of an empty table, only `size` runs its query."""
    if even_if_empty:
        return {"type": "size", "query": bad_rows, "max": allowed}
    return {"type": "sql", "query": bad_rows, "max_failed_rows": allowed or None, "allow_empty": True}


def rows_where(condition: exp.Expr) -> exp.Select:
    return trees.select([exp.Star()], THIS, condition)


def measured(aggregate: exp.Expr, groups: Sequence[exp.Expr] = (), source: exp.Expr = THIS) -> exp.Select:
    """The aggregate of each group, as `value`."""
    query = trees.select([*groups, exp.alias_(aggregate, "value")], source)
    return query.group_by(*groups) if groups else query


def unless(values: exp.Expr, condition: exp.Expr) -> exp.Select:
    """The rows of a query that break a condition."""
    return trees.select([exp.Star()], exp.Subquery(this=values), trees.negated(condition))


def value_check(values: exp.Expr, condition: exp.Expr) -> Entry:
    """A check that the condition is true of a query's one `value`. No value fails."""
    return none_of(unless(values, is_true(condition)), even_if_empty=True)


def column_names(source: exp.Table, keep_case: bool = False) -> exp.Select:
    """A table's columns: the `name` of each, by default in lower case, and its `ordinal`."""
    name = "column_name AS name" if keep_case else "LOWER(column_name) AS name"
    described = exp.Subquery(this=exp.Describe(this=trees.select([exp.Star()], source)))
    return trees.select(map(trees.template, (name, "ROW_NUMBER() OVER () AS ordinal")), described)


def column_list(keep_case: bool = False) -> exp.Select:
    """The list of the tested table's column names, as `value`."""
    return measured(trees.template("LIST(name ORDER BY ordinal)"), source=column_names(THIS, keep_case).subquery())


def names(given: Iterable[str]) -> exp.Expr:
    return exp.Array(expressions=[exp.Literal.string(name.lower()) for name in given])
