"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "domains",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("data_time", sa.BigInteger(), nullable=True),
        sa.Column("clock_set_at", sa.Double(), nullable=False),
        sa.Column("clock_confirmed", sa.Boolean(), nullable=False),
        sa.Column("wake_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_domains")),
        sa.UniqueConstraint("name", "version", name=op.f("uq_domains_name")),
    )
    op.create_table(
        "overrides",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("domain", sa.String(), nullable=False),
        sa.Column("station", sa.String(), nullable=False),
        sa.Column("verdict", sa.String(), nullable=False),
        sa.Column("note", sa.String(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_overrides")),
    )
    op.create_table(
        "frame_revisions",
        sa.Column("domain_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("observed_by", sa.String(), nullable=False),
        sa.Column("known_fraction", sa.Double(), nullable=False),
        sa.Column("max_mm_h", sa.Double(), nullable=True),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["domain_id"], ["domains.id"], name=op.f("fk_frame_revisions_domain_id")
        ),
        sa.PrimaryKeyConstraint("domain_id", "time", "revision", name=op.f("pk_frame_revisions")),
    )
    op.create_table(
        "frames",
        sa.Column("domain_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("input_revision", sa.Integer(), nullable=False),
        sa.Column("gauge_count", sa.Integer(), nullable=False),
        sa.Column("radars", sa.JSON(), nullable=False),
        sa.Column("settle_time", sa.BigInteger(), nullable=False),
        sa.Column("settled", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name=op.f("fk_frames_domain_id")),
        sa.PrimaryKeyConstraint("domain_id", "time", name=op.f("pk_frames")),
    )
    op.create_index(
        "ix_frames_unsettled", "frames", ["domain_id", "settled", "settle_time"], unique=False
    )
    op.create_table(
        "gauge_flags",
        sa.Column("domain_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["domain_id"], ["domains.id"], name=op.f("fk_gauge_flags_domain_id")
        ),
        sa.PrimaryKeyConstraint("domain_id", "time", name=op.f("pk_gauge_flags")),
    )
    op.create_table(
        "gauge_minutes",
        sa.Column("domain_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("period_s", sa.Integer(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.Column("raw", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["domain_id"], ["domains.id"], name=op.f("fk_gauge_minutes_domain_id")
        ),
        sa.PrimaryKeyConstraint("domain_id", "time", name=op.f("pk_gauge_minutes")),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("domain_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("key", sa.String(), nullable=True),
        sa.Column("due_time", sa.BigInteger(), nullable=True),
        sa.Column("after_job_id", sa.BigInteger(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("lease", sa.String(), nullable=True),
        sa.Column("held_until_at", sa.Double(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("error", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name=op.f("fk_jobs_domain_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_due", "jobs", ["domain_id", "state", "due_time"], unique=False)
    op.create_index("ix_jobs_key", "jobs", ["key"], unique=False)
    op.create_index("ix_jobs_state", "jobs", ["state", "kind", "domain_id", "id"], unique=False)
    op.create_table(
        "nowcasts",
        sa.Column("id", sa.String(), autoincrement=False, nullable=False),
        sa.Column("domain_id", sa.Integer(), nullable=False),
        sa.Column("issue_time", sa.BigInteger(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("requested_model", sa.String(), nullable=False),
        sa.Column("device", sa.String(), nullable=False),
        sa.Column("weights", sa.String(), nullable=True),
        sa.Column("fallback_reason", sa.String(), nullable=True),
        sa.Column("observed_by", sa.String(), nullable=False),
        sa.Column("lead_steps", sa.Integer(), nullable=False),
        sa.Column("inputs", sa.JSON(), nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name=op.f("fk_nowcasts_domain_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_nowcasts")),
        sa.UniqueConstraint(
            "domain_id",
            "issue_time",
            "model",
            "role",
            "revision",
            name=op.f("uq_nowcasts_domain_id"),
        ),
    )
    op.create_index(
        "ix_nowcasts_latest",
        "nowcasts",
        ["domain_id", "role", "issue_time", "job_id"],
        unique=False,
    )
    op.create_table(
        "open_ticks",
        sa.Column("domain_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["domain_id"], ["domains.id"], name=op.f("fk_open_ticks_domain_id")
        ),
        sa.PrimaryKeyConstraint("domain_id", "time", name=op.f("pk_open_ticks")),
    )
    op.create_table(
        "scans",
        sa.Column("domain_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source", sa.String(), autoincrement=False, nullable=False),
        sa.Column("period_s", sa.Integer(), nullable=False),
        sa.Column("observed_by", sa.String(), nullable=False),
        sa.Column("needs_cleaning", sa.Boolean(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name=op.f("fk_scans_domain_id")),
        sa.PrimaryKeyConstraint("domain_id", "time", "source", name=op.f("pk_scans")),
    )
    op.create_table(
        "scores",
        sa.Column("domain_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.String(), autoincrement=False, nullable=False),
        sa.Column("span_s", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("start_time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("model", sa.String(), autoincrement=False, nullable=False),
        sa.Column("cases", sa.Integer(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name=op.f("fk_scores_domain_id")),
        sa.PrimaryKeyConstraint(
            "domain_id", "kind", "span_s", "start_time", "model", name=op.f("pk_scores")
        ),
    )
    op.create_table(
        "stations",
        sa.Column("domain_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("lat", sa.Double(), nullable=False),
        sa.Column("lon", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name=op.f("fk_stations_domain_id")),
        sa.PrimaryKeyConstraint("domain_id", "number", name=op.f("pk_stations")),
    )
    op.create_table(
        "nowcast_chunks",
        sa.Column("nowcast_id", sa.String(), autoincrement=False, nullable=False),
        sa.Column("row_start", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("column_start", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("row_stop", sa.Integer(), nullable=False),
        sa.Column("column_stop", sa.Integer(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["nowcast_id"],
            ["nowcasts.id"],
            name=op.f("fk_nowcast_chunks_nowcast_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "nowcast_id", "row_start", "column_start", name=op.f("pk_nowcast_chunks")
        ),
    )
    op.create_table(
        "uploads",
        sa.Column(
            "job_id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_uploads_job_id")),
        sa.PrimaryKeyConstraint("job_id", name=op.f("pk_uploads")),
    )
