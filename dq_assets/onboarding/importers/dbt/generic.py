"""dbt's own tests. Each function has the name and the arguments of the test that it translates."""

from sqlglot import exp

from dq_assets.onboarding.importers import conditions
from dq_assets.onboarding.importers.arguments import Column, Pasted, Table
from dq_assets.onboarding.importers.conditions import is_in, plain, present
from dq_assets.onboarding.importers.dbt.failures import Failures, each_row, each_value, listed_values
from dq_assets.sql import trees


def not_null(column_name: Column) -> Failures:
    return each_row(present([column_name]), plain("complete", [column_name], {}))


def unique(column_name: Column) -> Failures:
    key = [column_name]
    return Failures(each_value(key, present(key), repeated=True), plain("unique", key, {}))


def accepted_values(column_name: Column, values: list[Pasted], quote: bool = True) -> Failures:
    members = [value.value(quote) for value in values]
    allowed = is_in(column_name, members)
    checks = plain("containment", [column_name], listed_values(members)) or [conditions.rule(allowed)]
    return Failures(each_value([column_name], trees.negated(allowed)), checks)


def relationships(column_name: Column, to: Table, field: Column) -> Failures:
    key = conditions.path_of(field)
    checks = plain("reference", [column_name], {"to": to, "to_columns": [key]} if key else None)
    return each_row(is_found(column_name, to, field), checks)


def is_found(value: exp.Expr, table: exp.Table, field: exp.Expr, where: exp.Expr | None = None) -> exp.Expr:
    # Unqualified, a column that the other table lacks would be read from the tested row, and always be found.
    parent = exp.to_identifier("parent")
    field = field.transform(lambda node: exp.column(node.this, parent) if _is_bare_column(node) else node)
    keys = trees.select([field], exp.alias_(table, parent, table=True), trees.all_of(present([field]), where))
    return trees.template(":x IS NULL OR :is_key", x=value, is_key=trees.template(":x", x=value).isin(query=keys))


def _is_bare_column(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and not node.table


TESTS = {test.__name__: test for test in (not_null, unique, accepted_values, relationships)}
