"""What the benchmarks share: a work folder, and whole processes timed with their peak memory."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
WORK = Path(os.environ.get("DQ_BENCH_DIR", ROOT / "benchmarks" / ".work"))
DQ = [sys.executable, "-m", "dq_assets.cli"]


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float
    code: int
    out: str


def timed(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Timed:
    began = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, cwd=ROOT, env={**os.environ, **(environment or {})}
    )
    assert process.stdout
    out = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    return Timed(time.perf_counter() - began, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), out)


def print_machine() -> None:
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))
