"""After a red rerun under edited checks: do the rows that are published fail them too?"""

from dq_assets.audit.run import Audit, run_audits
from dq_assets.checks.types.schema import SchemaCheck
from dq_assets.engines.engine import Engine
from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs import audits
from dq_assets.runs.inputs import Inputs
from dq_assets.runs.staging import Staged
from dq_assets.runs.stored_rows import StoredRows
from dq_assets.runs.waivers import Waivers
from dq_assets.sources.conversion.convert import ReadNotes
from dq_assets.sql.relation import Relation


def rejects(
    engine: Engine,
    table: Table,
    inputs: Inputs,
    waivers: Waivers,
    red: Attempt,
    version: Attempt,
    rows: Relation | None,
) -> bool:
    """`rows` are those of the published `version`. Where they are not at hand, they are taken to fail."""
    failed = {each.name for each in red.results if each.status == "fail" and each.severity != "warn"}
    failed -= {"not_emptied", "quarantined_share", "in_partition", *(each.name for each in red.results if each.waived)}
    if red.fingerprint.checks == version.fingerprint.checks:  # Only `columns:` can have made a new demand.
        failed &= {"schema"} if red.fingerprint.rows != version.fingerprint.rows and table.file.columns else set()
    elif rows is not None:  # The new rows may pass a new check that the published ones do not.
        failed |= {check.name for check in table.checks if check.severity == "block"}
    if not failed or rows is None:
        return bool(failed)
    if failed & {check.name for check in table.input_checks} and red.inputs == version.inputs:
        return True
    failed -= {check.name for check in table.input_checks}
    checks = [check for check in table.checks if check.name in failed and not isinstance(check, SchemaCheck)]
    wanted = [Audit(inputs.subject(table.name, rows, red.partition_key), checks, table.file.allow_empty)]
    if failed - {check.name for check in checks}:
        wanted.append(
            audits.schema(table, inputs, red.partition_key, Staged(rows, 0, 0, {}, ReadNotes()), rows.schema, [], None)
        )
    found = [each.result for audit in run_audits(engine, wanted) for each in audit]
    results = waivers.applied(red, found, StoredRows(rows, version, {}))
    return any(result.failed and result.severity != "warn" and not result.waived for result in results)


def with_same_rows(project: Project, version: Attempt) -> list[str]:
    """The ids of the version and of the partition's earlier ones that were made from the same data in the same way."""
    history = {each.id: each for each in project.attempts.history(version.table, version.partition_key)}

    def made_from(attempt: Attempt) -> object:
        first = history.get(attempt.restores or "", attempt)
        return first.digest or first.signature or first.inputs or first.id, first.fingerprint.rows, first.rows

    published = (each for each in history.values() if each.outcome == "published" and not each.rejected_by)
    return [version.id, *(each.id for each in published if made_from(each) == made_from(version))]
