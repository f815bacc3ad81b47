"""Times the same checks with dq-assets and its peers, and confirms that the verdicts agree."""

import argparse
import json
import sys
from dataclasses import dataclass

from benchmarks.checks.adapters import ours
from benchmarks.checks.environments import NO_TELEMETRY, PEERS, python_of
from benchmarks.checks.worker import best_of_three
from benchmarks.checks.workloads import ROWS, Workload, prepare
from benchmarks.harness import DQ, print_header, print_machine, print_row, timed

TOOLS = {
    "ours": "dq-assets",
    "soda": "Soda Core, DuckDB",
    "cuallee": "cuallee, DuckDB",
    "pandera": "pandera, Polars",
    "pointblank": "Pointblank, Polars",
    "gx": "Great Expectations, pandas",
}


# With bytecode off, a tool that pip did not compile would be compiled again in every process.
VARIABLES = {**NO_TELEMETRY, "PYTHONDONTWRITEBYTECODE": ""}


class NoVerdicts(Exception):
    pass


@dataclass(frozen=True)
class Measured:
    warm: float
    whole: float
    megabytes: float
    verdicts: list[dict]  # one for each process


def measure(tool: str, workload: Workload) -> Measured:
    worker = [python_of(tool), "-m", "benchmarks.checks.worker", tool, workload.data, workload.suite]
    once = [*DQ, "check", workload.data, "--checks", workload.suite, "--json"] if tool == "ours" else [*worker, "once"]
    peaks, verdicts = [], []

    def run(command: list) -> tuple:
        process = timed(command, VARIABLES)
        try:
            # The output decides, not the exit code: `dq check` exits non-zero on a failed check.
            answer = json.loads(process.out)
            verdicts.append(answer["verdicts"] if "verdicts" in answer else ours.verdicts(answer))
        except ValueError, KeyError:
            raise NoVerdicts(f"{workload.name}: {tool} gave no verdicts (exit code {process.code}).") from None
        return process, answer

    def whole() -> float:
        process, _ = run(once)
        peaks.append(process.megabytes)
        return process.seconds

    # Warm goes first, which also fills the page cache and compiles the tool's bytecode.
    _, warm = run([*worker, "warm"])
    return Measured(warm["seconds"], best_of_three(whole), min(peaks), verdicts)


def disagreements(workload: Workload, results: dict[str, Measured]) -> list[str]:
    found = []
    for name in (check["name"] for check in workload.checks):
        said = {tool: {run.get(name, "missing") for run in result.verdicts} for tool, result in results.items()}
        if set().union(*said.values()) not in ({True}, {False}, set()):
            words = {True: "pass", False: "fail"}
            each = ", ".join(f"{tool} {'/'.join(words.get(v, v) for v in values)}" for tool, values in said.items())
            found.append(f"{workload.name}: no agreed verdict on {name}: {each}.")
    return found


def compare(workload: Workload, tools: list[str], problems: list[str]) -> dict[str, Measured]:
    size = workload.data.stat().st_size / 2**20
    print(f"### {workload.name}: {workload.rows:,} rows, {size:,.1f} MB, {len(workload.checks)} checks\n")
    print_header("Tool", "Warm, s", "Whole process, s", "Peak MB", "Failed checks")
    results = {}
    for tool in tools:
        try:
            result = results[tool] = measure(tool, workload)
        except NoVerdicts as error:
            # One tool that crashes or runs out of memory should not cost the other figures.
            problems.append(str(error))
            print_row(TOOLS[tool], "did not finish", "", "", "")
            continue
        failed = sum(verdict is False for verdict in result.verdicts[0].values())
        print_row(TOOLS[tool], f"{result.warm:.3f}", f"{result.whole:.2f}", f"{result.megabytes:,.0f}", failed)
    print()
    problems += disagreements(workload, results)
    return results


def print_ratios(everything: dict[str, dict[str, Measured]]) -> None:
    compared = {name: results for name, results in everything.items() if "ours" in results and len(results) > 1}
    if not compared:
        return
    print("### The best peer's figure divided by ours: above 1, dq-assets is ahead\n")
    print_header("Workload", "Fastest peer, warm", "Fastest peer, whole process", "Leanest peer, peak memory")
    for name, results in compared.items():
        cells = []
        for field in ("warm", "whole", "megabytes"):
            best, peer = min((getattr(result, field), tool) for tool, result in results.items() if tool in PEERS)
            cells.append(f"{best / getattr(results['ours'], field):.2f}x ({peer})")
        print_row(name, *cells)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checks", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows, except of small and flights")
    parser.add_argument("--workload", action="append", choices=ROWS, help="may be repeated; default: all")
    parser.add_argument("--tool", action="append", choices=TOOLS, help="may be repeated; default: all")
    options = parser.parse_args()
    tools = list(dict.fromkeys(options.tool or TOOLS))
    # Installing and writing come first, so that neither competes with a timed run.
    for tool in tools:
        python_of(tool)
    workloads = [prepare(name, options.scale) for name in options.workload or ROWS]
    print_machine()
    problems = []
    print_ratios({workload.name: compare(workload, tools, problems) for workload in workloads})
    if problems:
        sys.exit("\n".join(problems))
    if len(tools) > 1:
        print("All verdicts agree.")


if __name__ == "__main__":
    main()
