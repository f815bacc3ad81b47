"""Keeps the values of `sensitive` columns out of everything that is shown or stored beside the data."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches

from sqlglot import exp

from dq_assets.errors import DqError, QueryError
from dq_assets.results import Result

HIDDEN = "(hidden)"


def derived(tree: exp.Expr, sensitive: Iterable[str]) -> frozenset[str]:
    """The sensitive names, and each name that the query gives to something made from one. Counts reveal nothing."""
    names = {name.lower() for name in sensitive}
    given = list(_namings(tree)) if names else []
    if names:  # A table's name stands for its whole row.
        rows = {each.alias_or_name.lower() for each in tree.find_all(exp.Table, exp.Subquery)}
        names |= rows & {each.name.lower() for each in tree.find_all(exp.Column) if not each.table}
    while more := {name.lower() for name, value in given if name and (value is None or reveals(value, names))} - names:
        names |= more
    return frozenset(names)


def _namings(tree: exp.Expr) -> Iterator[tuple[str, exp.Expr | None]]:
    """Each name with what it stands for: by an alias, or by its place in a union or a list. None is anything."""
    yield from ((each.alias, each.this) for each in tree.find_all(exp.Alias))
    by_place = [
        ([one.alias_or_name for one in each.selects], each.expression)
        for each in tree.find_all(exp.SetOperation)
        if not each.args.get("by_name")
    ]
    by_place += [
        ([one.name for one in each.columns], each.parent.this)
        for each in tree.find_all(exp.TableAlias)
        if each.columns and each.parent
    ]
    for names, source in by_place:
        values = source.selects if isinstance(source, exp.Query) else None
        if isinstance(source, exp.Identifier) or (values and any(each.is_star for each in values)):
            yield from ((name, None) for name in names)
        else:
            yield from zip(names, values or [source] * len(names), strict=False) if isinstance(source, exp.Expr) else ()


def reveals(tree: exp.Expr, sensitive: Iterable[str]) -> bool:
    nodes = tree.walk(prune=lambda node: isinstance(node, exp.Count))
    return any(
        (isinstance(node, exp.Column) and node.name.lower() in sensitive)
        or (isinstance(node, exp.Columns) and sensitive)
        for node in nodes
    )


def is_sensitive(column: str, sensitive: Iterable[str]) -> bool:
    """Also true of a name made from a sensitive one, such as `lower(email)` or `email_there`."""
    return any(
        re.search(rf"(?<![^\W_]){re.escape(name)}(?:_here|_there|_\d+)?(?!\w)", column.lower()) for name in sensitive
    )


def masked(result: Result, sensitive: Collection[str]) -> Result:
    """A result whose samples hold a sensitive column is older than the mark, and so may name its values too."""
    hidden = {name for each in result.samples for name in each if is_sensitive(name, sensitive)}
    if not hidden:
        return result
    samples = tuple({name: value for name, value in each.items() if name not in hidden} for each in result.samples)
    return replace(result, samples=samples, query=None, message=f"{result.message.partition(';')[0]}; {HIDDEN}.")


def check_spelling(sensitive: Iterable[str], columns: Iterable[str]) -> None:
    """A sensitive column may be yet to come, but one that is nearly another's name would leave that one shown."""
    names, found = {each.lower() for each in sensitive}, {each.lower(): each for each in columns}
    for name in sorted(names - found.keys()):
        for close in get_close_matches(name, found.keys() - names, n=1, cutoff=0.8):
            raise DqError(f"`sensitive` names `{name}`, which is not a column. Did you mean `{found[close]}`?")


def message_of(error: BaseException, sensitive: Collection[str]) -> str:
    """An engine's or a library's error quotes the value that it stumbled on, though not which column it was in."""
    message = str(error) if isinstance(error, DqError | OSError) else f"{type(error).__name__}: {error}"
    if not sensitive:
        return message
    if raised := re.match(r"(?:.*?\.py(?::\d+)?: )?\w*(?:Error|Exception)(?=: )", message):
        return f"{raised[0]} (its text is hidden, since the table has sensitive columns)."
    if re.search(r"(?i)not found|does not have a column|no column|no function|does not exist", message):
        return message
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, QueryError):  # It may repeat the value after its quotes, or give a number bare.
            message = message.replace(str(cause), re.sub(r"""(?s)(?:['"(]|\b\d).*""", HIDDEN, str(cause)))
        cause = cause.__context__
    return re.sub(r"""(?s)['"].*['"]|(?<=value )\S+""", HIDDEN, message)
