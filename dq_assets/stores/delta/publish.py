"""Commits audited files, with the ledger written on both sides of the commit so that a crash loses nothing."""

import glob
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.sources.conversion.casts import exact_cast, plain_cast
from dq_assets.sql import nested, trees, types
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema
from dq_assets.stores.delta.integrity import Inspection, signature_of
from dq_assets.stores.delta.lake import Part, Snapshot, attempt_of


def publish(
    project: Project, engine: Engine, table: Table, before: Snapshot, passed: Sequence[tuple[Attempt, Part]]
) -> list[Attempt]:
    """Publishes the attempts in one commit. Call it inside `recovered`, and `record` what it returns."""
    schema = before.schema
    for attempt, _ in passed:
        schema = schema.merged(Schema(attempt.schema))
    lake, parts = project.lake, [part for _, part in passed]
    partition_by = lake.partition_by(table.name, before, table.partition.column if table.partition else None, schema)
    attempts = [_pointing_at_lake(project, attempt, part, partition_by) for attempt, part in passed]
    try:
        rewritten = _rewritten(project, engine, table, before, schema, attempts)
        project.attempts.save(attempts)
        note = [
            {"attempt": each.id, "partition": str(each.partition_key or ""), "light": each.light} for each in attempts
        ]
        version = lake.publish(table.name, before, [*parts, *rewritten], schema, partition_by, note)
    finally:
        lake.discard(table.name, f"{attempts[0].id}/older")
    for each in attempts:
        lake.discard(table.name, each.id)
    return [replace(each, outcome="published", version=version, staging=None, ended=now()) for each in attempts]


def _pointing_at_lake(project: Project, attempt: Attempt, part: Part, partition_by: str | None) -> Attempt:
    """Its signature, and the queries that find a finding's rows, must name the files where they will lie."""

    def quoted(path: object) -> str:
        return trees.to_sql(trees.literal(glob.escape(str(path))))

    results = attempt.results
    for file in part.files:
        old, new = quoted(file), quoted(project.lake.destination(attempt.table, partition_by, part, file))
        results = tuple(replace(each, query=each.query.replace(old, new)) if each.query else each for each in results)
    folder = project.lake.folder(attempt.table)
    paths = {str(project.lake.destination(attempt.table, partition_by, part, file)): file for file in part.files}
    signature = signature_of(folder, {path.removeprefix(f"{folder}/"): file for path, file in paths.items()})
    return replace(attempt, results=results, lake_signature=signature)


def _recast(table: Table, name: str, old: str, new: str) -> tuple[exp.Expr, exp.Expr]:
    """The column in its new type, and the rows whose value that would change."""
    if not (types.shape(old) or types.shape(new)):
        return exact_cast(trees.column(name), old, new, is_built=not table.file.source, may_round=True)
    value = nested.conformed(trees.column(name), old, new, plain_cast)
    back = nested.conformed(value, new, old, plain_cast)
    return value, trees.template(":x IS DISTINCT FROM :back", x=trees.column(name), back=back)


def _rewritten(
    project: Project, engine: Engine, table: Table, before: Snapshot, schema: Schema, attempts: Sequence[Attempt]
) -> list[Part]:
    """The other days in their new types. Every Delta reader expects each file to match the table's schema."""
    new_schema = before.schema.fitted(schema)
    changed = {
        name: _recast(table, name, before.schema[name], new_schema[name])
        for name in before.schema.stored_differently(schema)
    }
    others = [day for day in before.files if day not in {each.partition_key for each in attempts}]
    # A day with a lost file cannot be read, and is red until it is replaced.
    if not changed or not (
        others := list(filter(Inspection(project.lake.folder(table.name), before).is_whole, others))
    ):
        return []
    older = before.relation(others)
    for name, (_, altered) in changed.items():
        held_values = types.conflicts(before.schema[name], schema[name])
        if held_values and engine.rows(older.select(trees.literal(1), where=altered).limit(1)):
            raise DqError(
                f"`{name}` was published as {before.schema[name]}, and earlier days hold values that do not fit "
                f"{schema[name]}. {project.lake.how_to_rebuild(table.name)}",
                table.path,
            )
    columns: list[exp.Expr] = [
        trees.named(changed[name][0], name) if name in changed else trees.column(name) for name in before.schema
    ]
    parts = []
    for day in others:
        folder = project.lake.staging(table.name, attempts[0].id) / "older" / str(day)
        written = engine.write(Relation.of(before.relation([day]).select(*columns), new_schema), folder, attempts[0].id)
        parts.append(Part(day, attempt_of(before.files[day][0]), written.files))
    return parts
