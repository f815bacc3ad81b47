"""Runs one tool in its own environment and prints JSON: `worker TOOL DATA CHECKS once|warm`."""

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def best_of_three(measure: Callable[[], float]) -> float:
    """A run of over 10 s varies little, and is not repeated."""
    first = measure()
    return first if first > 10 else min(first, measure(), measure())


def main(tool: str, data: str, suite: str, mode: str, adapters: str = "benchmarks.checks.adapters") -> None:
    run = import_module(f"{adapters}.{tool}").run
    path, checks = Path(data), json.loads(Path(suite).read_text())["checks"]

    def measure() -> float:
        began = time.perf_counter()
        run(path, checks)
        return time.perf_counter() - began

    verdicts = run(path, checks)
    print(json.dumps({"verdicts": verdicts, "seconds": best_of_three(measure) if mode == "warm" else None}))


if __name__ == "__main__":
    main(*sys.argv[1:])
