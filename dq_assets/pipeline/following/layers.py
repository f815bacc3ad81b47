"""Nested rows as flat ones, so that a field is followed just as a column is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dq_assets.checks.privacy import Sensitive
from dq_assets.project.drift import Drift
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


def layers(rows: Relation, drift: Drift, sensitive: Sensitive) -> Iterator[Layer]:
    """The table's own rows come first."""
    schema = rows.schema
    named = {name: path for name in drift.named_columns() if (path := paths.find(schema, name))}
    followed: dict[tuple[str, ...], list[Path]] = defaultdict(list, {(): []})
    for path in followed_paths(drift, schema, sensitive):
        followed[path.lists].append(path)
    known = (group for group in drift.dimensions if all(name in named for name in group))
    dimensions = {group: nested.lists_of(schema, group) for group in known}
    monitored = [named[name] for entry in drift.monitors for name in entry.columns if name in named]
    for lists in dict.fromkeys([*followed, *dimensions.values(), *(path.lists for path in monitored)]):
        own = tuple(group for group, needs in dimensions.items() if needs == lists[: len(needs)])
        wanted = [*followed[lists], *(named[name] for group in own for name in group)]
        wanted += [path for path in monitored if path.lists == lists]
        monitors = []
        for entry in drift.monitors:
            columns = tuple(name for name in entry.columns if name in named and named[name].lists == lists)
            if columns or not (entry.columns or lists):
                monitors.append(entry.model_copy(update={"columns": columns}))
        automatic = drift.automatic and not lists  # Items are not searched for repeated rows.
        narrowed = drift.model_copy(update={"dimensions": own, "monitors": tuple(monitors), "automatic": automatic})
        yield Layer(_flat(rows, lists, wanted), lists, [path.name for path in followed[lists]], narrowed)


def followed_paths(drift: Drift, schema: Schema, sensitive: Sensitive) -> list[Path]:
    """Each column, and each field or item in one but for inner structs. A name stands for all that lies in it.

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
        holders = {replace(path, steps=path.steps[:end]).name.lower() for end in range(len(path.steps) + 1)}
        if not holders & excluded and (holders & included or not included):
            chosen.setdefault(path.name, path)
    return list(chosen.values())


def _flat(rows: Relation, lists: tuple[str, ...], wanted: list[Path]) -> Relation:
    items = rows.unnested(lists)
    inner = [paths.resolve(items.schema, path.name) for path in wanted if path.name not in items.schema]
    flat = items.with_columns({path.name: (path.sql(), path.type) for path in inner})
    return flat if lists else replace(flat, size=rows.size)
