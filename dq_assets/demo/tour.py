"""What the demo found, read from its ledger, and what to try next."""

import shlex
import shutil
import sys
from collections import Counter, defaultdict
from pathlib import Path

from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.status.view import status


def tour(project: Project, folder: Path) -> str:
    latest = defaultdict(list)
    for partition in status(project):
        latest[partition.state].append(partition.latest)
    lines = ["", "What it found in the real data (nothing was injected):"]
    for attempt in project.attempts.with_results(latest["red"]):
        first = next((result.message for result in attempt.results if result.blocks), attempt.message)
        lines.append(f"  Withheld {PartitionRef(attempt.table, attempt.partition_key)}. {first}")
    lines.append(f"  {len(latest['blocked'])} partitions that depend on those were not built. All other days went on.")
    findings = Counter((attempt.table, name) for attempt in latest["yellow"] for name in attempt.findings)
    for (table, name), days in findings.items():
        lines.append(f"  Published with a warning: {table}, {name} ({days} partitions).")
    if incidents := project.drift.incidents():
        start = incidents[0].first
        lines.append(f"  {len(incidents)} drift incidents, from storms and holidays. The first is of {start}:")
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
