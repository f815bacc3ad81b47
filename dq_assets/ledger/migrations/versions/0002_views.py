"""The views that the manual documents."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("""
        CREATE VIEW loads AS
        SELECT id AS load_id, job_id, run_id, job_name, step_name, domain, table_name, partition_key,
            CASE WHEN outcome = 'published' THEN 'OK' ELSE 'FAILURE' END AS status,
            outcome, light, failed_checks, waived, run_by, table_version, started_at, ended_at
        FROM attempts
        WHERE outcome IN ('published', 'withheld', 'error', 'interrupted')
    """)
    op.execute("""
        CREATE VIEW volumes AS
        SELECT a.domain, a.table_name, a.partition_key, a.row_count, a.byte_count, a.file_count,
            a.quarantined_count, a.seconds, a.table_version, a.ended_at
        FROM partitions p JOIN attempts a ON a.id = p.published_id
        UNION ALL
        SELECT domain, table_name, partition_key, row_count, byte_count, file_count, 0, seconds, NULL, ended_at
        FROM writes
    """)
    op.execute("""
        CREATE VIEW lights AS
        SELECT a.domain, a.table_name, a.partition_key, COALESCE(a.light, a.outcome) AS light, a.failed_checks,
            a.waived, p.published_id IS NOT NULL AS has_version, a.ended_at
        FROM partitions p JOIN attempts a ON a.id = p.latest_id
    """)
    op.execute("""
        CREATE VIEW drift_incidents AS
        SELECT id, table_name, first_day, last_day, status, sentence, feedback, found_at, closed_at FROM incidents
    """)
