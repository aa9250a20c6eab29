"""What a language model was asked, and what it replied."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "samples",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("job_id", _ID, sa.ForeignKey("jobs.id"), nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("parent_id", _ID, sa.ForeignKey("candidates.id")),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("temperature", sa.Double),
        sa.Column("input_tokens", sa.Integer),
        sa.Column("output_tokens", sa.Integer),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("digest", sa.Text),
        sa.Column("flaw", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("feedback", sa.Text),
        sa.Column("texts", sa.JSON, nullable=False),
    )
    op.create_index(
        "ix_samples_job_id_attempt_number", "samples", ["job_id", "attempt", "number"], unique=True
    )
