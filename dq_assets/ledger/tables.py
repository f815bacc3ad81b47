"""The ledger's tables as they are today. Each change here needs a migration; a test compares the two."""

import sqlalchemy as sa

REVISION = "0002"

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
    sa.Column("started_at", sa.DateTime, nullable=False),  # UTC, as are all times here.
    sa.Column("ended_at", sa.DateTime),
    sa.Column("outcome", sa.String(16), nullable=False),
    sa.Column("light", sa.String(8)),
    sa.Column("message", sa.Text, nullable=False),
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
    sa.Column("config_hash", sa.String(64), nullable=False),
    sa.Column("staging", sa.Text),
    sa.Column("failed_checks", sa.Text, nullable=False),  # The findings again, for people who read the views.
    sa.Column("waived", sa.Boolean, nullable=False),
    sa.Column("restores_id", sa.String(32)),
    sa.Column("accepted_inputs", sa.JSON),
    sa.Column("reported", sa.Boolean, nullable=False, default=False),  # Dagster has its events.
    sa.Index("attempts_by_partition", "table_name", "partition_key"),
    sa.Index("attempts_unreported", "reported", "table_name"),
)

results = sa.Table(
    "results",
    metadata,
    sa.Column("attempt_id", sa.String(32), sa.ForeignKey("attempts.id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("check_name", sa.Text, nullable=False),
    sa.Column("check_type", sa.String(32), nullable=False),
    sa.Column("severity", sa.String(16), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("failed", sa.Boolean, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("value_json", sa.Text, nullable=False),
    sa.Column("limit_text", sa.Text, nullable=False),
    sa.Column("failed_rows", sa.BigInteger),
    sa.Column("column_names", sa.JSON, nullable=False),
    sa.Column("samples", sa.JSON, nullable=False),
    sa.Column("query_text", sa.Text),
    sa.Column("waiver_reason", sa.Text),
)

partitions = sa.Table(
    "partitions",
    metadata,
    sa.Column("table_name", sa.String(255), primary_key=True),
    sa.Column("partition_key", sa.String(10), primary_key=True),
    sa.Column("latest_id", sa.String(32), sa.ForeignKey("attempts.id"), nullable=False),
    sa.Column("published_id", sa.String(32), sa.ForeignKey("attempts.id")),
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
    sa.Column("sentence", sa.Text, nullable=False),
    sa.Column("series", sa.JSON, nullable=False),
    sa.Column("spells", sa.JSON, nullable=False),
    sa.Column("found_at", sa.DateTime, nullable=False),
    sa.Column("closed_at", sa.DateTime),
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
    sa.Column("asked_at", sa.DateTime, nullable=False),
    sa.Column("done_at", sa.DateTime),
)

waivers = sa.Table(
    "waivers",
    metadata,
    sa.Column("attempt_id", sa.String(32), sa.ForeignKey("attempts.id"), primary_key=True),
    sa.Column("table_name", sa.String(255), nullable=False, index=True),
    sa.Column("partition_key", sa.String(10), nullable=False),
    sa.Column("check_names", sa.JSON, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("waived_by", sa.String(255), nullable=False),
    sa.Column("waived_at", sa.DateTime, nullable=False),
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
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("audience", sa.JSON, nullable=False),
    sa.Column("opened_at", sa.DateTime, nullable=False),
    sa.Column("touched_at", sa.DateTime, nullable=False),
    sa.Column("closed_at", sa.DateTime),
    sa.Column("called_off", sa.Boolean, nullable=False),
    sa.Index("alerts_by_subject", "subject", "closed_at"),
)

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("alert_id", sa.Integer, sa.ForeignKey("alerts.id"), nullable=False, index=True),
    sa.Column("route", sa.Text, nullable=False),  # A name. URLs hold secrets, and are never stored.
    sa.Column("url_hash", sa.String(16), nullable=False),
    sa.Column("tone", sa.String(16), nullable=False),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("not_before", sa.DateTime, nullable=False),
    sa.Column("tries", sa.Integer, nullable=False),
    sa.Column("last_error", sa.Text),
    sa.Column("ended_at", sa.DateTime, index=True),  # Sent or, with an error, given up.
)

# Changes whenever anything about the table does, so that readers need not look at its history to know.
marks = sa.Table(
    "marks",
    metadata,
    sa.Column("table_name", sa.String(255), primary_key=True),
    sa.Column("mark", sa.String(32), nullable=False),
)
