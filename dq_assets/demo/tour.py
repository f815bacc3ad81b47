"""What the demo found, read from its ledger, and what to try next."""

import shlex
import shutil
import sys
from collections import Counter
from pathlib import Path

from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.status.view import status


def tour(project: Project, folder: Path) -> str:
    statuses = status(project)
    lines = ["", "What it found in the real data (nothing was injected):"]
    for attempt in project.attempts.with_results([each.latest for each in statuses if each.state == "red"]):
        first = next((each.message for each in attempt.results if each.blocks), attempt.message)
        lines.append(f"  Withheld {PartitionRef(attempt.table, attempt.partition_key)}. {first}")
    blocked = [each.latest for each in statuses if each.state == "blocked"]
    lines.append(f"  {len(blocked)} partitions that depend on those were not built. All other days went on.")
    findings = Counter(
        (each.latest.table, name) for each in statuses if each.state == "yellow" for name in each.latest.findings
    )
    lines += [
        f"  Published with a warning: {table}, {name} ({days} partitions)." for (table, name), days in findings.items()
    ]
    if incidents := project.drift.incidents():
        lines.append(
            f"  {len(incidents)} drift incidents, from storms and holidays. The first is of {incidents[0].first}:"
        )
        lines.append(f"    {incidents[0].sentence}")
    lines += [
        "",
        "Thanksgiving's flights are few but valid: a fixed size limit cannot tell a holiday from a fault.",
        "",
        "Try next:",
        *([] if shutil.which("dq") else [f"  . {shlex.quote(str(Path(sys.executable).with_name('activate')))}"]),
        f"  export DQ_PROJECT={shlex.quote(str(folder.resolve()))}",
        "  dq why mart.daily_operations --partition 2013-11-03",
        "  dq status raw.weather",
        "  dq incidents",
        '  dq query "select origin, sum(flights) from mart.daily_operations group by 1"',
        '  dq waive raw.flights --partition 2013-11-28 --reason "Thanksgiving"',
    ]
    return "\n".join(lines)
