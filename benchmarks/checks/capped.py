"""Checks 100 million orders, and fails if the process ever held more than 2 GB."""

import json
import sys

from benchmarks.checks.workloads import prepare
from benchmarks.harness import DQ, print_machine, timed

CAP_MEGABYTES = 2048

if __name__ == "__main__":
    workload = prepare("orders", scale=10)
    print_machine()
    done = timed([*DQ, "check", workload.data, "--checks", workload.suite, "--json"])
    light = json.loads(done.out)["light"]
    print(f"{workload.rows:,} rows: {light} in {done.seconds:.1f} s, with a peak of {done.megabytes:,.0f} MB")
    sys.exit(light != "green" or done.megabytes > CAP_MEGABYTES)
