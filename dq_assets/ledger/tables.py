"""The ledger's tables as they are today. Each change here needs a migration; a test compares the two.

A column's `key` is the name of the record's field that it holds, so records go in and out by field name.
"""

import sqlalchemy as sa

from dq_assets.ledger import column_types as types
from dq_assets.ledger.column_types import PARTITION_KEY, TEXT, TUPLE, UTC_TIME

REVISION = "0004"

metadata = sa.MetaData()

attempts = sa.Table(
    "attempts",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("table_name", sa.String(255), nullable=False, key="table"),
    sa.Column("domain", sa.String(255), nullable=False),
    sa.Column("partition_key", PARTITION_KEY, nullable=False),
    sa.Column("run_id", sa.String(64), nullable=False),
    sa.Column("batch_id", sa.String(64), nullable=False),
    sa.Column("job_id", sa.String(64), nullable=False),
    sa.Column("job_name", sa.String(255), nullable=False),
    sa.Column("step_name", sa.String(255), nullable=False),
    sa.Column("run_by", sa.String(255), nullable=False),
    sa.Column("lease", sa.String(32), nullable=False),
    sa.Column("started_at", UTC_TIME, nullable=False, key="started"),
    sa.Column("ended_at", UTC_TIME, key="ended"),
    sa.Column("outcome", sa.String(16), nullable=False),
    sa.Column("light", sa.String(8)),
    sa.Column("message", TEXT, nullable=False),
    sa.Column("findings", TUPLE, nullable=False),
    sa.Column("table_version", sa.BigInteger, key="version"),
    sa.Column("row_count", sa.BigInteger, key="rows"),
    sa.Column("byte_count", sa.BigInteger, key="bytes"),
    sa.Column("file_count", sa.Integer, key="files"),
    sa.Column("quarantined_count", sa.BigInteger, nullable=False, key="quarantined"),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("column_types", types.SCHEMA, nullable=False, key="schema"),
    sa.Column("inputs", types.VERSIONS, nullable=False),
    sa.Column("blockers", types.BLOCKERS, nullable=False),
    sa.Column("source_signature", sa.String(64), key="signature"),
    sa.Column("source_digest", sa.String(128), key="digest"),
    sa.Column("source_files", sa.JSON),
    sa.Column("source_remainder", TEXT, key="remainder"),
    sa.Column("source_styles", types.PAIRS, key="styles"),
    sa.Column("left_out", types.NOTES),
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
    sa.Column("restores_id", sa.String(32), key="restores"),
    sa.Column("accepted_inputs", types.VERSIONS, key="accepted"),
    sa.Column("reported", sa.Boolean, nullable=False, default=False),  # Dagster has its events.
    sa.Index("attempts_by_partition", "table", "partition_key"),
    sa.Index("attempts_unreported", "reported", "table"),
    sa.Index("attempts_rejected", "rejected_by"),
)

