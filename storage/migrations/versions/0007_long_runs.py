"""What keeps a large store quick, spikes, marks on verdicts, and jobs that need the sandbox."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_LEVELS = (
    *("utilization", "memory_bytes", "memory_activity", "watts", "celsius", "sm_megahertz"),
    *("memory_megahertz", "sent_bytes_per_second", "received_bytes_per_second", "workers"),
)
_KEY = "job_id, task, variant, status"
_TRAIL = ["job_id", "id", "candidate_id", "objective", "job_seconds", "replayed", "mark"]


def upgrade() -> None:
    op.add_column("jobs", sa.Column("needs_sandbox", sa.Boolean))
    op.add_column("verdicts", sa.Column("mark", sa.Text))
    op.add_column("verdicts", sa.Column("is_by_hand", sa.Boolean))
    op.execute(
        "UPDATE verdicts SET is_by_hand = TRUE "
        "WHERE candidate_id IN (SELECT id FROM candidates WHERE proposer = 'person')"
    )
    op.create_table(
        "tallies",
        sa.Column("job_id", _ID, sa.ForeignKey("jobs.id"), primary_key=True),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("task", "variant", "status")),
        sa.Column("verdicts", sa.BigInteger, nullable=False),
    )
    op.execute(
        f"INSERT INTO tallies ({_KEY}, verdicts) "
        f"SELECT {_KEY}, count(*) FROM verdicts GROUP BY {_KEY}"
    )
    for level in _LEVELS:
        op.add_column("readings", sa.Column(f"{level}_spike", sa.Double))
    op.create_index("ix_verdicts_trail", "verdicts", _TRAIL)
    for table, *columns in (
        ("jobs", "kind", "task", "id"),
        ("candidates", "parent_id"),
        ("candidates", "digest"),
        ("candidates", "job_id", "proposer"),
        ("verdicts", "task", "id"),
        ("verdicts", "task", "variant", "id"),
        ("verdicts", "task", "variant", "is_by_hand", "id"),
        ("verdicts", "task", "variant", "is_by_hand", "objective"),
        ("artifacts", "job_id", "name"),
        ("steps", "run_id", "id"),
    ):
        op.create_index("_".join(("ix", table, *columns)), table, columns)
