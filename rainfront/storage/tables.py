"""The SQL schema. A change here needs a revision in `migrations/versions`.

Columns named `..._time` or `time` are whole seconds since 1970 on the domain's clock; those named
`..._at` are seconds since 1970 on the wall clock. Rows that go by a domain's name, and not its id,
outlive a change of its grid.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    UniqueConstraint,
    false,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)

# SQLite counts up only a key whose type is spelt INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")


def required(name: str, *kind: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False)


def key(name: str, *kind: Any) -> Column[Any]:
    return Column(name, *kind, primary_key=True, autoincrement=False)


def domain_key() -> Column[Any]:
    return key("domain_id", Integer, ForeignKey("domains.id"))


# One row for each version of a domain, so that nothing is ever read against another grid.
domains = Table(
    "domains",
    metadata,
    Column("id", Integer, primary_key=True),
    required("name", String),
    required("version", String),
    required("settings", JSON),
    Column("data_time", BigInteger),
    required("clock_set_at", Double),
    required("clock_confirmed", Boolean),
    Column("wake_at", Double),
    UniqueConstraint("name", "version"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    required("domain_id", Integer, ForeignKey("domains.id")),
    required("kind", String),
    required("state", String),
    required("payload", JSON),
    Column("key", String),
    Column("due_time", BigInteger),
    Column("after_job_id", BigInteger),
    required("attempts", Integer),
    Column("lease", String),
    # While running, the end of the lease; while pending, the earliest start.
    required("held_until_at", Double),
    required("created_at", Double),
    Column("finished_at", Double),
    Column("result", JSON),
    Column("error", String),
    Index("ix_jobs_state", "state", "kind", "domain_id", "id"),
    Index("ix_jobs_due", "domain_id", "state", "due_time"),
    Index("ix_jobs_key", "key"),
    sqlite_autoincrement=True,
)

# The inbox. A body stays until its job has succeeded.
uploads = Table(
    "uploads",
    metadata,
    key("job_id", Serial, ForeignKey("jobs.id")),
    required("body", LargeBinary),
)

stations = Table(
    "stations",
    metadata,
    domain_key(),
    key("number", Integer),
    required("name", String),
    required("lat", Double),
    required("lon", Double),
)

gauge_minutes = Table(
    "gauge_minutes",
    metadata,
    domain_key(),
    key("time", BigInteger),
    required("period_s", Integer),  # the longest among the readings
    required("packed", LargeBinary),
    Column("raw", LargeBinary),
)

# Only for minutes in which a gauge was flagged.
gauge_flags = Table(
    "gauge_flags",
    metadata,
    domain_key(),
    key("time", BigInteger),
    required("packed", LargeBinary),
)

overrides = Table(
    "overrides",
    metadata,
    Column("id", Serial, primary_key=True),
    required("domain", String),
    required("station", String),
    required("verdict", String),
    required("note", String),
    required("created_at", Double),
)

# Radar, already on the domain's grid.
scans = Table(
    "scans",
    metadata,
    domain_key(),
    key("time", BigInteger),
    key("source", String),
    required("period_s", Integer),
    required("observed_by", String),
    required("needs_cleaning", Boolean),
    required("digest", String),
    required("packed", LargeBinary),
)

# Ticks that have observations and wait for the rest.
open_ticks = Table("open_ticks", metadata, domain_key(), key("time", BigInteger))

frames = Table(
    "frames",
    metadata,
    domain_key(),
    key("time", BigInteger),
    required("revision", Integer),
    # What forecasts start from: the last revision before the one that settling may make.
    required("input_revision", Integer),
    required("gauge_count", Integer),
    required("radars", JSON),
    required("settle_time", BigInteger),
    required("settled", Boolean),
    Index("ix_frames_unsettled", "domain_id", "settled", "settle_time"),
)

# A revision stays while a nowcast that was made from it does.
frame_revisions = Table(
    "frame_revisions",
    metadata,
    domain_key(),
    key("time", BigInteger),
    key("revision", Integer),
    required("digest", String),
    required("observed_by", String),
    required("known_fraction", Double),
    Column("max_mm_h", Double),
    required("packed", LargeBinary),
)

nowcasts = Table(
    "nowcasts",
    metadata,
    key("id", String),
    required("domain_id", Integer, ForeignKey("domains.id")),
    required("issue_time", BigInteger),
    required("model", String),
    required("revision", Integer),
    required("role", String),
    required("requested_model", String),
    required("device", String),
    Column("weights", String),
    Column("fallback_reason", String),
    required("observed_by", String),
    required("lead_steps", Integer),
    required("inputs", JSON),
    required("job_id", BigInteger),  # a later job had later input, whichever finished first
    required("created_at", Double),
    Column("has_chances", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("domain_id", "issue_time", "model", "role", "revision"),
    Index("ix_nowcasts_latest", "domain_id", "role", "issue_time", "job_id"),
)

# Blocks of cells with all their leads, so that a point reads one row.
nowcast_chunks = Table(
    "nowcast_chunks",
    metadata,
    key("nowcast_id", String, ForeignKey("nowcasts.id", ondelete="CASCADE")),
    key("row_start", Integer),
    key("column_start", Integer),
    required("row_stop", Integer),
    required("column_stop", Integer),
    required("packed", LargeBinary),
    Column("chances", LargeBinary),
)

# Sums over the nowcasts issued in [start_time, start_time + span_s). They outlive the grids.
scores = Table(
    "scores",
    metadata,
    domain_key(),
    key("kind", String),
    key("span_s", Integer),
    key("start_time", BigInteger),
    key("model", String),
    required("cases", Integer),
    required("packed", LargeBinary),
)

# The models that an operator added. A folder's files are kept here, where every worker finds them.
model_candidates = Table(
    "model_candidates",
    metadata,
    domain_key(),
    key("name", String),
    Column("weights", String),
    required("added_time", BigInteger),  # that of the newest frame then
    # The issue times whose cases share rain with its training data.
    Column("seen_from_time", BigInteger),
    Column("seen_until_time", BigInteger),
    Column("card", LargeBinary),
    Column("onnx", LargeBinary),
)

# Only ever added to. What is pinned, and what `auto` means, are read from its last rows.
model_choices = Table(
    "model_choices",
    metadata,
    Column("id", Serial, primary_key=True),
    required("domain_id", Integer, ForeignKey("domains.id")),
    required("action", String),
    required("model", String),
    required("reason", String),
    required("from_time", BigInteger),
    Column("displaced", String),
    Index("ix_model_choices_domain", "domain_id", "action", "id"),
)

model_trials = Table(
    "model_trials",
    metadata,
    domain_key(),
    key("start_time", BigInteger),
    required("trials", JSON),
    required("resting", JSON),
)

watches = Table(
    "watches",
    metadata,
    key("domain", String),
    key("id", String),
    required("digest", String),
    required("origin", String),
    required("cells", Integer),
    required("since_time", BigInteger),  # its alerts answer for the rain from then on
    required("definition", String),
    required("geometry", String),
)

# Simplified geometries, by the digest of the whole one. They stay, as the alerts that name them do.
watch_outlines = Table(
    "watch_outlines", metadata, key("place", String), required("geometry", String)
)

watch_boards = Table(
    "watch_boards",
    metadata,
    domain_key(),
    Column("issue_time", BigInteger),
    Column("job_id", BigInteger),
    Column("sights", String),
    Column("verified_time", BigInteger),
)

alerts = Table(
    "alerts",
    metadata,
    key("id", String),
    required("domain", String),
    required("watch_id", String),
    required("rule_id", String),
    required("raised_time", BigInteger),
    required("changed_time", BigInteger),
    required("change", String),
    required("standing", Boolean),
    required("blind", Boolean),
    required("exercise", Boolean),
    required("place", String),
    required("state", String),
    Index("ix_alerts_standing", "domain", "standing", "blind"),
    Index("ix_alerts_changed", "domain", "changed_time"),
)

# The feed. A domain's writers take turns, so its numbers commit in order and leave no gap.
alert_changes = Table(
    "alert_changes",
    metadata,
    key("domain", String),
    key("number", BigInteger),
    required("token", String),  # tells this entry from one that a restored backup has lost
    required("alert_id", String),
    required("version", Integer),
    required("place", String),
    required("state", String),
    Index("ix_alert_changes_alert", "alert_id", "version", unique=True),
)

watch_truth = Table(
    "watch_truth",
    metadata,
    key("domain", String),
    key("watch_id", String),
    key("rule_id", String),
    key("start_time", BigInteger),
    required("end_time", BigInteger),
    required("reached", Boolean),
    Index("ix_watch_truth_end", "domain", "end_time"),
)

# A cache of each gauge's hourly totals, for long windows.
gauge_hours = Table(
    "gauge_hours", metadata, domain_key(), key("time", BigInteger), required("packed", LargeBinary)
)

# A revoked key stays: its name is in the record of what it did, and the service stays closed.
api_keys = Table(
    "api_keys",
    metadata,
    key("name", String),
    required("digest", String),
    required("scopes", JSON),
    required("domains", JSON),  # names, so that a key outlives a change of grid; empty for all
    required("created_at", Double),
    Column("revoked_at", Double),
    UniqueConstraint("digest"),
)

# Every API process adds to these, so each of them can report for the whole service.
request_counts = Table(
    "request_counts",
    metadata,
    key("route", String),
    key("status", Integer),
    key("bucket", Integer),  # of the duration
    required("requests", BigInteger),
    required("seconds", Double),
)

retention_marks = Table(
    "retention_marks",
    metadata,
    domain_key(),
    Column("inherited_time", BigInteger),
    Column("inherited_job_id", BigInteger),
    Column("thinned_start_time", BigInteger),
    Column("thinned_stop_time", BigInteger),
    Column("successor_id", Integer),
    Column("replaced_time", BigInteger),
)
