"""Candidate models, and which one is served."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _create_for_domains(
        "model_candidates",
        ("domain_id", "name"),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("weights", sa.String()),
        sa.Column("added_time", sa.BigInteger(), nullable=False),
        sa.Column("seen_from_time", sa.BigInteger()),
        sa.Column("seen_until_time", sa.BigInteger()),
        sa.Column("card", sa.LargeBinary()),
        sa.Column("onnx", sa.LargeBinary()),
    )
    _create_for_domains(
        "model_choices",
        ("id",),
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("from_time", sa.BigInteger(), nullable=False),
        sa.Column("displaced", sa.String()),
    )
    op.create_index("ix_model_choices_domain", "model_choices", ["domain_id", "action", "id"])
    _create_for_domains(
        "model_trials",
        ("domain_id", "start_time"),
        sa.Column("start_time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("trials", sa.JSON(), nullable=False),
        sa.Column("resting", sa.JSON(), nullable=False),
    )


def _create_for_domains(table: str, key: tuple[str, ...], *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("domain_id", sa.Integer(), autoincrement=False, nullable=False),
        *columns,
        sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name=op.f(f"fk_{table}_domain_id")),
        sa.PrimaryKeyConstraint(*key, name=op.f(f"pk_{table}")),
    )
