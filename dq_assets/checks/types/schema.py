"""The columns and their types."""

from typing import ClassVar

from pydantic import Field

from dq_assets.checks.check import Check, CheckPlan, check_type
from dq_assets.checks.contract import Contract
from dq_assets.checks.data import CheckData
from dq_assets.config.audit import ColumnTypes
from dq_assets.errors import DqError
from dq_assets.sql.types import Schema


@check_type("schema")
class SchemaCheck(Check):
    """The number of missing, retyped and new columns and nested fields. New ones alone are a warning. Every table
    has this check."""

    columns: ColumnTypes = Field({}, description="Default: the file's `columns:`, or else the last published columns.")

    needs_rows: ClassVar[bool] = False
    needs_all_columns: ClassVar[bool] = True
    counts: ClassVar[bool] = True
    unused_keys: ClassVar[tuple[str, ...]] = ("where", "by", "allow_empty")

    def limit(self) -> str:
        return "no differences"

    def expects(self) -> str:
        return "no column to be lost, retyped or new"

    def probe(self, data: CheckData) -> CheckPlan:
        contract = Contract(Schema(self.columns)) if self.columns else data.contract
        if contract is None:
            raise DqError("There is nothing to compare the columns with. Give the check `columns`.")
        outcome, misfits = contract.evaluate(data.relation.schema, data.sensitive)
        return CheckPlan({}, lambda: outcome, misfits)
