"""The backfill's tables and checks as one would write them in Dagster alone.

It is the quick way to write them: the checks run inside the asset's step, in one query, and the data goes to
plain Parquet files, with no staging, table format or ledger.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg
import duckdb

FOLDER, FIRST, LAST = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
DAYS = dg.DailyPartitionsDefinition(start_date=FIRST)
FLIGHT_CHECKS = {
    "size": "count(*) >= 650",
    "complete_carrier": "count(carrier) = count(*)",
    "complete_origin": "count(origin) = count(*)",
    "complete_dest": "count(dest) = count(*)",
    "unique": "count(distinct (carrier, flight, origin, sched_dep_time)) = count(*)",
    "containment": "bool_and(origin in ('EWR', 'JFK', 'LGA'))",
    "non_negative": "min(distance) >= 0",
    "max": "max(dep_delay) <= 600",
}
DELAY_CHECKS = {"unique": "count(distinct (origin, carrier)) = count(*)", "rule": "bool_and(cancelled <= flights)"}


def specs(asset: str, checks: dict[str, str]) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=asset, blocking=name != "max", partitions_def=DAYS) for name in checks]


def write_and_check(query: str, path: Path, checks: dict[str, str]) -> Iterator[Any]:
    with duckdb.connect() as connection:
        [(rows,)] = connection.execute(f"copy ({query}) to '{path}'").fetchall()
        [passed] = connection.execute(f"select {', '.join(checks.values())} from '{path}'").fetchall()
    yield dg.MaterializeResult(metadata={"rows": rows, "bytes": path.stat().st_size})
    for name, ok in zip(checks, passed, strict=True):
        severity = dg.AssetCheckSeverity.WARN if name == "max" else dg.AssetCheckSeverity.ERROR
        yield dg.AssetCheckResult(check_name=name, passed=ok, severity=severity)


@dg.asset(partitions_def=DAYS, check_specs=specs("flights", FLIGHT_CHECKS))
def flights(context: dg.AssetExecutionContext):
    day = context.partition_key
    file = f"{FOLDER}/../demo/landing/flights/{day}.csv"
    query = f"select *, date '{day}' as flight_date from read_csv('{file}', nullstr='NA')"
    yield from write_and_check(query, FOLDER / f"flights-{day}.parquet", FLIGHT_CHECKS)


@dg.asset(partitions_def=DAYS, deps=[flights], check_specs=specs("delays", DELAY_CHECKS))
def delays(context: dg.AssetExecutionContext):
    day = context.partition_key
    query = (FOLDER / "tables/mart/delays.sql").read_text().replace("raw.flights", f"'{FOLDER}/flights-{day}.parquet'")
    yield from write_and_check(query, FOLDER / f"delays-{day}.parquet", DELAY_CHECKS)


def main() -> None:
    (FOLDER / "dagster.yaml").write_text("telemetry: {enabled: false}")
    job = dg.Definitions([flights, delays], jobs=[dg.define_asset_job("both")]).resolve_job_def("both")
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with dg.DagsterInstance.from_config(str(FOLDER)) as instance:
        for day in DAYS.get_partition_keys_in_range(dg.PartitionKeyRange(FIRST, LAST)):
            job.execute_in_process(quiet, instance, partition_key=day, raise_on_error=False)
        print(json.dumps(sorted(f"mart.delays {day}" for day in instance.get_materialized_partitions(delays.key))))


if __name__ == "__main__":
    main()
