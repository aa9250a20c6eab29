"""The tables as they are today. Every change to them needs a migration."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

from storage.numbering import NextNumber

REVISION = "0009"

# SQLite numbers rows only for a key that is exactly INTEGER, which there has 64 bits.
Id = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _lasting_id(table: str) -> Column[int]:
    return Column("id", Id, primary_key=True, autoincrement=True, default=NextNumber(table))


# By table, the highest id when rows were last deleted. Under `DELETIONS`, how often that was.
DELETIONS = "deletions"
last_numbers = Table(
    "last_numbers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("heartbeat_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    _lasting_id("jobs"),
    Column("kind", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("stop_requested", Boolean, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("runner", Text),
    Column("progress", Double, nullable=False),
    Column("message", Text, nullable=False),
    Column("elapsed_seconds", Double, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("heartbeat_at", Double),
    Column("ended_at", Double),
    Column("needs_sandbox", Boolean),
    Index(None, "state"),
    Index(None, "kind", "task", "id"),
)

candidates = Table(
    "candidates",
    metadata,
    _lasting_id("candidates"),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("parent_id", Id, ForeignKey("candidates.id")),
    Column("proposer", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("entry", Text, nullable=False),
    Column("files", JSON, nullable=False),
    Index(None, "job_id"),
    Index(None, "job_id", "proposer"),
    Index(None, "parent_id"),
    Index(None, "digest"),
)

verdicts = Table(
    "verdicts",
    metadata,
    _lasting_id("verdicts"),
    Column("candidate_id", Id, ForeignKey("candidates.id"), nullable=False),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("task", Text, nullable=False),
    Column("variant", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("objective", Double),
    Column("reward", Double),
    Column("replayed", Boolean, nullable=False),
    Column("job_seconds", Double, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("data", JSON, nullable=False),
    Column("mark", Text),
    Column("is_by_hand", Boolean),
    Index(None, "candidate_id"),
    Index(None, "job_id", "objective"),
    Index(None, "task", "id"),
    Index(None, "task", "variant", "id"),
    Index(None, "task", "variant", "objective"),
    Index(None, "task", "variant", "is_by_hand", "id"),
    Index(None, "task", "variant", "is_by_hand", "objective"),
    Index(
        "ix_verdicts_trail",
        *("job_id", "id", "candidate_id", "objective", "job_seconds", "replayed", "mark"),
    ),
)

tallies = Table(
    "tallies",
    metadata,
    Column("job_id", Id, ForeignKey("jobs.id"), primary_key=True),
    *(Column(name, Text, primary_key=True) for name in ("task", "variant", "status")),
    Column("verdicts", BigInteger, nullable=False),
)

metrics = Table(
    "metrics",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("step", BigInteger, nullable=False),
    Column("value", Double, nullable=False),
    Column("created_at", Double, nullable=False),
    Index(None, "job_id", "name", "step"),
)

logs = Table(
    "logs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("text", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Index(None, "job_id", "id"),
)

artifacts = Table(
    "artifacts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("candidate_id", Id, ForeignKey("candidates.id")),
    Column("name", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Index(None, "job_id", "name"),
    Index(None, "candidate_id"),
)

samples = Table(
    "samples",
    metadata,
    _lasting_id("samples"),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("number", Integer, nullable=False),
    Column("parent_id", Id, ForeignKey("candidates.id")),
    Column("model", Text, nullable=False),
    Column("temperature", Double),
    Column("input_tokens", Integer),
    Column("output_tokens", Integer),
    Column("seconds", Double, nullable=False),
    Column("digest", Text),
    Column("flaw", Text),
    Column("created_at", Double, nullable=False),
    Column("feedback", Text),
    Column("texts", JSON, nullable=False),
    Index(None, "job_id", "attempt", "number", unique=True),
)

runs = Table(
    "runs",
    metadata,
    _lasting_id("runs"),
    Column("name", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("card", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Index(None, "name", unique=True),
)

steps = Table(
    "steps",
    metadata,
    _lasting_id("steps"),
    Column("run_id", Id, ForeignKey("runs.id"), nullable=False),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("stage", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("metrics", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("completions", JSON, nullable=False),
    Index(None, "run_id", "id"),
    Index(None, "run_id", "stage", "number", unique=True),
)

devices = Table(
    "devices",
    metadata,
    Column("id", Id, primary_key=True),
    Column("host", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("card", JSON, nullable=False),
    Index(None, "host", "key", unique=True),
)

# What is averaged over a stretch of time. Energy is summed, and throttle reasons are joined.
LEVELS = (
    *("utilization", "memory_bytes", "memory_activity", "watts", "celsius", "sm_megahertz"),
    *("memory_megahertz", "sent_bytes_per_second", "received_bytes_per_second", "workers"),
)

# A thinned row also keeps each level's spike: its lowest for a clock, and otherwise its highest.
SPIKES = {name: f"{name}_spike" for name in LEVELS}

readings = Table(
    "readings",
    metadata,
    Column("device_id", Id, ForeignKey("devices.id"), primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Column("seconds", Integer, nullable=False),
    *(Column(name, Double) for name in (*LEVELS, *SPIKES.values(), "joules")),
    Column("throttle", BigInteger),
    sqlite_with_rowid=False,
)

stints = Table(
    "stints",
    metadata,
    Column("job_id", Id, ForeignKey("jobs.id"), primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("runner", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("other_hosts", Text),  # Each between newlines, so that LIKE can find it.
)

profiles = Table(
    "profiles",
    metadata,
    Column("id", Id, primary_key=True),
    Column("candidate_id", Id, ForeignKey("candidates.id"), nullable=False),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("created_at", Double, nullable=False),
    Column("data", JSON, nullable=False),
    Index(None, "candidate_id"),
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", Id, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("kind", "subject", "message")),
    *(Column(name, Double, nullable=False) for name in ("first_at", "last_at")),
    Index(None, "last_at"),
)

NUMBERED_ONCE = jobs, candidates, verdicts, samples, runs, steps
