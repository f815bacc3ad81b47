"""The ledger's tables as they are today. Each change here needs a migration; a test compares the two."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

REVISION = "0004"

# MySQL would keep only whole seconds, and 64 kB of text.
TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(charset="utf8mb4"), "mysql", "mariadb")

metadata = sa.MetaData()

attempts = sa.Table(
    "attempts",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("table_name", sa.String(255), nullable=False),
    sa.Column("domain", sa.String(255), nullable=False),
    sa.Column("partition_key", sa.String(10), nullable=False),  # Empty for an unpartitioned table.
    sa.Column("run_id", sa.String(64), nullable=False),
    sa.Column("batch_id", sa.String(64), nullable=False),
    sa.Column("job_id", sa.String(64), nullable=False),
    sa.Column("job_name", sa.String(255), nullable=False),
    sa.Column("step_name", sa.String(255), nullable=False),
    sa.Column("run_by", sa.String(255), nullable=False),
    sa.Column("lease", sa.String(32), nullable=False),
    sa.Column("started_at", TIME, nullable=False),  # UTC, as are all times here.
    sa.Column("ended_at", TIME),
    sa.Column("outcome", sa.String(16), nullable=False),
    sa.Column("light", sa.String(8)),
    sa.Column("message", TEXT, nullable=False),
    sa.Column("findings", sa.JSON, nullable=False),
    sa.Column("table_version", sa.BigInteger),
    sa.Column("row_count", sa.BigInteger),
    sa.Column("byte_count", sa.BigInteger),
    sa.Column("file_count", sa.Integer),
    sa.Column("quarantined_count", sa.BigInteger, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("column_types", sa.JSON, nullable=False),
    sa.Column("inputs", sa.JSON, nullable=False),
    sa.Column("blockers", sa.JSON, nullable=False),
    sa.Column("source_signature", sa.String(64)),
    sa.Column("source_digest", sa.String(128)),
    sa.Column("source_files", sa.JSON),
    sa.Column("source_remainder", TEXT),
    sa.Column("source_styles", sa.JSON),
    sa.Column("left_out", sa.JSON),
    sa.Column("lake_signature", sa.String(64)),
    sa.Column("rows_fingerprint", sa.String(64), nullable=False),
    sa.Column("checks_fingerprint", sa.String(64), nullable=False, server_default=""),
    sa.Column("partition_zone", sa.String(64)),
    sa.Column("partition_column", TEXT),
    sa.Column("partial", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("rejected_by", sa.String(32)),
    sa.Column("staging", TEXT),
    sa.Column("failed_checks", TEXT, nullable=False),  # The findings again, for people who read the views.
    sa.Column("waived", sa.Boolean, nullable=False),
    sa.Column("restores_id", sa.String(32)),
    sa.Column("accepted_inputs", sa.JSON),
    sa.Column("reported", sa.Boolean, nullable=False, default=False),  # Dagster has its events.
    sa.Index("attempts_by_partition", "table_name", "partition_key"),
    sa.Index("attempts_unreported", "reported", "table_name"),
    sa.Index("attempts_rejected", "rejected_by"),
)

results = sa.Table(
    "results",
    metadata,
    sa.Column("attempt_id", sa.String(32), sa.ForeignKey("attempts.id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("check_name", TEXT, nullable=False),
    sa.Column("check_type", sa.String(32), nullable=False),
    sa.Column("severity", sa.String(16), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("failed", sa.Boolean, nullable=False),
    sa.Column("message", TEXT, nullable=False),
    sa.Column("value_json", TEXT, nullable=False),
    sa.Column("limit_text", TEXT, nullable=False),
    sa.Column("failed_rows", sa.BigInteger),
    sa.Column("column_names", sa.JSON, nullable=False),
    sa.Column("samples", sa.JSON, nullable=False),
    sa.Column("query_text", TEXT),
    sa.Column("waiver_reason", TEXT),
)

partitions = sa.Table(
    "partitions",
    metadata,
    sa.Column("table_name", sa.String(255), primary_key=True),
    sa.Column("partition_key", sa.String(10), primary_key=True),
    sa.Column("latest_id", sa.String(32), sa.ForeignKey("attempts.id"), nullable=False),
    sa.Column("published_id", sa.String(32), sa.ForeignKey("attempts.id")),
    sa.Column("altered", TEXT),
    # For the views, which cannot work these out. The product itself never reads them.
    sa.Column("state", sa.String(16), nullable=False, server_default="missing"),
    sa.Column("has_version", sa.Boolean, nullable=False, server_default=sa.false()),
)

drift_days = sa.Table(
    "drift_days",
    metadata,
    sa.Column("table_name", sa.String(255), primary_key=True),
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("attempt_id", sa.String(32), nullable=False),
    sa.Column("values_config", sa.String(64), nullable=False),
    sa.Column("limits_config", sa.String(64), nullable=False),
    sa.Column("series_count", sa.Integer, nullable=False),
    sa.Column("judged_count", sa.Integer, nullable=False),
    sa.Column("muted_count", sa.Integer, nullable=False),
    sa.Column("breach_count", sa.Integer, nullable=False),
    sa.Column("notes", sa.JSON, nullable=False),
)

drift_profiles = sa.Table(
    "drift_profiles",
    metadata,
    sa.Column("table_name", sa.String(255), primary_key=True),
    sa.Column("glimpses", sa.JSON, nullable=False),
)

incidents = sa.Table(
    "incidents",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("table_name", sa.String(255), nullable=False),
    sa.Column("first_day", sa.Date, nullable=False),
    sa.Column("last_day", sa.Date, nullable=False),
    sa.Column("status", sa.String(16), nullable=False),  # open, closed or withdrawn.
    sa.Column("sentence", TEXT, nullable=False),
    sa.Column("series", sa.JSON, nullable=False),
    sa.Column("spells", sa.JSON, nullable=False),
    sa.Column("found_at", TIME, nullable=False),
    sa.Column("closed_at", TIME),
    sa.Column("feedback", sa.String(16)),
    sa.Column("feedback_by", sa.String(255)),
    sa.Index("incidents_by_table", "table_name", "last_day"),
)

recomputes = sa.Table(
    "recomputes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("table_name", sa.String(255), nullable=False),
    sa.Column("first_day", sa.Date, nullable=False),
    sa.Column("last_day", sa.Date, nullable=False),
    sa.Column("asked_by", sa.String(255), nullable=False),
    sa.Column("asked_at", TIME, nullable=False),
    sa.Column("done_at", TIME),
)

waivers = sa.Table(
    "waivers",
    metadata,
    sa.Column("attempt_id", sa.String(32), sa.ForeignKey("attempts.id"), primary_key=True),
    sa.Column("table_name", sa.String(255), nullable=False, index=True),
    sa.Column("partition_key", sa.String(10), nullable=False),
    sa.Column("check_names", sa.JSON, nullable=False),
    sa.Column("reason", TEXT, nullable=False),
    sa.Column("waived_by", sa.String(255), nullable=False),
    sa.Column("waived_at", TIME, nullable=False),
)

alerts = sa.Table(
    "alerts",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("subject", sa.String(255), nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("causes", sa.JSON, nullable=False),
    sa.Column("days", sa.JSON, nullable=False),
    sa.Column("batch", sa.String(64), nullable=False),
    sa.Column("title", TEXT, nullable=False),
    sa.Column("body", TEXT, nullable=False),
    sa.Column("audience", sa.JSON, nullable=False),
    sa.Column("opened_at", TIME, nullable=False),
    sa.Column("touched_at", TIME, nullable=False),
    sa.Column("closed_at", TIME),
    sa.Column("called_off", sa.Boolean, nullable=False),
    sa.Column("sightings", sa.JSON),
    sa.Index("alerts_by_subject", "subject", "closed_at"),
)

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("alert_id", sa.Integer, sa.ForeignKey("alerts.id"), nullable=False, index=True),
    sa.Column("route", TEXT, nullable=False),  # A name. URLs hold secrets, and are never stored.
    sa.Column("url_hash", sa.String(16), nullable=False),
    sa.Column("tone", sa.String(16), nullable=False),
    sa.Column("title", TEXT, nullable=False),
    sa.Column("body", TEXT, nullable=False),
    sa.Column("not_before", TIME, nullable=False),
    sa.Column("tries", sa.Integer, nullable=False),
    sa.Column("last_error", TEXT),
    sa.Column("ended_at", TIME, index=True),  # Sent or, with an error, given up.
    sa.Column("recipients", sa.JSON),
    sa.Column("destination", sa.String(16)),
    sa.Column("rejected_since", TIME),
)

# Changes whenever anything about the table does, so that readers need not look at its history to know.
marks = sa.Table(
    "marks",
    metadata,
    sa.Column("table_name", sa.String(255), primary_key=True),
    sa.Column("mark", sa.String(32), nullable=False),
)

# What jobs outside the project say that they wrote.
writes = sa.Table(
    "writes",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("domain", sa.String(255), nullable=False),
    sa.Column("table_name", sa.String(255), nullable=False),
    sa.Column("partition_key", sa.String(10), nullable=False),
    sa.Column("job_name", sa.String(255), nullable=False),
    sa.Column("row_count", sa.BigInteger, nullable=False),
    sa.Column("byte_count", sa.BigInteger),
    sa.Column("file_count", sa.Integer),
    sa.Column("seconds", sa.Double),
    sa.Column("ended_at", TIME, nullable=False),
)

facts = sa.Table(
    "facts", metadata, sa.Column("name", sa.String(300), primary_key=True), sa.Column("value", TEXT, nullable=False)
)

# The tables that a command is working through, or that a waiver or a rollback has yet to resume.
claims = sa.Table(
    "claims",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("lease", sa.String(32), nullable=False),
    sa.Column("table_names", sa.JSON, nullable=False),
    sa.Column("resumes", sa.Boolean, nullable=False),
    sa.Column("partition_key", sa.String(10), nullable=False),
    sa.Column("claimed_at", TIME, nullable=False),
)
