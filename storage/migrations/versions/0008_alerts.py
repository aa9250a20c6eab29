"""Alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "subject", "message")),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("first_at", "last_at")),
    )
    op.create_index("ix_alerts_last_at", "alerts", ["last_at"])
