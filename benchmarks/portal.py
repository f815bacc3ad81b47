"""Times each page of the portal, over HTTP, with 1,000 tables and a year of history. The drift pages are the demo's."""

import time
from statistics import median

import httpx

from benchmarks.harness import DQ, WORK, print_header, print_machine, print_row, timed
from benchmarks.large_project import large_project
from dq_assets.portal.server import serving


def time_pages(client: httpx.Client, paths: list[str]) -> None:
    for path in paths:
        times = [client.get(path).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(7)]
        print_row(path, f"{times[0]:.0f}", f"{median(times):.0f}")


if __name__ == "__main__":
    root = large_project(1000, 365)
    timed([*DQ, "demo", WORK / "portal_demo", "--no-serve"])
    print_machine()
    began = time.perf_counter()
    with serving(root, "127.0.0.1", 0) as url, httpx.Client(base_url=url, timeout=60) as client:
        while "still being read" in client.get("/drift").text:
            time.sleep(2)
        print(f"All tables were read {time.perf_counter() - began:.0f} s after the start.\n")
        print_header("Page", "First, ms", "Median of 7, ms")
        day = client.get("/api/tables/mart7.t7/lights").json()[-1]["partition"]
        own = [f"/tables/mart7.t7{each}" for each in ("", "/volumes", f"/days/{day}")]
        time_pages(client, ["/", "/volumes", "/drift", "/kpis", "/kpis/raw3", "/tables/raw7.t7", *own])
    with serving(WORK / "portal_demo", "127.0.0.1", 0) as url, httpx.Client(base_url=url, timeout=60) as client:
        time.sleep(2)
        time_pages(client, ["/tables/raw.flights", "/tables/raw.flights/drift", "/incidents/5"])
