from pathlib import Path

from benchmarks.checks.adapters import cuallee
from benchmarks.spark.adapters import read


def run(path: Path, checks: list[dict]) -> dict[str, bool]:
    suite = cuallee.translate(checks, condition)
    suite.validate(read(path, checks))
    # The rules hold their verdicts by now. Collecting the returned frame would cost it one more job.
    return cuallee.verdicts(checks, [rule.status for rule in suite.rules], suite.rows)


def condition(check: dict) -> str:
    return f"{check['column']} RLIKE r'{check['regex']}'" if check["type"] == "pattern" else cuallee.condition(check)
