"""Devices, their readings, and when each job ran where."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_LEVELS = (
    *("utilization", "memory_bytes", "memory_activity", "watts", "celsius", "sm_megahertz"),
    *("memory_megahertz", "sent_bytes_per_second", "received_bytes_per_second", "workers"),
)


def upgrade() -> None:
    op.create_table(
        "devices",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("card", sa.JSON, nullable=False),
    )
    op.create_index("ix_devices_host_key", "devices", ["host", "key"], unique=True)
    op.create_table(
        "readings",
        sa.Column("device_id", _ID, sa.ForeignKey("devices.id"), primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True),
        sa.Column("seconds", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Double) for name in (*_LEVELS, "joules")),
        sa.Column("throttle", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "stints",
        sa.Column("job_id", _ID, sa.ForeignKey("jobs.id"), primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True),
        sa.Column("runner", sa.Text, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double),
    )
