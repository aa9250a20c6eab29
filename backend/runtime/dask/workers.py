"""Which of a cluster's workers may judge for a job."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from distributed import Client

from backend.catalog import input_files, task_settings
from backend.runtime.dask import dask_worker
from backend.runtime.dask.connection import ClusterError, ask_each
from backend.tasks.hardware import NO_GPU
from verification.core.verdict import VERIFIER_VERSION
from verification.sandbox import confinement

_ANSWER_SECONDS, _SENDING_SECONDS, _ASK_AGAIN_SECONDS = 10, 120, 60


@dataclass(frozen=True)
class Member:
    host: str
    slots: int


class EligibleWorkers:
    """Its members all have one model of GPU, or none, so that their results can be ranked."""

    def __init__(
        self, client: Client, task: str, settings: Mapping[str, object], log: Callable[[str], None]
    ) -> None:
        self.client, self._log = client, log
        self._question = task, settings.get("device")
        self._files = input_files(task_settings(task, settings))
        self._ask_again: dict[str, float] = {}
        """When, for each that was refused."""
        self.members: dict[str, Member] = {}
        self.refusals: list[str] = []
        self.gpu_model = ""
        self._tell_hosts: Callable[[set[str]], None] = lambda _: None
        self.refresh()
        if not self.members:
            why = self.refusals[0] if self.refusals else "start one with `dask worker`"
            raise ClusterError(f"the cluster has no worker that can be used: {why}")

    def refresh(self) -> None:
        present = set(self.client.nthreads())
        for address in self.members.keys() - present:
            self._log(f"The worker {address} is gone. What it was evaluating runs again.")
        self.members = {address: x for address, x in self.members.items() if address in present}
        now = time.monotonic()
        self._ask_again = {x: at for x, at in self._ask_again.items() if at > now and x in present}
        if new := sorted(present - self.members.keys() - self._ask_again.keys()):
            self._admit(new)
            self.tell_hosts_to(self._tell_hosts)

    def tell_hosts_to(self, listener: Callable[[set[str]], None]) -> None:
        """Now, and whenever workers join."""
        self._tell_hosts = listener
        listener({each.host for each in self.members.values()})

    def _admit(self, addresses: list[str]) -> None:
        answers = ask_each(
            self.client, addresses, _ANSWER_SECONDS, dask_worker.introduce, *self._question
        )
        fit = {address: x for address, x in answers.items() if self._accepts(address, _flaw_in(x))}
        self.gpu_model = self.gpu_model or _commonest_gpu(list(fit.values()))
        fit = {
            address: each
            for address, each in fit.items()
            if self._accepts(address, self._other_gpu(each["gpu"]))
        }
        receipts = ask_each(
            self.client,
            fit if self._files else (),
            _SENDING_SECONDS,
            dask_worker.receive,
            self._files,
        )
        for address, each in fit.items():
            if self._accepts(address, receipts.get(address) and repr(receipts[address])):
                self.members = self.members | {address: Member(each["host"], each["slots"])}

    def _other_gpu(self, gpu: str) -> str | None:
        return None if gpu == self.gpu_model else f"its GPU is {gpu}, not {self.gpu_model}"

    def _accepts(self, address: str, flaw: object) -> bool:
        if flaw:
            self._ask_again[address] = time.monotonic() + _ASK_AGAIN_SECONDS
            if (refusal := f"{address} is refused, as {flaw}") not in self.refusals:
                self.refusals.append(refusal)
                self._log(f"The worker {refusal}.")
        return not flaw


def _flaw_in(answer: Any) -> str | None:
    if isinstance(answer, TimeoutError):
        return "it does not answer"
    if isinstance(answer, ClusterError):
        return str(answer)
    if isinstance(answer, Exception):
        return f"KernelForge does not run there: {answer!r}"
    if (theirs := answer.get("verifier_version")) != VERIFIER_VERSION:
        return f"its verifier is version {theirs}, and ours is {VERIFIER_VERSION}"
    if confinement().active and not answer["is_confined"]:
        return "candidates would run unconfined there; see `kernelforge doctor` on that host"
    return None


def _commonest_gpu(answers: list[Any]) -> str:
    gpus = Counter(each["gpu"] for each in answers if each["gpu"] != NO_GPU)
    return gpus.most_common(1)[0][0] if gpus else NO_GPU * bool(answers)
