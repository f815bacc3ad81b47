from pathlib import Path

import dq_assets


def run(path: Path, checks: list[dict]) -> dict[str, bool | str]:
    return verdicts(dq_assets.check(path, checks).to_dict())


def verdicts(report: dict) -> dict[str, bool | str]:
    # Any other status stays as it is, so that an error never agrees with a peer's failure.
    return {c["name"]: {"pass": True, "fail": False}.get(c["status"], c["status"]) for c in report["checks"]}
