"""Times an idle tick of the sensor over 500 tables with 90 days each."""

import time

import dagster as dg

from benchmarks.harness import print_header, print_machine, print_row
from benchmarks.large_project import large_project
from dq_assets import build_definitions
from dq_assets.orchestration.instance import open_instance
from dq_assets.project.project import Project

if __name__ == "__main__":
    root = large_project(500, 90)
    definitions, cursor = build_definitions(root), None
    sensor = definitions.resolve_sensor_def("dq_sources")
    print_machine()
    print_header("Tick", "Seconds")
    with open_instance(Project(root)) as instance:
        for name in ("the first, which looks at every day", "idle", "idle", "idle"):
            began = time.perf_counter()
            tick = sensor.evaluate_tick(
                dg.build_sensor_context(instance=instance, cursor=cursor, definitions=definitions)
            )
            print_row(name, f"{time.perf_counter() - began:.2f}")
            assert not tick.run_requests
            cursor = tick.cursor
