"""Probabilities beside the rates of a nowcast."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("nowcast_chunks", sa.Column("chances", sa.LargeBinary(), nullable=True))
    op.add_column(
        "nowcasts",
        sa.Column("has_chances", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
