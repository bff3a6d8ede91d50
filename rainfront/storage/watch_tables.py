"""Tables of watches and alerts. Those keyed by a domain's name outlive a change of its grid."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, String, Table

from rainfront.storage.tables import domain_key, key, metadata, required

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
