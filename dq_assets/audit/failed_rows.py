"""Saves every bad row of an audit, with the names of the checks that it failed."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.audit.quarantine import split_rows
from dq_assets.audit.run import Checked
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.results import FAILED_CHECKS
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation


def save_failed_rows(engine: Engine, findings: Sequence[Checked], path: Path, data: Any) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise DqError("The failed rows are saved as .csv or .parquet. End the name with one of them.", path)
    if isinstance(data, str | os.PathLike) and path.resolve() == Path(data).resolve():
        raise DqError("This is the file being checked. Name another for the failed rows.", path)
    by_relation: dict[Relation, list[Checked]] = defaultdict(list)
    for finding in findings:
        if finding.fault:
            by_relation[finding.fault.relation].append(finding)
    parts = [trees.select([trees.named(trees.cast(exp.null(), "TEXT[]"), FAILED_CHECKS)], None, exp.false())]
    for rows, of_rows in by_relation.items():
        if split := split_rows(rows, of_rows):
            marks = [finding.fault.sensitive for finding in of_rows if finding.fault]
            shown = [name for name in rows.schema if not any(name in hidden for hidden in marks)]
            parts.append(split.bad.select(*map(trees.column, [*shown, FAILED_CHECKS])))
    query = trees.stacked(parts)
    schema = engine.describe(query)
    as_csv = path.suffix.lower() == ".csv"
    columns = [_for_spreadsheet(name, type_) if as_csv else trees.column(name) for name, type_ in schema.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    engine.export(trees.select(columns, exp.Subquery(this=query)), path, "csv" if as_csv else "parquet")


def _for_spreadsheet(name: str, type_: str) -> exp.Expr:
    """Puts an apostrophe before a cell that starts like a formula, or a spreadsheet would run it."""
    value: exp.Expr = trees.column(name)
    if name == FAILED_CHECKS:
        value = trees.template("ARRAY_TO_STRING(:x, ', ')", x=value)
    if name == FAILED_CHECKS or types.kind(type_) == "text":
        formula = r"IF(REGEXP_MATCHES(:x, '^[=+@\t\r-]') AND TRY_CAST(:x AS DOUBLE) IS NULL, '''' || :x, :x)"
        value = trees.template(formula, x=value)
    return trees.named(value, f"'{name}" if name[:1] in "=+-@" else name)
