"""Watches and their alerts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _create(
        "watches",
        ("domain", "id"),
        *_required(sa.String(), "domain", "id", "digest", "origin", "definition", "geometry"),
        *_required(sa.Integer(), "cells"),
        *_required(sa.BigInteger(), "since_time"),
    )
    _create("watch_outlines", ("place",), *_required(sa.String(), "place", "geometry"))
    _create(
        "watch_boards",
        ("domain_id",),
        *_domain_id("watch_boards"),
        *(sa.Column(name, sa.BigInteger()) for name in ("issue_time", "job_id", "verified_time")),
        sa.Column("sights", sa.String()),
    )
    _create(
        "alerts",
        ("id",),
        *_required(sa.String(), "id", "domain", "watch_id", "rule_id", "change", "place", "state"),
        *_required(sa.BigInteger(), "raised_time", "changed_time"),
        *_required(sa.Boolean(), "standing", "blind", "exercise"),
    )
    op.create_index("ix_alerts_standing", "alerts", ["domain", "standing", "blind"])
    op.create_index("ix_alerts_changed", "alerts", ["domain", "changed_time"])
    _create(
        "alert_changes",
        ("domain", "number"),
        *_required(sa.String(), "domain", "token", "alert_id", "place", "state"),
        *_required(sa.BigInteger(), "number"),
        *_required(sa.Integer(), "version"),
    )
    op.create_index("ix_alert_changes_alert", "alert_changes", ["alert_id", "version"], unique=True)
    _create(
        "watch_truth",
        ("domain", "watch_id", "rule_id", "start_time"),
        *_required(sa.String(), "domain", "watch_id", "rule_id"),
        *_required(sa.BigInteger(), "start_time", "end_time"),
        *_required(sa.Boolean(), "reached"),
    )
    op.create_index("ix_watch_truth_end", "watch_truth", ["domain", "end_time"])
    _create(
        "gauge_hours",
        ("domain_id", "time"),
        *_domain_id("gauge_hours"),
        *_required(sa.BigInteger(), "time"),
        *_required(sa.LargeBinary(), "packed"),
    )


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, autoincrement=False) for name in names]


def _domain_id(table: str) -> list[sa.schema.SchemaItem]:
    name = op.f(f"fk_{table}_domain_id")
    link = sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name=name)
    return [*_required(sa.Integer(), "domain_id"), link]


def _create(table: str, key: tuple[str, ...], *columns: sa.schema.SchemaItem) -> None:
    op.create_table(table, *columns, sa.PrimaryKeyConstraint(*key, name=op.f(f"pk_{table}")))
