"""A 90-day backfill of the real flights: `dq run` against plain Dagster assets run a day at a time."""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.harness import DQ, WORK, print_header, print_machine, print_row, timed
from dq_assets.demo.writing import write_demo

FIRST, LAST = "2013-10-01", "2013-12-29"
DAILY = f"partition: {{column: flight_date, start: {FIRST}, end: {LAST}}}\n"
FILES = {
    "dq.yaml": "",
    "tables/raw/flights.yaml": DAILY
    + """\
load: {path: "../demo/landing/flights/{date}.csv", null_values: [NA]}
checks:
  - {type: size, threshold: 650}
  - {type: complete, columns: [carrier, origin, dest]}
  - {type: unique, columns: [carrier, flight, origin, sched_dep_time]}
  - {type: containment, column: origin, values: [EWR, JFK, LGA]}
  - {type: non_negative, column: distance}
  - {type: max, column: dep_delay, max: 600, severity: warn}
""",
    "tables/mart/delays.yaml": DAILY
    + """\
sql: delays.sql
checks:
  - {type: unique, columns: [origin, carrier]}
  - {type: rule, condition: cancelled <= flights}
""",
    "tables/mart/delays.sql": """\
select flight_date, origin, carrier, count(*) as flights, count(*) - count(dep_time) as cancelled,
    avg(dep_delay) as delay
from raw.flights group by all
""",
}


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def main() -> None:
    write_demo(WORK / "demo")
    ours = timed([*DQ, "run", "--from", FIRST, "--to", LAST, "--json", "--project", fresh(WORK / "backfill")])
    plain = timed([sys.executable, "-m", "benchmarks.plain_dagster", fresh(WORK / "plain"), FIRST, LAST])
    published = sorted(f"{each['table']} {each['partition']}" for each in json.loads(ours.out) if each["published"])
    if [each for each in published if each.startswith("mart")] != json.loads(plain.out):
        sys.exit("The two built different days.")
    print_machine()
    print_header("90 days, 2 tables, 10 checks", "Seconds", "Peak MB")
    print_row("plain Dagster assets, in process, a day at a time", f"{plain.seconds:.1f}", f"{plain.megabytes:.0f}")
    print_row("`dq run`", f"{ours.seconds:.1f}", f"{ours.megabytes:.0f}")
    print(f"\n{plain.seconds / ours.seconds:.1f}x")


if __name__ == "__main__":
    main()
