"""What queries return: plain immutable rows. Times are Unix seconds on the database's clock."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

PERSON, AGENT, POLICY = "person", "agent", "policy"
"""Who gave a candidate, where it was none of the catalog's proposers."""
RECORDING = "recording"
"""The kind of a job that was imported. No worker knows it."""
DIGEST_ARTIFACT = "recording.sha256"
"""By it, a recording that has been imported is known again."""


def recording_suffix(job_id: int | str) -> str:
    """What ends the names of an imported recording's hosts and runs."""
    return f" ({RECORDING} {job_id})"


class Mark(StrEnum):
    """Why a verdict is not ranked."""

    IMPORTED = "imported"
    OVERTURNED = "overturned"
    DELETED = "deleted"
    """Its job was deleted, but another job's candidates descend from it."""


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"

    @property
    def active(self) -> bool:
        return self in (JobState.QUEUED, JobState.RUNNING)

    @property
    def resumable(self) -> bool:
        return self in (JobState.FAILED, JobState.STOPPED, JobState.INTERRUPTED)


@dataclass(frozen=True)
class Job:
    id: int
    kind: str
    task: str
    settings: Mapping[str, Any]
    state: JobState
    stop_requested: bool
    attempt: int
    """Goes up with each claim. A runner may write only while the job is still at its attempt."""
    runner: str | None
    progress: float
    message: str
    elapsed_seconds: float
    """Time spent running, over all attempts."""
    created_at: float
    heartbeat_at: float | None
    ended_at: float | None
    needs_sandbox: bool | None = None
    """A remote visitor asked for it, so it must not run where candidates are unconfined."""

    @property
    def is_recording(self) -> bool:
        return self.kind == RECORDING

    @property
    def title(self) -> str:
        """Some kinds have no task."""
        return f"{self.kind} {self.task}".strip()


@dataclass(frozen=True)
class Worker:
    id: str
    host: str
    pid: int
    started_at: float
    heartbeat_at: float


@dataclass(frozen=True)
class NewCandidate:
    entry: str
    files: Mapping[str, str]
    digest: str
    proposer: str
    parent_id: int | None = None


@dataclass(frozen=True, kw_only=True)
class StoredCandidate(NewCandidate):
    id: int
    job_id: int
    created_at: float


@dataclass(frozen=True)
class Result:
    """A candidate's verdict in brief."""

    candidate_id: int
    job_id: int
    parent_id: int | None
    proposer: str
    status: str
    objective: float | None
    reward: float | None
    replayed: bool
    job_seconds: float
    created_at: float
    entry: str = ""
    mark: str | None = None
    variant: str = ""


@dataclass(frozen=True)
class LogLine:
    id: int
    text: str
    created_at: float


@dataclass(frozen=True)
class NewSample:
    """One reply of a language model."""

    attempt: int
    number: int
    parent_id: int | None
    model: str
    temperature: float | None
    input_tokens: int | None
    """None if the endpoint does not tell."""
    output_tokens: int | None
    seconds: float
    digest: str | None
    """Its candidate's digest. Samples with the same code share one candidate and its verdict."""
    flaw: str | None
    """Why it has no candidate."""


@dataclass(frozen=True)
class Sample(NewSample):
    id: int
    job_id: int
    created_at: float
    feedback: str | None
    """What the next prompt says of it. None until it is judged."""


@dataclass(frozen=True)
class SampleTexts:
    prompt: str
    reply: str
    thinking: str
    code: str | None


@dataclass(frozen=True)
class Run:
    """One model's training, over any number of jobs."""

    id: int
    name: str
    task: str
    job_id: int
    """The latest."""
    card: Mapping[str, Any]
    created_at: float


class Stage(StrEnum):
    WARM_START = "warm_start"
    GRPO = "grpo"
    ASSESSMENT = "assessment"
    """Fresh samples that nothing is learnt from. Like the next, it has its GRPO step's number."""
    FINAL = "final"
    EPISODE = "episode"
    """An OpenEnv episode, played by somebody else's trainer."""


@dataclass(frozen=True)
class Step:
    job_id: int
    stage: str
    number: int
    metrics: Mapping[str, float]


@dataclass(frozen=True)
class StoredStep(Step):
    id: int
    created_at: float


HOST = "host"
PROCESSES = "processes"
"""The part of a GPU's card that says who is using it now."""


@dataclass(frozen=True)
class Device:
    id: int
    host: str
    key: str
    """A GPU's UUID, or `HOST` for the machine itself."""
    card: Mapping[str, Any]
    read_at: int | None


@dataclass(frozen=True)
class HostAttempt:
    """One attempt at a job, as one host saw it. It ends at its last heartbeat."""

    job_id: int
    kind: str
    task: str
    host: str
    started_at: float
    ended_at: float


@dataclass(frozen=True)
class JobAttempt:
    """One attempt at a job, with every host that worked for it."""

    started_at: float
    ended_at: float
    hosts: tuple[str, ...]


class AlertKind(StrEnum):
    THROTTLING = "throttling"
    LOST_GPU = "lost GPU"
    SILENT_WORKER = "silent worker"
    COLLAPSED_REWARD = "collapsed reward"


@dataclass(frozen=True)
class Alert:
    kind: str
    subject: str
    """The device, worker or run."""
    message: str
    first_at: float
    last_at: float
