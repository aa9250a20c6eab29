"""Workers, jobs, candidates, verdicts, metrics, logs and artifacts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(host=sa.Text, pid=sa.Integer, started_at=sa.Double, heartbeat_at=sa.Double),
    )
    _create(
        "jobs",
        *_required(kind=sa.Text, task=sa.Text, settings=sa.JSON, state=sa.Text),
        *_required(stop_requested=sa.Boolean, attempt=sa.Integer),
        *_required(progress=sa.Double, message=sa.Text, elapsed_seconds=sa.Double),
        sa.Column("runner", sa.Text),
        sa.Column("heartbeat_at", sa.Double),
        sa.Column("ended_at", sa.Double),
    )
    _create(
        "candidates",
        _reference("job_id", "jobs"),
        _reference("parent_id", "candidates", nullable=True),
        *_required(proposer=sa.Text, digest=sa.Text, entry=sa.Text, files=sa.JSON),
    )
    _create(
        "verdicts",
        _reference("candidate_id", "candidates"),
        _reference("job_id", "jobs"),
        *_required(task=sa.Text, variant=sa.Text, status=sa.Text),
        sa.Column("objective", sa.Double),
        sa.Column("reward", sa.Double),
        *_required(replayed=sa.Boolean, job_seconds=sa.Double, data=sa.JSON),
    )
    _create(
        "metrics",
        _reference("job_id", "jobs"),
        *_required(name=sa.Text, step=sa.BigInteger, value=sa.Double),
    )
    _create("logs", _reference("job_id", "jobs"), *_required(text=sa.Text))
    _create(
        "artifacts",
        _reference("job_id", "jobs"),
        _reference("candidate_id", "candidates", nullable=True),
        *_required(name=sa.Text, sha256=sa.Text, size=sa.BigInteger),
    )
    for table, *columns in (
        ("jobs", "state"),
        ("candidates", "job_id"),
        ("verdicts", "candidate_id"),
        ("verdicts", "job_id", "objective"),
        ("verdicts", "task", "variant", "objective"),
        ("metrics", "job_id", "name", "step"),
        ("logs", "job_id", "id"),
        ("artifacts", "candidate_id"),
    ):
        op.create_index("_".join(("ix", table, *columns)), table, columns)


def _create(table: str, *columns: sa.Column[Any]) -> None:
    key = sa.Column("id", _ID, primary_key=True)
    op.create_table(table, key, *_required(created_at=sa.Double), *columns)


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, type_, nullable=False) for name, type_ in types.items()]


def _reference(name: str, table: str, *, nullable: bool = False) -> sa.Column[Any]:
    return sa.Column(name, _ID, sa.ForeignKey(f"{table}.id"), nullable=nullable)