results = sa.Table(
    "results",
    metadata,
    sa.Column("attempt_id", sa.String(32), sa.ForeignKey("attempts.id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("check_name", TEXT, nullable=False, key="name"),
    sa.Column("check_type", sa.String(32), nullable=False, key="type"),
    sa.Column("severity", sa.String(16), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("failed", sa.Boolean, nullable=False),
    sa.Column("message", TEXT, nullable=False),
    sa.Column("value_json", types.JSON_TEXT, nullable=False, key="value"),
    sa.Column("limit_text", TEXT, nullable=False, key="limit"),
    sa.Column("failed_rows", sa.BigInteger),
    sa.Column("column_names", TUPLE, nullable=False, key="columns"),
    sa.Column("samples", types.SAMPLES, nullable=False),
    sa.Column("query_text", TEXT, key="query"),
    sa.Column("waiver_reason", TEXT, key="waived"),
)

# Each partition's latest attempt, and the one that is published.
partitions = sa.Table(
    "partitions",
    metadata,
    sa.Column("table_name", sa.String(255), primary_key=True, key="table"),
    sa.Column("partition_key", PARTITION_KEY, primary_key=True),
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
    sa.Column("table_name", sa.String(255), primary_key=True, key="table"),
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("attempt_id", sa.String(32), nullable=False, key="attempt"),
    sa.Column("values_config", sa.String(64), nullable=False),
    sa.Column("limits_config", sa.String(64), nullable=False),
    sa.Column("series_count", sa.Integer, nullable=False, key="series"),
    sa.Column("judged_count", sa.Integer, nullable=False, key="evaluated"),
    sa.Column("muted_count", sa.Integer, nullable=False, key="muted"),
    sa.Column("breach_count", sa.Integer, nullable=False, key="breaches"),
    sa.Column("notes", TUPLE, nullable=False),
)

drift_profiles = sa.Table(
    "drift_profiles",
    metadata,
    sa.Column("table_name", sa.String(255), primary_key=True, key="table"),
    sa.Column("glimpses", sa.JSON, nullable=False, key="profile"),
)

incidents = sa.Table(
    "incidents",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("table_name", sa.String(255), nullable=False, key="table"),
    sa.Column("first_day", sa.Date, nullable=False, key="first"),
    sa.Column("last_day", sa.Date, nullable=False, key="last"),
    sa.Column("status", sa.String(16), nullable=False),  # open, closed or withdrawn.
    sa.Column("sentence", TEXT, nullable=False),
    sa.Column("series", TUPLE, nullable=False),
    sa.Column("spells", types.BREACH_INTERVALS, nullable=False, key="intervals"),
    sa.Column("found_at", UTC_TIME, nullable=False),
    sa.Column("closed_at", UTC_TIME),
    sa.Column("feedback", sa.String(16)),
    sa.Column("feedback_by", sa.String(255)),
    sa.Index("incidents_by_table", "table", "last"),
)

recomputes = sa.Table(
    "recomputes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("table_name", sa.String(255), nullable=False, key="table"),
    sa.Column("first_day", sa.Date, nullable=False, key="first"),
    sa.Column("last_day", sa.Date, nullable=False, key="last"),
    sa.Column("asked_by", sa.String(255), nullable=False),
    sa.Column("asked_at", UTC_TIME, nullable=False),
    sa.Column("done_at", UTC_TIME),
)

waivers = sa.Table(
    "waivers",
    metadata,
    sa.Column("attempt_id", sa.String(32), sa.ForeignKey("attempts.id"), primary_key=True, key="attempt"),
    sa.Column("table_name", sa.String(255), nullable=False, index=True, key="table"),
    sa.Column("partition_key", PARTITION_KEY, nullable=False),
    sa.Column("check_names", TUPLE, nullable=False, key="checks"),
    sa.Column("reason", TEXT, nullable=False),
    sa.Column("waived_by", sa.String(255), nullable=False, key="by"),
    sa.Column("waived_at", UTC_TIME, nullable=False, key="at"),
)

alerts = sa.Table(
    "alerts",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("subject", sa.String(255), nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("causes", sa.JSON, nullable=False),
    sa.Column("days", sa.JSON, nullable=False),
    sa.Column("batch", sa.String(64), nullable=False, key="invocation"),
    sa.Column("title", TEXT, nullable=False),
    sa.Column("body", TEXT, nullable=False),
    sa.Column("audience", sa.JSON, nullable=False),
    sa.Column("opened_at", UTC_TIME, nullable=False),
    sa.Column("touched_at", UTC_TIME, nullable=False),
    sa.Column("closed_at", UTC_TIME),
    sa.Column("called_off", sa.Boolean, nullable=False),
    sa.Column("sightings", types.DICT),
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
    sa.Column("not_before", UTC_TIME, nullable=False),
    sa.Column("tries", sa.Integer, nullable=False),
    sa.Column("last_error", TEXT),
    sa.Column("ended_at", UTC_TIME, index=True),  # Sent or, with an error, given up.
    sa.Column("recipients", types.DICT),
    sa.Column("destination", sa.String(16)),
    sa.Column("rejected_since", UTC_TIME),
)

# A stamp changes whenever anything about its table does, so that readers need not look at its history to know.
change_stamps = sa.Table(
    "marks",
    metadata,
    sa.Column("table_name", sa.String(255), primary_key=True, key="table"),
    sa.Column("mark", sa.String(32), nullable=False, key="stamp"),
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
    sa.Column("ended_at", UTC_TIME, nullable=False),
)

properties = sa.Table(
    "facts", metadata, sa.Column("name", sa.String(300), primary_key=True), sa.Column("value", TEXT, nullable=False)
)

# The tables that a command is working through, or that a waiver or a rollback has yet to resume.
claims = sa.Table(
    "claims",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("lease", sa.String(32), nullable=False),
    sa.Column("table_names", sa.JSON, nullable=False, key="tables"),
    sa.Column("resumes", sa.Boolean, nullable=False),
    sa.Column("partition_key", PARTITION_KEY, nullable=False),
    sa.Column("claimed_at", UTC_TIME, nullable=False, key="at"),
)
