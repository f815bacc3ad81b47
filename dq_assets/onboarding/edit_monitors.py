"""Reads, adds, changes and removes the monitors in a table's file, keeping its comments."""

import io
import json
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.util import load_yaml_guess_indent

from dq_assets.config.drift import Drift, MonitorEntry
from dq_assets.config.model import parse
from dq_assets.config.yaml_reader import read_text, read_yaml
from dq_assets.drift.measure.layers import layers
from dq_assets.drift.measure.plan import DATE, check_entries, expression, plan
from dq_assets.drift.measure.templates import check_repeatable
from dq_assets.errors import DqError, did_you_mean
from dq_assets.privacy import Sensitive
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.redaction import redact_in
from dq_assets.results import plain
from dq_assets.sql import paths, trees
from dq_assets.sql.confined import check_confined
from dq_assets.sql.relation import parquet_as
from dq_assets.sql.types import Schema


def id_of(entry: MonitorEntry) -> str:
    return entry.name or "_".join([entry.label, *entry.columns])


def monitors_of(table: Table) -> list[dict[str, Any]]:
    entries = table.file.drift.monitors if table.file.drift else ()
    return [{"id": id_of(entry), **redact_in(plain(entry.model_dump(exclude_defaults=True)))} for entry in entries]


def edit_monitor(project: Project, table: Table, id_: str | None, new: Mapping[str, Any] | None) -> str | None:
    """With no id it adds `new`, and with no `new` it removes. Returns the new entry's id."""
    if "${" in json.dumps(new):
        raise DqError("A monitor that is sent here cannot hold `${`, which would read the server's environment.")
    with project.database.lock(f"editing {table.name}"):
        raw = read_yaml(table.path).get("drift")
        drift = parse(Drift, raw if isinstance(raw, Mapping) else {}, table.path)
        entries, ids = list(drift.monitors), [id_of(entry) for entry in drift.monitors]
        if id_ is not None and id_ not in ids:
            raise KeyError(f"{table.name} has no monitor `{id_}`. {did_you_mean(id_, ids)}")
        index = len(ids) if id_ is None else ids.index(id_)
        added = [parse(MonitorEntry, new)] if new is not None else []
        entries[index : index + 1] = added
        for entry in added:
            _check_confined(entry, table.file.dialect)
        check_entries(parse(Drift, {"monitors": entries}), table.sensitive, table.file.dialect)
        if added:
            _try(project, table, added[0])
        if len(set(map(id_of, entries))) < len(entries):
            raise DqError("Another monitor has that name.")
        draft = table.path.with_name(f".{table.path.name}.draft")
        draft.write_text(_edited(read_text(table.path), index, new), encoding="utf-8")
        draft.chmod(table.path.stat().st_mode)
        draft.replace(table.path)
    return id_of(added[0]) if added else None


def _check_confined(entry: MonitorEntry, dialect: str) -> None:
    """Whoever reaches the API need not be trusted with the server's files."""
    for text in filter(None, (entry.sql, entry.where)):
        check_repeatable(text)
        for column in entry.columns or [None]:
            check_confined(expression(text, column, dialect))


def _try(project: Project, table: Table, entry: MonitorEntry) -> None:
    """Raises if it does not fit the table's columns, where those are known."""
    if entry.to:
        project.table(entry.to)
    if schema := table.store.snapshot().schema or Schema(table.file.columns):
        rows = parquet_as(schema, []).with_columns({DATE: (trees.literal(table.today()), "DATE")})
        for name in entry.columns:
            paths.resolve(schema, name)
        alone = Drift(automatic=False, monitors=() if entry.to else (entry,))
        with project.engine() as engine:
            for layer in layers(rows, alone, Sensitive(), table.file.dialect):
                planned = plan(layer.drift, layer.rows.schema, {}, lambda *_: rows, [], table.file.dialect)
                engine.rows(layer.rows.select(*(trees.cast(measure.metric.sql(), "DOUBLE") for measure in planned)))


def _edited(text: str, index: int, new: Mapping[str, Any] | None) -> str:
    """Only the lines of `drift:` are written anew, so that the rest stays as it was typed."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    _, indent, offset = load_yaml_guess_indent(text)
    offset = 2 if offset is None else offset
    yaml.indent(mapping=2, sequence=max(indent or 4, offset + 2), offset=offset)
    document, lines = yaml.load(text), text.splitlines(keepends=True)
    starts = {key: document.lc.key(key)[0] for key in document if key in document.lc.data}
    if document.fa.flow_style() or "&" in text:  # Then no line is one key's alone.
        before, section, after = [], document, []
    else:
        first = starts.get("drift", len(lines))
        last = min((line for line in starts.values() if line > first), default=len(lines))
        before, section, after = lines[:first], yaml.load("".join(lines[first:last])) or CommentedMap(), lines[last:]
    if not isinstance(section.get("drift"), Mapping):
        section["drift"] = CommentedMap()
    if not section["drift"].get("monitors"):
        section["drift"].fa.set_block_style()
        section["drift"]["monitors"] = []
    monitors = section["drift"]["monitors"]
    if new is None:
        del monitors[index]
    elif index < len(monitors):  # In place, since comments hang on the entry and its keys.
        for key in monitors[index].keys() - new.keys():
            del monitors[index][key]
        monitors[index].update(new)
    else:
        monitors.append(CommentedMap(new))
        monitors[-1].fa.set_flow_style()
    written = io.StringIO()
    yaml.dump(section, written)
    line_end = "\n" if before and not before[-1].endswith("\n") else ""
    return "".join([*before, line_end, written.getvalue(), *after])
