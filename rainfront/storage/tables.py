"""The SQL schema. A change here needs a revision in `migrations/versions`.

Columns named `..._time` or `time` are whole seconds since 1970 on the domain's clock; those named
`..._at` are seconds since 1970 on the wall clock.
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

# Every revision stays, because nowcasts name the ones that they were made from.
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
