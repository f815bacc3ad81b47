"""Records as table rows, and back."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from dq_assets.ledger.records import Attempt, Blocker, Fingerprint, Run
from dq_assets.partitions import PartitionRef, format_key, parse_key
from dq_assets.redaction import redact
from dq_assets.results import Result, plain

_ATTEMPT = {
    "id": "id",
    "table": "table_name",
    "lease": "lease",
    "outcome": "outcome",
    "light": "light",
    "message": "message",
    "version": "table_version",
    "rows": "row_count",
    "bytes": "byte_count",
    "files": "file_count",
    "quarantined": "quarantined_count",
    "seconds": "seconds",
    "signature": "source_signature",
    "digest": "source_digest",
    "source_files": "source_files",
    "remainder": "source_remainder",
    "lake_signature": "lake_signature",
    "partition_zone": "partition_zone",
    "partition_column": "partition_column",
    "partial": "partial",
    "rejected_by": "rejected_by",
    "staging": "staging",
    "waived": "waived",
    "restores": "restores_id",
}
_RUN = {
    "id": "run_id",
    "job": "job_name",
    "step": "step_name",
    "user": "run_by",
    "job_id": "job_id",
    "batch": "batch_id",
}
_RESULT = {
    "name": "check_name",
    "type": "check_type",
    "severity": "severity",
    "status": "status",
    "failed": "failed",
    "message": "message",
    "limit": "limit_text",
    "failed_rows": "failed_rows",
    "query": "query_text",
    "waived": "waiver_reason",
}


def storable(text: str) -> str:
    """PostgreSQL holds no NUL in text."""
    return text.replace("\0", "\ufffd")


def stored_time(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC).replace(tzinfo=None)


def read_time(moment: Any) -> Any:
    return moment and moment.replace(tzinfo=UTC)


def attempt_row(attempt: Attempt) -> dict[str, Any]:
    return {
        **{column: getattr(attempt, field) for field, column in _ATTEMPT.items()},
        **{column: getattr(attempt.run, field) for field, column in _RUN.items()},
        "partition_key": format_key(attempt.partition_key),
        "inputs": _format_versions(attempt.inputs),
        "accepted_inputs": None if attempt.accepted is None else _format_versions(attempt.accepted),
        "rows_fingerprint": attempt.fingerprint.rows,
        "checks_fingerprint": attempt.fingerprint.checks,
        "started_at": stored_time(attempt.started),
        "ended_at": stored_time(attempt.ended),
        "message": storable(attempt.message),
        "domain": attempt.table.partition(".")[0],
        "findings": list(attempt.findings),
        "failed_checks": ", ".join(attempt.findings),
        "column_types": list(attempt.schema.items()),  # Some databases do not keep the order of a JSON object.
        "source_styles": attempt.styles,
        "left_out": [storable(redact(note)) for note in attempt.left_out],
        "blockers": [[each.table, format_key(each.partition_key), each.reason, each.red] for each in attempt.blockers],
    }


def attempt_columns(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {_ATTEMPT.get(name, name): value for name, value in fields.items()}


def attempt_of(row: Mapping[Any, Any]) -> Attempt:
    return Attempt(
        **{field: row[column] for field, column in _ATTEMPT.items()},
        run=Run(**{field: row[column] for field, column in _RUN.items()}),
        inputs=parse_versions(row["inputs"]),
        accepted=None if row["accepted_inputs"] is None else parse_versions(row["accepted_inputs"]),
        partition_key=parse_key(row["partition_key"]),
        fingerprint=Fingerprint(row["rows_fingerprint"], row["checks_fingerprint"]),
        started=read_time(row["started_at"]),
        ended=read_time(row["ended_at"]),
        findings=tuple(row["findings"]),
        schema=dict(row["column_types"]),
        styles=None if row["source_styles"] is None else tuple(map(tuple, row["source_styles"])),
        left_out=tuple(row["left_out"] or ()),
        blockers=tuple(Blocker(table, parse_key(key), reason, red) for table, key, reason, red in row["blockers"]),
    )


def result_row(attempt: Attempt, position: int, result: Result) -> dict[str, Any]:
    return {
        **{column: getattr(result, field) for field, column in _RESULT.items()},
        "message": storable(result.message),
        "attempt_id": attempt.id,
        "position": position,
        "value_json": json.dumps(plain(result.value)),
        "column_names": list(result.columns),
        "samples": [list(each.items()) for each in plain(result.samples)],
    }


def result_of(row: Mapping[Any, Any]) -> Result:
    return Result(
        **{field: row[column] for field, column in _RESULT.items()},
        value=json.loads(row["value_json"]),
        columns=tuple(row["column_names"]),
        samples=tuple(map(dict, row["samples"])),
    )


def parse_versions(stored: Mapping[str, str]) -> dict[PartitionRef, str]:
    return {PartitionRef.parse(text): attempt_id for text, attempt_id in stored.items()}


def _format_versions(versions: Mapping[PartitionRef, str]) -> dict[str, str]:
    return {str(partition): attempt_id for partition, attempt_id in versions.items()}
