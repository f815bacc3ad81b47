from pathlib import Path

import dq_assets
from benchmarks.checks.adapters.ours import verdicts


def run(path: Path, checks: list[dict]) -> dict[str, bool | str]:
    return verdicts(dq_assets.check(path, checks, engine="spark").to_dict())
