"""False alarms and found faults with default settings, beside plain Prophet at 99% and a 3-sigma z-score."""

import argparse
import tarfile
import time
from collections import Counter
from datetime import date
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.drift import faults
from benchmarks.drift.data import FLIGHTS, PUBLIC, flights, ordinary_days
from benchmarks.harness import WORK, print_header, print_machine, print_row
from dq_assets import detect_drift
from dq_assets.drift.detect import diagnosis, incidents
from dq_assets.drift.detect.detectors import prophet_vectorised


def plain_alerts(rows: pl.DataFrame, **options: object) -> dict[str, set[date]]:
    """The days on which the plain methods alert, given the same series as ours evaluates."""
    days: dict[str, set[date]] = {"Prophet, 99% interval": set(), "z-score, 3 sigma": set()}
    ours = incidents.evaluate

    def evaluate(catalogue, window, *rest):
        today = ours(catalogue, window, *rest)
        chosen = today.evaluated & ((~np.isnan(window.values[:, :-1])).sum(axis=1) >= diagnosis.MIN_DAYS)
        history, today = window.values[chosen, :-1], window.values[chosen, -1]
        if chosen.any():
            _, lower, upper = prophet_vectorised(history, window.days, options.get("holidays"))
            far = np.abs(today - np.nanmean(history, axis=1)) > 3 * np.nanstd(history, axis=1, ddof=1) + 1e-9
            for found, breach in zip(
                days.values(), ((today < lower - 1e-6) | (today > upper + 1e-6), far), strict=True
            ):
                found.update([today.day] if breach.any() else [])
        return today

    with patch.object(incidents, "evaluate", evaluate):
        detect_drift(rows, **options)
    return days


def quiet(name: str, rows: pl.DataFrame, days: set[date], **options: object) -> None:
    began = time.perf_counter()
    report = detect_drift(rows, **options)
    print(f"### {name}: {report.series:,} series, replayed in {time.perf_counter() - began:.0f} s\n")
    print_header("Method", f"Days with an alert, of {len(days)}")
    print_row("dq-assets", len(days & {each["date"] for each in report.alerts}))
    print_row("dq-assets, with the later days of incidents", len(days & {each["date"] for each in report.breaches}))
    for method, alerted in plain_alerts(rows, **options).items():
        print_row(method, len(days & alerted))
    print()


def sharp(rows: pl.DataFrame, seeds: range) -> None:
    injected, found, placed = Counter(), Counter(), Counter()
    for seed in seeds:
        spoilt, made = faults.inject(rows, ordinary_days(rows), seed)
        report = detect_drift(spoilt, **FLIGHTS)
        for fault in made:
            injected[fault.kind] += 1
            if alert := faults.found(fault, report.alerts):
                found[fault.kind] += 1
                placed[fault.kind] += report.incidents[alert["incident"] - 1]["segment"] == dict([fault.segment])
    print(f"### Faults in the flights, seeds {seeds.start} to {seeds.stop - 1}\n")
    print_header("Fault", "Injected", "Found on its first day", "Right segment")
    for kind in faults.KINDS:
        print_row(kind, injected[kind], found[kind], placed[kind])
    total, hits, right = injected.total(), found.total(), placed.total()
    print_row("All", total, f"{hits} ({hits / total:.1%})", f"{right} ({right / hits:.1%})")
    print()


def italy() -> None:
    with tarfile.open(PUBLIC / "italy-regions" / "daily-csv.tar.gz") as archive:
        archive.extractall(WORK / "italy", filter="data")
    print("### Italy's regions, as first published\n")
    for each in detect_drift(WORK / "italy" / "first_published", "data", ["denominazione_regione"]).incidents:
        print(f"- {each['first_date']} to {each['last_date']}: {each['sentence']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 106), metavar=("FROM", "BELOW"))
    seeds, rows = range(*parser.parse_args().seeds), flights()
    print_machine()
    quiet("Flights, ordinary days", rows, set(ordinary_days(rows)), **FLIGHTS)
    sharp(rows, seeds)
    if not PUBLIC.exists():
        return print("Set DQ_PUBLIC_DATA to run on Online Retail and on Italy's files too.")
    retail = pl.read_parquet(PUBLIC / "online-retail" / "invoice-lines.parquet")
    trading = set(retail["InvoiceDate"].dt.date())
    quiet("Online Retail, trading days", retail, trading, date_column="InvoiceDate", dimensions=["Country"])
    return italy()


if __name__ == "__main__":
    main()
