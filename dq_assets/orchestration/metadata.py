"""What the Dagster UI shows of an attempt and of a check's result."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project
from dq_assets.results import Result, plain


def of_attempt(project: Project, attempt: Attempt) -> dict[str, Any]:
    table = project.tables[attempt.table]
    columns = [dg.TableColumn(name, table.sensitive.type_shown(name, type_)) for name, type_ in attempt.schema.items()]
    version, uri = table.store.describe_version(attempt)
    entries = {
        "dagster/partition_row_count" if attempt.partition_key else "dagster/row_count": attempt.rows or 0,
        "rows": attempt.rows or 0,
        "bytes": attempt.bytes or 0,
        "quarantined": attempt.quarantined if table.quarantines else None,
        "files": attempt.files or 0,
        "duration_seconds": round(attempt.seconds, 3),
        "light": attempt.light or attempt.outcome,
        "findings": ", ".join(attempt.findings) or None,
        "left_out": "; ".join(attempt.left_out) or None,
        "waived": attempt.waived or None,
        "rolled_back_to": attempt.restores,
        "version": version,
        "attempt": attempt.id,
        "dagster/column_schema": dg.TableSchema(columns) if columns else None,
        "dagster/size_bytes": attempt.bytes,
        "dagster/table_name": attempt.table,
        "dagster/uri": uri,
    }
    return {label: entry for label, entry in entries.items() if entry is not None}


def of_result(result: Result) -> dict[str, Any]:
    value = plain(result.value)
    entries = {
        "status": "waived" if result.waived else result.status,
        "waived": result.waived,
        "value": str(value) if isinstance(value, int) and abs(value) >= 2**53 else value,  # The UI would round it.
        "limit": result.limit,
        "failed_rows": result.failed_rows,
        "samples": markdown_table(plain(result.samples)) if result.samples else None,
        "query": dg.MetadataValue.text(result.query) if result.query else None,
    }
    return {label: entry for label, entry in entries.items() if entry is not None}


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> dg.MetadataValue[str]:
    lines = [[as_text(name) for name in rows[0]], ["---"] * len(rows[0])]
    lines += [["NULL" if value is None else as_text(value) for value in row.values()] for row in rows]
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))


def as_text(value: object) -> str:
    """Escapes users' data for Dagster's Markdown, where it must never become a link, an image or HTML."""
    return re.sub(r"([\\`*_\[\]<>|!&~#@]|:(?=//)|(?<=www)\.)", r"\\\1", " ".join(str(value).splitlines()))
