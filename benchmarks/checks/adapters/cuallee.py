from collections.abc import Callable, Iterable
from pathlib import Path

from cuallee import Check

from benchmarks.checks.adapters import columns_of
from benchmarks.checks.adapters.reading import duckdb_connection


def run(path: Path, checks: list[dict]) -> dict[str, bool]:
    with duckdb_connection(path) as connection:
        results = translate(checks, condition).validate(connection)
    return verdicts(checks, results["status"], int(results["rows"][0]))


def translate(checks: list[dict], condition: Callable[[dict], str]) -> Check:
    suite = Check(table_name="data")
    for check in (check for check in checks if check["type"] != "size"):
        columns = columns_of(check)
        match check["type"]:
            case "complete":
                suite.is_complete(columns[0])
            case "unique":
                # `are_unique` adds up approximate counts of each column, which is no test of a compound key.
                suite.is_unique(", ".join(columns))
            case _:
                # The built-in rules fail a NULL. This is their SQL, with NULL let through.
                suite.satisfies(columns[0], f"({condition(check)}) IS NOT FALSE")
    return suite


def verdicts(checks: list[dict], statuses: Iterable[str], rows: int) -> dict[str, bool]:
    rules = [check for check in checks if check["type"] != "size"]
    passed = {check["name"]: status == "PASS" for check, status in zip(rules, statuses, strict=True)}
    # cuallee has no size rule, but reports the row count.
    return passed | {c["name"]: rows >= c["threshold"] for c in checks if c["type"] == "size"}


def condition(check: dict) -> str:
    match check["type"]:
        case "between":
            return f"{check['column']} BETWEEN {check['min']} AND {check['max']}"
        case "containment":
            return f"{check['column']} IN {tuple(check['values'])}"
        case "pattern":
            return f"regexp_matches({check['column']}, '{check['regex']}')"
    return check["condition"]
