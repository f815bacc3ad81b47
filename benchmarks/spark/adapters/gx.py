from pathlib import Path

from benchmarks.checks.adapters.gx import validate
from benchmarks.spark.adapters import read


def run(path: Path, checks: list[dict]) -> dict[str, bool | str]:
    # By default it caches the frame, and takes over the running session.
    return validate(read(path, checks), checks, lambda sources: sources.add_spark("bench"))
