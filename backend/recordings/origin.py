"""When, where and how a job really ran, and which of that may leave the store."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from backend.optimize.llm.options import ADMIN_URL
from backend.runtime.summary import with_true_summary
from backend.tasks.hardware import NO_GPU, label_in
from storage.records import DIGEST_ARTIFACT, Job, JobAttempt
from storage.store import Store

ORIGIN_ARTIFACT = "origin.json"
OF_AN_IMPORT = {ORIGIN_ARTIFACT, DIGEST_ARTIFACT}
"""The artifacts that importing adds, and that no recording may hold."""
V = TypeVar("V")

# Addresses may hold a password, and mean nothing elsewhere.
_PRIVATE = ("base_url", ADMIN_URL, "cluster", "llama_cpp", "converter", "hub_repo")
_ADDRESS = re.compile(r"""(?:\w+://|(?<=cluster at ))[^\s"\\]*[^\s"\\.,:;)]""")


@dataclass(frozen=True)
class Origin:
    kind: str
    task: str
    settings: Mapping[str, str | int | float | bool | None]
    state: str
    message: str
    created_at: float
    device: str
    stays: tuple[JobAttempt, ...]
    """The job's attempts, under the name that recordings store them by."""
    has_code: bool = True

    @property
    def title(self) -> str:
        return f"{self.kind} {self.task}".strip()

    @property
    def seconds(self) -> float:
        """Pauses between attempts are left out."""
        return sum(each.ended_at - each.started_at for each in self.stays)

    def moment_after(self, seconds: float) -> float:
        """The time of day at which it had run for so long."""
        for stay in self.stays:
            if stay is self.stays[-1] or seconds <= stay.ended_at - stay.started_at:
                return stay.started_at + seconds
            seconds -= stay.ended_at - stay.started_at
        return self.created_at

    def with_hosts_ending(self, suffix: str) -> "Origin":
        stays = (replace(x, hosts=tuple(host + suffix for host in x.hosts)) for x in self.stays)
        return replace(self, stays=tuple(stays))

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Origin":
        stays = (
            JobAttempt(x["started_at"], x["ended_at"], tuple(x["hosts"])) for x in data["stays"]
        )
        return cls(**{**data, "stays": tuple(stays)})


def origin_of(store: Store, job: Job) -> Origin:
    if job.is_recording:
        return Origin.from_dict(json.loads(store.artifacts.read_of_job(job.id, ORIGIN_ARTIFACT)))
    stays, message = tuple(store.jobs.attempts(job.id)), with_true_summary(store, job).message
    facts = job.state.value, message, job.created_at, _device_of(store, job)
    return Origin(job.kind, job.task, job.settings, *facts, stays)


def _device_of(store: Store, job: Job) -> str:
    """What judged its candidates, and what trained."""
    devices = []
    for first in store.results.of_job(job.id, 1):
        devices.append(f"the {(store.results.verdict(first.candidate_id) or {})['device']}")
    for run in store.runs.of_job(job.id):
        devices += [f"the {run.card['device']}"] if run.card.get("device") else []
    gpu = label_in(job.settings)
    return " and ".join(dict.fromkeys(devices)) or f"the {'CPU' if gpu == NO_GPU else gpu}"


def shareable_settings(settings: Mapping[str, V]) -> dict[str, V]:
    return {name: value for name, value in settings.items() if name not in _PRIVATE}


def scrubbed(text: str, home: Path) -> str:
    """Without addresses, and without the folders of the store and of its owner."""
    text = text.replace(f"{home}/", "KERNELFORGE_HOME/").replace(f"{Path.home()}/", "~/")
    return _ADDRESS.sub("ADDRESS", text)
