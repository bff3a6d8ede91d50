"""Retention's marks. Everything that is stored already is marked as inherited, and so stays."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_MARK_INHERITED = """
    INSERT INTO retention_marks (domain_id, inherited_time, inherited_job_id)
    SELECT id,
        coalesce(data_time, (
            SELECT max(time) FROM (
                SELECT max(time) AS time FROM frames WHERE domain_id = domains.id
                UNION ALL SELECT max(time) FROM gauge_minutes WHERE domain_id = domains.id
                UNION ALL SELECT max(time) FROM scans WHERE domain_id = domains.id
            ) AS newest
        )),
        (SELECT max(id) FROM jobs)
    FROM domains
"""


def upgrade() -> None:
    op.create_table(
        "retention_marks",
        sa.Column("domain_id", sa.Integer, autoincrement=False),
        sa.Column("inherited_time", sa.BigInteger),
        sa.Column("inherited_job_id", sa.BigInteger),
        sa.Column("thinned_start_time", sa.BigInteger),
        sa.Column("thinned_stop_time", sa.BigInteger),
        sa.Column("successor_id", sa.Integer),
        sa.Column("replaced_time", sa.BigInteger),
        sa.PrimaryKeyConstraint("domain_id", name="pk_retention_marks"),
        sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name="fk_retention_marks_domain_id"),
    )
    op.execute(_MARK_INHERITED)
