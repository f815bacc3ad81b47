import json
from pathlib import Path

from soda_core.common.yaml import ContractYamlSource
from soda_core.contracts.contract_verification import ContractVerificationSession
from soda_duckdb import DuckDBDataSource

from benchmarks.checks.adapters.reading import duckdb_connection


def run(path: Path, checks: list[dict]) -> dict[str, bool | str]:
    on_table, on_column = [], {}
    for check in checks:
        kind, options = translate(check)
        entries = on_column.setdefault(check["column"], []) if "column" in check else on_table
        entries.append({kind: {"name": check["name"], "qualifier": check["name"], **options}})
    columns = [{"name": name, "checks": entries} for name, entries in on_column.items()]
    contract = {"dataset": "bench/main/data", "columns": columns} | ({"checks": on_table} if on_table else {})
    # Given a Parquet path, Soda would first copy the whole file into a table.
    with duckdb_connection(path) as connection:
        session = ContractVerificationSession.execute(
            contract_yaml_sources=[ContractYamlSource.from_str(json.dumps(contract))],
            data_source_impls=[DuckDBDataSource.from_existing_cursor(connection, "bench")],
        )
    if session.has_errors:
        raise RuntimeError(session.get_errors_str())
    return {
        result.check.name: {"PASSED": True, "FAILED": False}.get(result.outcome.name, result.outcome.name)
        for result in session.contract_verification_results[0].check_results
    }


def translate(check: dict) -> tuple[str, dict]:
    match check["type"]:
        case "size":
            return "row_count", {"threshold": {"must_be_greater_than_or_equal": check["threshold"]}}
        case "complete":
            return "missing", {}
        case "between":
            return "invalid", {"valid_min": check["min"], "valid_max": check["max"]}
        case "containment":
            return "invalid", {"valid_values": check["values"]}
        case "pattern":
            return "invalid", {"valid_format": {"name": check["name"], "regex": check["regex"]}}
        case "rule":
            return "failed_rows", {"expression": f"NOT ({check['condition']})"}
        case "unique":
            return "duplicate", {"columns": check["columns"]} if "columns" in check else {}
    raise ValueError(check["type"])
