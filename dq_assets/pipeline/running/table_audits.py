"""The audits that one day of a table goes through."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from dq_assets.checks.built_in import ErrorCells, InPartition
from dq_assets.checks.check import Check
from dq_assets.checks.contract import Contract
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.engines.duck import Engine
from dq_assets.ledger.records import Attempt
from dq_assets.pipeline.auditing.audit import Audit
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.running.inputs import Inputs
from dq_assets.pipeline.running.staging import Staged
from dq_assets.project.source import ReadOptions
from dq_assets.sources.days import day_of
from dq_assets.sql.types import Schema


def demands(table: Table, inputs: Inputs, day: date | None) -> list[Audit]:
    return [
        Audit(inputs.subject(name, inputs.shown(name, day), day), use.demands, table.file.allow_empty)
        for name, use in table.inputs.items()
        if use.demands and inputs.clearances[day].shown[name]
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


def schema(
    table: Table,
    inputs: Inputs,
    day: date | None,
    staged: Staged,
    types: Schema,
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
    contract = Contract(Schema(table.file.columns), named, types, implied, staged.remarks.misfits)
    checks = [SchemaCheck(name="schema"), *(each for each in table.checks if isinstance(each, SchemaCheck))]
    return Audit(replace(inputs.subject(table.name, staged.relation, day), contract=contract), checks)
