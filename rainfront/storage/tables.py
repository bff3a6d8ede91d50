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
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)

# SQLite counts up only a key whose type is spelt INTEGER.
_Serial = BigInteger().with_variant(Integer(), "sqlite")


def _required(name: str, *kind: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False)


def _key(name: str, *kind: Any) -> Column[Any]:
    return Column(name, *kind, primary_key=True, autoincrement=False)


def _domain_key() -> Column[Any]:
    return _key("domain_id", Integer, ForeignKey("domains.id"))


# One row for each version of a domain, so that nothing is ever read against another grid.
domains = Table(
    "domains",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", String),
    _required("version", String),
    _required("settings", JSON),
    Column("data_time", BigInteger),
    _required("clock_set_at", Double),
    _required("clock_confirmed", Boolean),
    Column("wake_at", Double),
    UniqueConstraint("name", "version"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", _Serial, primary_key=True),
    _required("domain_id", Integer, ForeignKey("domains.id")),
    _required("kind", String),
    _required("state", String),
    _required("payload", JSON),
    Column("key", String),
    Column("due_time", BigInteger),
    Column("after_job_id", BigInteger),
    _required("attempts", Integer),
    Column("lease", String),
    # While running, the end of the lease; while pending, the earliest start.
    _required("held_until_at", Double),
    _required("created_at", Double),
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
    _key("job_id", _Serial, ForeignKey("jobs.id")),
    _required("body", LargeBinary),
)

stations = Table(
    "stations",
    metadata,
    _domain_key(),
    _key("number", Integer),
    _required("name", String),
    _required("lat", Double),
    _required("lon", Double),
)

gauge_minutes = Table(
    "gauge_minutes",
    metadata,
    _domain_key(),
    _key("time", BigInteger),
    _required("period_s", Integer),  # the longest among the readings
    _required("packed", LargeBinary),
    Column("raw", LargeBinary),
)

# Only for minutes in which a gauge was flagged.
gauge_flags = Table(
    "gauge_flags",
    metadata,
    _domain_key(),
    _key("time", BigInteger),
    _required("packed", LargeBinary),
)

overrides = Table(
    "overrides",
    metadata,
    Column("id", _Serial, primary_key=True),
    _required("domain", String),
    _required("station", String),
    _required("verdict", String),
    _required("note", String),
    _required("created_at", Double),
)

# Radar, already on the domain's grid.
scans = Table(
    "scans",
    metadata,
    _domain_key(),
    _key("time", BigInteger),
    _key("source", String),
    _required("period_s", Integer),
    _required("observed_by", String),
    _required("needs_cleaning", Boolean),
    _required("digest", String),
    _required("packed", LargeBinary),
)

# Ticks that have observations and wait for the rest.
open_ticks = Table("open_ticks", metadata, _domain_key(), _key("time", BigInteger))

frames = Table(
    "frames",
    metadata,
    _domain_key(),
    _key("time", BigInteger),
    _required("revision", Integer),
    # What forecasts start from: the last revision before the one that settling may make.
    _required("input_revision", Integer),
    _required("gauge_count", Integer),
    _required("radars", JSON),
    _required("settle_time", BigInteger),
    _required("settled", Boolean),
    Index("ix_frames_unsettled", "domain_id", "settled", "settle_time"),
)

# Every revision stays, because nowcasts name the ones that they were made from.
frame_revisions = Table(
    "frame_revisions",
    metadata,
    _domain_key(),
    _key("time", BigInteger),
    _key("revision", Integer),
    _required("digest", String),
    _required("observed_by", String),
    _required("known_fraction", Double),
    Column("max_mm_h", Double),
    _required("packed", LargeBinary),
)

nowcasts = Table(
    "nowcasts",
    metadata,
    _key("id", String),
    _required("domain_id", Integer, ForeignKey("domains.id")),
    _required("issue_time", BigInteger),
    _required("model", String),
    _required("revision", Integer),
    _required("role", String),
    _required("requested_model", String),
    _required("device", String),
    Column("weights", String),
    Column("fallback_reason", String),
    _required("observed_by", String),
    _required("lead_steps", Integer),
    _required("inputs", JSON),
    _required("job_id", BigInteger),  # a later job had later input, whichever finished first
    _required("created_at", Double),
    UniqueConstraint("domain_id", "issue_time", "model", "role", "revision"),
    Index("ix_nowcasts_latest", "domain_id", "role", "issue_time", "job_id"),
)

# Blocks of cells with all their leads, so that a point reads one row.
nowcast_chunks = Table(
    "nowcast_chunks",
    metadata,
    _key("nowcast_id", String, ForeignKey("nowcasts.id", ondelete="CASCADE")),
    _key("row_start", Integer),
    _key("column_start", Integer),
    _required("row_stop", Integer),
    _required("column_stop", Integer),
    _required("packed", LargeBinary),
)

# Sums over the nowcasts issued in [start_time, start_time + span_s). They outlive the grids.
scores = Table(
    "scores",
    metadata,
    _domain_key(),
    _key("kind", String),
    _key("span_s", Integer),
    _key("start_time", BigInteger),
    _key("model", String),
    _required("cases", Integer),
    _required("packed", LargeBinary),
)
