"""The tests of the package dbt_expectations.

Each function has the arguments of the test that it translates. A `row_condition` filters as `where` does, so only the
functions that do more with it name it.
"""

from dq_assets.onboarding.importers.dbt.dbt_expectations import aggregates, rows, shape, times

TESTS = rows.TESTS | aggregates.TESTS | shape.TESTS | times.TESTS
