"""The audits that one day of a table goes through."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from dq_assets.audit.run import Audit
from dq_assets.checks.built_in import ErrorCells, InPartition
from dq_assets.checks.check import Check
from dq_assets.checks.contract import Contract
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.config.source import ReadOptions
from dq_assets.engines.engine import Engine
from dq_assets.ledger.records import Attempt
from dq_assets.project.table import Table
from dq_assets.runs.inputs import Inputs
from dq_assets.runs.staging import Staged
from dq_assets.sources.conversion.partition_column import day_of
from dq_assets.sql import paths, trees, types
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema


def input_checks(table: Table, inputs: Inputs, day: date | None) -> list[Audit]:
    return [
        Audit(inputs.subject(name, inputs.shown(name, day), day), use.input_checks, table.file.allow_empty)
        for name, use in table.inputs.items()
        if use.input_checks and inputs.gate_results[day].shown[name]
    ]


def own(engine: Engine, table: Table, inputs: Inputs, day: date | None, staged: Staged, quarantining: bool) -> Audit:
    """Either the checks that quarantine, or the others, which judge the rows that remain."""
    checks: list[Check] = [each for each in table.checks if not isinstance(each, SchemaCheck)]
    if errors := staged.remarks.error_cells:
        checks.append(ErrorCells(errors=dict(errors)))
    if partition := table.partition:
        row_day = day_of(
            engine, staged.relation, partition.column, table.row_timezone, table.file.source or ReadOptions()
        )
        own_day = InPartition(column=partition.column, day_of_row=row_day)
        checks.insert(
            0, own_day.model_copy(update={"severity": "quarantine"}) if partition.outside == "quarantine" else own_day
        )
    chosen = [each for each in checks if (each.severity == "quarantine") == quarantining]
    return Audit(inputs.subject(table.name, staged.relation, day), chosen, table.file.allow_empty)


def own_columns(
    engine: Engine,
    table: Table,
    rows: Relation,
    published: Schema,
    earlier: Sequence[Attempt],
    replaced: Attempt | None,
) -> Schema:
    """The day's columns and fields.

    A struct that is NULL in every row was given the table's whole type. The fields that only some days have do not
    count there, or they would be new today, and lost when the struct next has values.
    """
    found, schemas = rows.schema, [Schema(version.schema) for version in earlier] or [Schema()]
    usual = Schema(replaced.schema if replaced else {}).merged(schemas[-1].within(schemas[0]))
    # The table must learn of every field that is in its files, or a later change of type would pass this day by.
    usual = paths.declaring(usual, table.file.columns).merged(found.without(published))
    unusual = found.without(usual)
    for path in paths.walk(rows.schema):
        held = paths.find(usual, path.name) if paths.find(unusual, path.name) else None
        if held and types.same_shape(held.type, path.type) == "struct" and not _has_values(engine, rows, path):
            fields = types.parts(path.type).within(types.parts(held.type))
            found = paths.with_types(found, {path.name: types.holding("struct", fields)}) if fields else found
            unusual = found.without(usual)
    return found


def _has_values(engine: Engine, rows: Relation, path: paths.Path) -> bool:
    items = rows.unnested([path.name])
    present = trees.template(":x IS NOT NULL", x=paths.resolve(items.schema, path.name).sql())
    return bool(engine.rows(items.select(trees.literal(1), where=present).limit(1)))


def schema(
    table: Table,
    inputs: Inputs,
    day: date | None,
    staged: Staged,
    published: Schema,
    earlier: Sequence[Attempt],
    replaced: Attempt | None,
) -> Audit:
    """`earlier` are the last two published days or, for an unpartitioned table, versions.

    A column or a nested field is new if the last lacks it. It is lost if both have it, or the day's version that is
    being replaced does: one that came just once, and that no one approved, is not required from then on.
    """
    found = staged.relation.schema
    schemas = [Schema(each.schema) for each in earlier or filter(None, [replaced])] or [Schema()]
    lost = Schema(replaced.schema).without(found) if replaced and day else Schema()
    named = lost.merged(schemas[-1].within(schemas[0].merged(found)))
    implied = table.partition.column if table.partition else None
    contract = Contract(Schema(table.file.columns), named, published, implied, staged.remarks.misfits)
    checks = [SchemaCheck(name="schema"), *(each for each in table.checks if isinstance(each, SchemaCheck))]
    return Audit(replace(inputs.subject(table.name, staged.relation, day), contract=contract), checks)
