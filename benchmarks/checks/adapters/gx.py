from collections.abc import Callable
from pathlib import Path

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from benchmarks.checks.adapters import columns_of, needed_columns


def run(path: Path, checks: list[dict]) -> dict[str, bool | str]:
    columns = needed_columns(checks)
    if path.suffix == ".csv":
        frame = pd.read_csv(path, usecols=columns, engine="pyarrow")
    elif path.suffix == ".jsonl":
        frame = pd.read_json(path, lines=True, engine="pyarrow")[columns]
    elif path.suffix == ".xlsx":
        frame = pd.read_excel(path, usecols=columns, engine="calamine")
    else:
        frame = pd.read_parquet(path, columns=columns)
    return validate(frame, checks, lambda sources: sources.add_pandas("bench"))


def validate(frame: object, checks: list[dict], add_source: Callable) -> dict[str, bool | str]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = add_source(context.data_sources).add_dataframe_asset("data")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    suite = gx.ExpectationSuite("bench", [translate(check) for check in checks])
    # The other formats also gather failed values.
    results = batch.validate(suite, result_format="BOOLEAN_ONLY").results
    # An expectation that raised is reported as failed, with its exception under the metric's id.
    return {
        result.expectation_config.meta["name"]: (
            "error" if result.exception_info.get("raised_exception", True) else bool(result.success)
        )
        for result in results
    }


def translate(check: dict) -> gxe.Expectation:
    columns, meta = columns_of(check), {"name": check["name"]}
    match check["type"]:
        case "size":
            return gxe.ExpectTableRowCountToBeBetween(min_value=check["threshold"], meta=meta)
        case "complete":
            return gxe.ExpectColumnValuesToNotBeNull(column=columns[0], meta=meta)
        case "between":
            return gxe.ExpectColumnValuesToBeBetween(
                column=columns[0], min_value=check["min"], max_value=check["max"], meta=meta
            )
        case "containment":
            return gxe.ExpectColumnValuesToBeInSet(column=columns[0], value_set=check["values"], meta=meta)
        case "pattern":
            return gxe.ExpectColumnValuesToMatchRegex(column=columns[0], regex=check["regex"], meta=meta)
        case "rule":
            return gxe.ExpectColumnPairValuesAToBeGreaterThanB(
                column_A=columns[1],
                column_B=columns[0],
                or_equal=True,
                ignore_row_if="either_value_is_missing",
                meta=meta,
            )
        case "unique" if len(columns) == 1:
            return gxe.ExpectColumnValuesToBeUnique(column=columns[0], meta=meta)
        case "unique":
            return gxe.ExpectCompoundColumnsToBeUnique(column_list=columns, meta=meta)
    raise ValueError(check["type"])
