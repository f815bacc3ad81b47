"""After a red rerun under edited checks: do the rows that are published fail them too?"""

from dq_assets.audit.run import Audit, run_audits
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.engines.engine import Engine
from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.records import Attempt
from dq_assets.project.table import Table
from dq_assets.runs.audits import schema_audit
from dq_assets.runs.inputs import Inputs
from dq_assets.runs.waivers import Waivers
from dq_assets.sources.conversion.convert import ReadNotes
from dq_assets.stores.records import KeptRows, Staged

_OF_NEW_ROWS = {"not_emptied", "quarantined_share", "in_partition"}  # They say nothing of the published ones.


def rejects(
    engine: Engine,
    table: Table,
    inputs: Inputs,
    waivers: Waivers,
    red: Attempt,
    version: Attempt,
    kept: KeptRows | None,
) -> bool:
    """`kept` are the rows of the published `version`. Where they are not at hand, they are taken to fail."""
    failed = {result.name for result in red.results if result.status == "fail" and result.severity != "warn"}
    failed -= _OF_NEW_ROWS | {result.name for result in red.results if result.waived}
    if red.fingerprint.checks == version.fingerprint.checks:  # Only `columns:` can ask for something new.
        failed &= {"schema"} if red.fingerprint.rows != version.fingerprint.rows and table.file.columns else set()
    elif kept:  # The new rows may pass a new check that the published ones do not.
        failed |= {check.name for check in table.checks if check.severity == "block"}
    if not failed or not kept:
        return bool(failed)
    input_checks = {check.name for check in table.input_checks}
    if failed & input_checks and red.inputs == version.inputs:
        return True
    key, rows = red.partition_key, kept.rows
    checks = [check for check in table.checks if check.name in failed and not isinstance(check, SchemaCheck)]
    audits = [Audit(inputs.check_data(table.name, rows, key), checks, table.file.allow_empty)]
    if failed - input_checks - {check.name for check in checks}:
        audits.append(schema_audit(table, inputs, key, Staged(rows, 0, 0, ReadNotes()), rows.schema, [], None))
    results = waivers.applied(red, [checked.result for audit in run_audits(engine, audits) for checked in audit], kept)
    return any(result.failed and result.severity != "warn" and not result.waived for result in results)


def with_same_rows(ledger: Attempts, version: Attempt) -> list[str]:
    """The ids of the version and of the partition's earlier ones that were made from the same data in the same way."""
    history = {attempt.id: attempt for attempt in ledger.history(version.table, version.partition_key)}

    def made_from(attempt: Attempt) -> object:
        first = history.get(attempt.restores or "", attempt)
        return first.digest or first.signature or first.inputs or first.id, first.fingerprint.rows, first.rows

    published = (attempt for attempt in history.values() if attempt.outcome == "published" and not attempt.rejected_by)
    return [version.id, *(attempt.id for attempt in published if made_from(attempt) == made_from(version))]
