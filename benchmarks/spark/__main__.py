"""Times checks and monitors on local Spark, with the same settings for all, and confirms that the results agree."""

import argparse
import json
import sys

from benchmarks.checks.__main__ import VARIABLES, Measured, disagreements
from benchmarks.checks.environments import python_of
from benchmarks.checks.workloads import Workload, prepare
from benchmarks.harness import print_header, print_machine, print_row, timed
from benchmarks.spark import monitors
from dq_assets.engines.spark.session import spark_config

TOOLS = {"ours": "dq-assets", "cuallee": "cuallee", "pandera": "pandera", "gx": "Great Expectations"}


def compare(workload: Workload, settings: dict[str, str]) -> list[str]:
    """Each tool has a JVM of its own. Returns what went wrong."""
    print(f"### {workload.name}: {workload.rows:,} rows, {len(workload.checks)} checks\n")
    print_header("Tool", "Warm, s", "Failed checks")
    results, problems = {}, []
    for tool, title in TOOLS.items():
        worker = [python_of(tool if tool == "ours" else "spark_peers"), "-m", "benchmarks.spark.worker"]
        done = timed([*worker, json.dumps(settings), tool, workload.data, workload.suite], VARIABLES)
        if done.code:
            problems.append(f"{title} did not finish (exit code {done.code}).")
            print_row(title, "did not finish", "")
            continue
        answer = json.loads(done.out.splitlines()[-1])
        verdicts = answer["verdicts"]
        if unrun := [name for name, verdict in verdicts.items() if not isinstance(verdict, bool)]:
            problems.append(f"{title} could not run {', '.join(unrun)}.")
            print_row(title, f"could not run {len(unrun)} of the checks", "")
            continue
        results[tool] = Measured(answer["seconds"], done.seconds, done.megabytes, [verdicts])
        print_row(title, f"{answer['seconds']:.2f}", sum(not verdict for verdict in verdicts.values()))
    problems += disagreements(workload, results)
    print("\n" + ("\n".join(problems) or "All verdicts agree."))
    if "ours" in results and len(results) > 1:
        seconds, peer = min((result.warm, tool) for tool, result in results.items() if tool != "ours")
        print(f"The fastest peer's time divided by ours: {seconds / results['ours'].warm:.2f}x ({TOOLS[peer]}).")
    print()
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.spark", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument(
        "--workload",
        action="append",
        choices=["orders", "orders_bad", "monitors"],
        help="may be repeated; default: orders and monitors",
    )
    options = parser.parse_args()
    names = options.workload or ["orders", "monitors"]
    # Installing and writing come first, so that neither competes with a timed run.
    if workloads := [prepare(name, options.scale) for name in names if name != "monitors"]:
        python_of("spark_peers")
    dated = monitors.dated_file(options.scale) if "monitors" in names else None
    settings = spark_config({"master": "local[*]", "sql.session.timeZone": "UTC"})
    print_machine()
    print(", ".join(f"{name}={value}" for name, value in settings.items()) + "\n")
    problems = [problem for workload in workloads for problem in compare(workload, settings)]
    if dated:
        monitors.compare(*dated, settings)
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
