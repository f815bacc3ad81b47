"""The audits that one partition goes through."""

from collections.abc import Sequence
from dataclasses import replace

from dq_assets.audit.run import Audit
from dq_assets.checks.built_in import ErrorCells, InPartition
from dq_assets.checks.check import Check
from dq_assets.checks.contract import Contract
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.engines.engine import Engine
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import PartitionKey
from dq_assets.project.table import Table
from dq_assets.runs.inputs import Inputs
from dq_assets.sources.partition_rows import key_of_row
from dq_assets.sql import paths, trees, types
from dq_assets.sql.relation import Relation, has_rows
from dq_assets.sql.types import Schema
from dq_assets.stores.records import Staged


def input_audits(table: Table, inputs: Inputs, key: PartitionKey) -> list[Audit]:
    return [
        Audit(inputs.check_data(name, inputs.shown(name, key), key), dependency.input_checks, table.file.allow_empty)
        for name, dependency in table.inputs.items()
        if dependency.input_checks and inputs.gate_results[key].shown[name]
    ]


def row_audit(
    engine: Engine, table: Table, inputs: Inputs, key: PartitionKey, staged: Staged, quarantining: bool
) -> Audit:
    """Either the checks that quarantine, or the others, which run on the rows that remain."""
    checks: list[Check] = [check for check in table.checks if not isinstance(check, SchemaCheck)]
    if errors := staged.notes.error_cells:
        checks.append(ErrorCells(errors=dict(errors)))
    if partition := table.partition:
        row_key = key_of_row(engine, staged.relation, table.file, table.scheme)
        in_partition = InPartition(column=partition.column, day_of_row=row_key)
        if partition.outside == "quarantine":
            in_partition = in_partition.model_copy(update={"severity": "quarantine"})
        checks.insert(0, in_partition)
    chosen = [check for check in checks if (check.severity == "quarantine") == quarantining]
    return Audit(inputs.check_data(table.name, staged.relation, key), chosen, table.file.allow_empty)


def schema_audit(
    table: Table,
    inputs: Inputs,
    key: PartitionKey,
    staged: Staged,
    published: Schema,
    earlier: Sequence[Attempt],
    replaced: Attempt | None,
) -> Audit:
    """`earlier` are the last two published partitions or, for an unpartitioned table, versions.

    A column or a nested field is new if the last lacks it. It is lost if both have it, or the version that is being
    replaced does: one that came just once, and that no one approved, is not required from then on.
    """
    schema = staged.relation.schema
    schemas = [Schema(version.schema) for version in earlier or filter(None, [replaced])] or [Schema()]
    lost = Schema(replaced.schema).without(schema) if replaced and key else Schema()
    required = lost.merged(schemas[-1].within(schemas[0].merged(schema)))
    implied = table.partition.column if table.partition else None
    contract = Contract(Schema(table.file.columns), required, published, implied, staged.notes.misfits)
    checks = [SchemaCheck(name="schema"), *(check for check in table.checks if isinstance(check, SchemaCheck))]
    return Audit(replace(inputs.check_data(table.name, staged.relation, key), contract=contract), checks)


def partition_schema(
    engine: Engine,
    table: Table,
    rows: Relation,
    published: Schema,
    earlier: Sequence[Attempt],
    replaced: Attempt | None,
) -> Schema:
    """The columns and fields that the rows really have.

    A struct that is NULL in every row was given the table's whole type. The fields that only some partitions have do
    not count there, or they would be new today, and lost when the struct next has values.
    """
    schema, schemas = rows.schema, [Schema(version.schema) for version in earlier] or [Schema()]
    usual = Schema(replaced.schema if replaced else {}).merged(schemas[-1].within(schemas[0]))
    # The table must learn of every field that is in its files, or a later change of type would pass this partition by.
    usual = paths.declaring(usual, table.file.columns).merged(schema.without(published))
    unusual = schema.without(usual)
    for path in paths.walk(rows.schema):
        held = paths.find(usual, path.name) if paths.find(unusual, path.name) else None
        if held and types.same_shape(held.type, path.type) == "struct" and not _has_values(engine, rows, path):
            if fields := types.parts(path.type).within(types.parts(held.type)):
                schema = paths.with_types(schema, {path.name: types.holding("struct", fields)})
            unusual = schema.without(usual)
    return schema


def _has_values(engine: Engine, rows: Relation, path: paths.Path) -> bool:
    items = rows.unnested([path.name])
    is_present = trees.template(":x IS NOT NULL", x=paths.resolve(items.schema, path.name).sql())
    return has_rows(engine, items.where(is_present))
