"""Runs a project that uses each supported test in dbt and, imported, in dq-assets, and compares the verdicts.

    python -m benchmarks.import_dbt [FOLDER]

FOLDER holds clones named dbt_utils, dbt_expectations and dbt_date. Without it, `dbt deps` downloads the packages.
"""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.checks.environments import NO_TELEMETRY, python_of
from benchmarks.harness import WORK, print_header, print_row, timed
from dq_assets.config.yaml_reader import read_yaml
from dq_assets.onboarding.importers import import_rules
from dq_assets.project.project import Project
from dq_assets_tests.onboarding.peer_cases import (
    DBT_CASES,
    TABLES,
    differences,
    imported_dbt_verdicts,
    write_dbt_project,
)

PACKAGES = """
packages:
  - {package: dbt-labs/dbt_utils, version: [">=1.3.0", "<2.0.0"]}
  - {package: metaplane/dbt_expectations, version: [">=0.10.0", "<0.11.0"]}
"""
EXAMPLES = {"dbt_utils": "generic_tests", "dbt_expectations": "schema_tests"}


def dbt(root: Path, *command: str) -> None:
    folders = ["--project-dir", root, "--profiles-dir", root, "--log-level", "none"]
    environment = {**NO_TELEMETRY, "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "TZ": "UTC"}
    timed([python_of("dbt").with_name("dbt"), *command, *folders], environment)


def dbt_verdicts(root: Path, packages: Path | None) -> list[str]:
    target = {"type": "duckdb", "path": str(root / "cases.duckdb"), "threads": 1}
    (root / "profiles.yml").write_text(json.dumps({"cases": {"target": "local", "outputs": {"local": target}}}))
    if packages:
        for name in (*EXAMPLES, "dbt_date"):
            shutil.copytree(packages / name, root / "dbt_packages" / name, ignore=shutil.ignore_patterns(".git"))
    else:
        (root / "packages.yml").write_text(PACKAGES)
        dbt(root, "deps")
    dbt(root, "run")
    dbt(root, "test")
    results = json.loads((root / "target" / "run_results.json").read_text())["results"]
    letters = {result["unique_id"].split(".")[2]: result["status"][0].replace("e", "-") for result in results}
    return ["".join(letters[f"{table}_{index}_case"] for table in TABLES) for index in range(len(DBT_CASES))]


def carried_over(package: str, root: Path, dialect: str | None) -> str:
    """How many of the tests in the package's own integration project are."""
    file = root / "dbt_packages" / package / "integration_tests" / "models" / EXAMPLES[package] / "schema.yml"
    (project := root / f"{package}_{dialect}").mkdir()
    (project / "dq.yaml").touch()
    nodes = [node for kind in ("models", "seeds") for node in read_yaml(file, expand=False).get(kind, ())]
    holders = [holder for node in nodes for holder in (node, *node.get("columns", ()))]
    tests = sum(len(holder.get("tests") or holder.get("data_tests") or ()) for holder in holders)
    # The tables that the tests compare with, but that the file does not describe.
    for name in {text.split("'")[1] for text in file.read_text().split("ref(")[1:] if text[0] == "'"}:
        if name not in {node["name"] for node in nodes}:
            (project / "tables" / "raw").mkdir(parents=True, exist_ok=True)
            (project / "tables" / "raw" / f"{name}.yaml").write_text("external: {path: data}")
    report = import_rules(Project(project), file, "raw", dialect=dialect)
    left = sum(len(table["not_carried_over"]) for table in report["tables"])
    return f"{tests - left} of {tests} ({1 - left / tests:.0%})"


def main(packages: Path | None) -> None:
    shutil.rmtree(root := WORK / "import_dbt", ignore_errors=True)
    write_dbt_project(root)
    theirs, (ours, left) = dbt_verdicts(root, packages), imported_dbt_verdicts(root)
    print(*(differing := differences(DBT_CASES, ours, theirs)), sep="\n")
    counts = {name: "".join(theirs).count(name[0]) for name in ("pass", "warn", "fail")}
    print(f"Tests: {len(DBT_CASES)}. dbt's verdicts: {counts}. Listed: {len(left)}. Differing: {len(differing)}.\n")
    print_header("Package", "Its own examples carried over", "With --dialect duckdb")
    for package in EXAMPLES:
        print_row(package, *(carried_over(package, root, dialect) for dialect in (None, "duckdb")))
    sys.exit(bool(differing or left))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if sys.argv[1:] else None)
