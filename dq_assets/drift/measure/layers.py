"""Nested rows as flat ones, so that a field is monitored just as a column is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dq_assets.checks.references import references
from dq_assets.config.drift import Drift, MonitorEntry
from dq_assets.drift.measure.plan import DATE, expression, keep_columns
from dq_assets.errors import DqError, located_at
from dq_assets.privacy import Sensitive
from dq_assets.sql import nested, paths, types
from dq_assets.sql.paths import Path
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema


@dataclass(frozen=True)
class Layer:
    """A table's rows, or the items of one of its lists, with a column named after each path."""

    rows: Relation
    lists: tuple[str, ...]  # Empty for the table's own rows.
    columns: list[str]  # Those that get monitors by their roles.
    drift: Drift  # With only the dimensions and monitors that apply here.


def layers(rows: Relation, drift: Drift, sensitive: Sensitive, dialect: str = "duckdb") -> Iterator[Layer]:
    """The table's rows first, then the items of each list that a monitor or a dimension reads."""
    schema = rows.schema
    named = {name: path for name in drift.named_columns() if (path := paths.find(schema, name))}
    by_lists: dict[tuple[str, ...], list[Path]] = defaultdict(list, {(): []})
    for path in _monitored_paths(drift, schema, sensitive):
        by_lists[path.lists].append(path)
    known = (group for group in drift.dimensions if all(name in named for name in group))
    dimensions = {group: nested.lists_of(schema, group) for group in known}
    entry_lists = {
        (entry.label, name): _lists_of(entry, name, schema, dialect)
        for entry in drift.monitors
        for name in entry.columns or [None]
        if name is None or name in named
    }
    for lists in dict.fromkeys([*by_lists, *dimensions.values(), *entry_lists.values()]):
        groups = tuple(group for group, needs in dimensions.items() if needs == lists[: len(needs)])
        needed = [*by_lists[lists], *(named[name] for group in groups for name in group)]
        here = [key for key, needs in entry_lists.items() if needs == lists]
        needed += [named[name] for _, name in here if name]
        monitors = keep_columns(drift.monitors, lambda entry, name: (entry.label, name) in here)  # noqa: B023
        automatic = drift.automatic and not lists  # Items are not searched for repeated rows.
        narrowed = drift.model_copy(update={"dimensions": groups, "monitors": monitors, "automatic": automatic})
        yield Layer(_flat(rows, lists, needed), lists, [path.name for path in by_lists[lists]], narrowed)


def _monitored_paths(drift: Drift, schema: Schema, sensitive: Sensitive) -> list[Path]:
    """Each column, and each field or item in one but for inner structs. A name includes all that is in it.

    A named column may have been dropped since, or be yet to come. `dq validate` points those out.
    """
    if not drift.automatic:
        return []
    included, excluded = ({name.lower() for name in names} for names in (drift.include, drift.exclude))
    walked = paths.walk(schema, enter=lambda path: not sensitive.hides_fields(path.name))
    candidates = [path for path in walked if not path.steps or types.shape(path.type) != "struct"]
    candidates += filter(None, (paths.find(schema, name) for name in drift.include))
    chosen: dict[str, Path] = {}
    for path in sorted(candidates, key=lambda path: bool(path.steps)):  # Of two with one name, the column wins.
        ancestors = {replace(path, steps=path.steps[:end]).name.lower() for end in range(len(path.steps) + 1)}
        if not ancestors & excluded and (ancestors & included or not included):
            chosen.setdefault(path.name, path)
    return list(chosen.values())


def followed_columns(drift: Drift, schema: Schema) -> list[str]:
    """The columns that are monitored, in whole or in part."""
    columns = dict.fromkeys(path.column for path in _monitored_paths(drift, schema, Sensitive()))
    return [name for name in columns if name != DATE]


def _lists_of(entry: MonitorEntry, column: str | None, schema: Schema, dialect: str) -> tuple[str, ...]:
    """The lists whose items the monitor measures. Its filter may choose among just these."""

    def read(text: str | None) -> list[str]:
        return [reference.path.name for reference in references(expression(text or "true", column, dialect), schema)]

    with located_at(f"the monitor `{entry.label}`"):
        lists = nested.lists_of(schema, [*filter(None, [column]), *read(entry.sql)])
        if (chosen := nested.lists_of(schema, read(entry.where))) != lists[: len(chosen)]:
            raise DqError(
                f"Its filter chooses items of `{chosen[-1]}`, but it does not measure those. "
                "To choose rows by their items, use a list function such as `list_contains`."
            )
    return lists


def _flat(rows: Relation, lists: tuple[str, ...], needed: list[Path]) -> Relation:
    items = rows.unnested(lists)
    inner = [paths.resolve(items.schema, path.name) for path in needed if path.name not in items.schema]
    flat = items.with_columns({path.name: (path.sql(), path.type) for path in inner})
    return flat if lists else replace(flat, size=rows.size)
