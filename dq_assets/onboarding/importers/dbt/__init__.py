"""dbt's properties files, with the tests of dbt itself, dbt_utils and dbt_expectations."""
