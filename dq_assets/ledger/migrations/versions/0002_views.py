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
