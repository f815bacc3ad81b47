"""The SQL that users write: `{{ date }}`, parsing, and the tables that it reads."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from dq_assets.errors import DqError
from dq_assets.sql import trees, types

_DATE = r"\{\{\s*date\s*\}\}"
_PIECES = re.compile(rf"""'(?:[^']|'')*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(?i:\bdate\s+)?{_DATE}|\{{\{{.*?\}}\}}""", re.S)
_NAMES = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/|\w+(?:\.\w+|\[\])*""", re.S)
ANY_DAY = date(2000, 1, 1)  # The key to use where SQL is only read, not run.


def render(text: str, key: date | None) -> str:
    """The SQL with `{{ date }}` filled in: as a DATE value, or as ISO text inside quotes."""

    def fill(match: re.Match[str]) -> str:
        piece = match[0]
        if piece.startswith(("--", "/*", '"')) or (piece[0] == "'" and not re.search(_DATE, piece)):
            return piece
        if not re.search(_DATE, piece):
            raise DqError(f"`{piece}` is not known. The only placeholder is `{{{{ date }}}}`.")
        if key is None:
            raise DqError("`{{ date }}` has no value here. It needs a table with `partition:`.")
        return re.sub(_DATE, key.isoformat(), piece) if piece[0] == "'" else f"DATE '{key}'"

    return _PIECES.sub(fill, text)


@lru_cache(maxsize=4096)
def _parse(text: str, dialect: str) -> exp.Expr:
    try:
        parsed = [tree for tree in sqlglot.parse(text, read=dialect) if tree and not isinstance(tree, exp.Semicolon)]
    except ParseError as error:
        first = error.errors[0]
        what = re.sub(r" (for <class|but got <Token).*", "", first["description"], flags=re.S)
        raise DqError(f"The SQL breaks at line {first['line']}, near `{first['highlight']}`: {what}.") from None
    except SqlglotError, RecursionError:
        raise DqError("The SQL cannot be read. Look for an unclosed quote, comment or bracket.") from None
    if len(parsed) != 1:
        raise DqError(f"Expected one piece of SQL, found {len(parsed)}.")
    for node in parsed[0].walk():
        node.meta["dialect"] = dialect
        if isinstance(node, exp.Func) and "start" in node.meta:  # sqlglot may know it by another name.
            node.meta["written"] = text[node.meta["start"] : node.meta["end"] + 1]
    return parsed[0]


def dialect_of(node: exp.Expr) -> str | None:
    """The dialect that a user wrote the node in. None if it is the product's own."""
    dialect: str | None = node.meta_get("dialect")
    return dialect


def query(text: str, key: date | None, dialect: str = "duckdb") -> exp.Expr:
    tree = _parse(render(text, key), dialect)
    if not isinstance(tree, exp.Query | exp.Pivot | exp.Values):
        raise DqError("The SQL must be one query, such as a SELECT.")
    return tree.copy()


def expression(text: str, key: date | None, dialect: str = "duckdb") -> exp.Expr:
    """A path with `[]` is not SQL, so it comes back as the name of one column."""
    tree = _parse(_NAMES.sub(lambda name: _quoted_items(name[0], dialect), render(text, key)), dialect)
    if not isinstance(tree, exp.Condition | exp.Subquery | exp.Filter):
        raise DqError(f"`{text}` must be a SQL expression, such as `net >= 0`.")
    return tree.copy()


def _quoted_items(piece: str, dialect: str) -> str:
    if "[]" not in piece or piece.startswith(("'", '"', "`", "--", "/*")) or piece.lower() == "array[]":
        return piece
    with suppress(ValueError):
        if "." not in piece and types.canonical(piece):  # As in `CAST(x AS text[])`.
            return piece
    return trees.identifier(piece).sql(dialect)


def as_duckdb(text: str, key: date | None, dialect: str) -> str:
    """A query to run. DuckDB's own dialect is run as it was written, never rewritten."""
    if dialect == "duckdb":
        return render(text, key)
    try:
        return trees.to_sql(query(text, key, dialect))
    except SqlglotError as error:
        raise DqError(f"This {dialect} SQL cannot be translated: {error}") from None


def table_nodes(tree: exp.Expr) -> list[exp.Table]:
    local = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    named = [table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    return [table for table in named if table.db or table.name.lower() not in local]


def table_name(table: exp.Table) -> str:
    """A quoted path, as in `FROM 'Cities.csv'`, keeps its letter case."""
    return ".".join(part.name for part in table.parts).lower() if table.db or "." not in table.name else table.name


def tables(tree: exp.Expr) -> list[str]:
    """The tables that the SQL reads, leaving out its own CTEs and table functions."""
    return list(dict.fromkeys(table_name(table) for table in table_nodes(tree)))


def column_names(tree: exp.Expr) -> list[str]:
    """Each name that may be a column's. In `a.b` either may, since `a` is a table or a struct."""
    return [part.name for column in tree.find_all(exp.Column) for part in column.parts]


def replace_tables(tree: exp.Expr, source_of: Callable[[str], exp.Expr]) -> exp.Expr:
    """Puts other rows in the place of each table, in the given tree."""
    tables_ = table_nodes(tree)
    qualified = {table_name(table) for table in tables_ if table.db and not table.alias}
    for column in list(tree.find_all(exp.Column)):
        # `raw.orders.net` loses its schema along with its table. `usr.geo.country` is a path from a column.
        parts = column.parts
        if len(parts) > 2 and f"{parts[0].name}.{parts[1].name}".lower() in qualified:
            for key, part in zip(("this", "table", "db", "catalog"), [*parts[:0:-1], None, None], strict=False):
                column.set(key, part)
    for table in tables_:
        alias = table.args.get("alias") or exp.TableAlias(this=trees.identifier(table.name))
        rows = trees.select([exp.Star()], source_of(table_name(table)))
        table.replace(exp.Subquery(this=rows, alias=alias, joins=table.args.get("joins")))
    return tree


def has_not_in_subquery(tree: exp.Expr) -> bool:
    """`x NOT IN (SELECT …)` is never true once the subquery holds a NULL."""
    return any(node.args.get("query") and isinstance(node.parent, exp.Not) for node in tree.find_all(exp.In))
