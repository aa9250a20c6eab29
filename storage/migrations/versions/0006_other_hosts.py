"""The other hosts that worked for a job."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("stints", sa.Column("other_hosts", sa.Text))
