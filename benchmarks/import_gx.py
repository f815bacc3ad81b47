"""Runs two suites in Great Expectations and, imported, in dq-assets, and compares the verdicts.

One is on the flights. The other is on small tables of NULLs and edge values.
"""

import json
import sys
from pathlib import Path


def run_gx(data: str, suite_file: str) -> None:
    import great_expectations as gx
    import great_expectations.expectations as e
    import pandas as pd

    present = {"ignore_row_if": "either_value_is_missing"}
    expectations = [
        *(e.ExpectTableRowCountToBeBetween(min_value=each) for each in (300_000, 400_000)),
        *(e.ExpectColumnValuesToNotBeNull(column="dep_time", mostly=each) for each in (0.97, 0.98)),
        *(
            e.ExpectColumnValuesToBeBetween(column="dep_delay", min_value=-30, max_value=60, mostly=each)
            for each in (0.918, 0.92)
        ),
        *(e.ExpectColumnValuesToBeBetween(column="distance", min_value=17, strict_min=each) for each in (False, True)),
        *(
            e.ExpectColumnValuesToBeInSet(column="origin", value_set=each)
            for each in (["EWR", "JFK"], ["EWR", "JFK", "LGA"])
        ),
        *(e.ExpectColumnValuesToMatchRegex(column="tailnum", regex=each) for each in ("^N", "[0-9]")),
        *(e.ExpectColumnValueLengthsToEqual(column=each, value=3) for each in ("dest", "carrier")),
        *(e.ExpectColumnMeanToBeBetween(column="air_time", min_value=each, max_value=160) for each in (150, 151)),
        *(e.ExpectColumnUniqueValueCountToBeBetween(column="carrier", max_value=each) for each in (15, 16)),
        e.ExpectColumnValuesToBeUnique(column="flight"),
        e.ExpectCompoundColumnsToBeUnique(column_list=["time_hour", "carrier", "flight"]),
        e.ExpectColumnValuesToNotBeInSet(column="carrier", value_set=["OO"]),
        e.ExpectColumnMedianToBeBetween(column="distance", min_value=872, max_value=872),
        e.ExpectColumnStdevToBeBetween(column="arr_delay", max_value=44),
        e.ExpectColumnMaxToBeBetween(column="month", max_value=12),
        *(
            e.ExpectColumnPairValuesAToBeGreaterThanB(column_A="distance", column_B="hour", **each)
            for each in ({}, present)
        ),
        *(
            e.ExpectColumnPairValuesAToBeGreaterThanB(column_A="distance", column_B="air_time", **each)
            for each in ({}, present)
        ),
    ]
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("flights").add_dataframe_asset("data")
    batch = source.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": pd.read_parquet(data)})
    saved = [each.configuration.to_json_dict() for each in expectations]
    Path(suite_file).write_text(json.dumps({"name": "flights", "expectations": saved}))
    print(json.dumps([bool(batch.validate(each).success) for each in expectations]))


def run_gx_cases(suite_file: str, *tables: str) -> None:
    import great_expectations as gx
    import pandas as pd
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    pd.set_option("future.infer_string", False)  # Arrow's strings would not be matched by Python's `re`.
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("cases").add_dataframe_asset("data")
    whole = source.add_batch_definition_whole_dataframe("all")
    verdicts = []
    for given in json.loads(Path(suite_file).read_text())["expectations"]:
        expectation = ExpectationConfiguration(**given).to_domain_obj()
        results = [whole.get_batch({"dataframe": pd.read_parquet(table)}).validate(expectation) for table in tables]
        verdicts.append("".join("p" if result.success else "f" for result in results))
    print(json.dumps(verdicts))


def compare_cases(root: Path) -> bool:
    from benchmarks.checks.environments import NO_TELEMETRY, python_of
    from benchmarks.harness import timed
    from dq_assets_tests.onboarding import peer_cases

    peer_cases.write_gx_suite(root)
    tables = [peer_cases.data_file(root, table) for table in peer_cases.TABLES]
    command = [python_of("gx"), "-m", __spec__.name, "cases", root / "suite.json", *tables]
    theirs, (ours, _) = json.loads(timed(command, NO_TELEMETRY).out), peer_cases.imported_gx_verdicts(root)
    print(*(differing := peer_cases.differences(peer_cases.GX_CASES, ours, theirs)), sep="\n")
    print(f"Expectations on {len(tables)} small tables: {len(theirs)}. With other verdicts: {len(differing)}.")
    return not differing


def main() -> None:
    import shutil

    import dq_assets
    from benchmarks.checks.environments import NO_TELEMETRY, python_of
    from benchmarks.checks.workloads import prepare
    from benchmarks.harness import DQ, WORK, timed

    root, data = WORK / "import_gx", prepare("flights", 1).data
    shutil.rmtree(root, ignore_errors=True)
    timed([*DQ, "init", root])
    theirs = json.loads(
        timed([python_of("gx"), "-m", __spec__.name, "flights", data, root / "suite.json"], NO_TELEMETRY).out
    )
    print(timed([*DQ, "import", root / "suite.json", "--data", data, "--project", root]).out)
    ours = [each.status == "pass" for each in dq_assets.check(data, root / "tables/raw/flights.yaml").checks]
    print(f"Expectations: {len(theirs)}. Failing: {theirs.count(False)}. The same verdicts: {ours == theirs}.")
    sys.exit(not compare_cases(root / "cases") or ours != theirs)


if __name__ == "__main__":
    {"flights": run_gx, "cases": run_gx_cases}[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else main()
