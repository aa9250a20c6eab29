"""Which of a cluster's workers may judge for a job."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from distributed import Client

from backend.catalog import input_files, task_settings
from backend.cluster import station
from backend.cluster.options import ClusterError
from backend.hardware import NO_GPU
from verification.sandbox import confinement
from verification.verdict import VERIFIER_VERSION


@dataclass(frozen=True)
class Member:
    host: str
    slots: int


class Roster:
    """Its members all have one model of GPU, or none, so that their results can be ranked."""

    def __init__(
        self, client: Client, task: str, settings: Mapping[str, object], log: Callable[[str], None]
    ) -> None:
        self._client, self._log = client, log
        self._question = task, settings.get("device")
        self._files = input_files(task_settings(task, settings))
        self._seen: set[str] = set()
        self.members: dict[str, Member] = {}
        self.refusals: list[str] = []
        self.gpu_model = ""
        self._tell_hosts: Callable[[set[str]], None] = lambda _: None
        self.refresh()
        if not self.members:
            why = self.refusals[0] if self.refusals else "start one with `dask worker`"
            raise ClusterError(f"the cluster has no worker that can be used: {why}")

    def refresh(self) -> None:
        present = set(self._client.nthreads())
        for address in self.members.keys() - present:
            self._log(f"The worker {address} is gone. What it was evaluating runs again.")
        self.members = {address: x for address, x in self.members.items() if address in present}
        if new := sorted(present - self._seen):
            self._admit(new)
            self.tell_hosts_to(self._tell_hosts)
        self._seen = present

    def tell_hosts_to(self, listener: Callable[[set[str]], None]) -> None:
        """Now, and whenever workers join."""
        self._tell_hosts = listener
        listener({each.host for each in self.members.values()})

    def _admit(self, addresses: list[str]) -> None:
        answers = self._ask(addresses, station.introduce, *self._question)
        fit = {address: x for address, x in answers.items() if self._accepts(address, _flaw_in(x))}
        self.gpu_model = self.gpu_model or _commonest_gpu(list(fit.values()))
        fit = {
            address: each
            for address, each in fit.items()
            if self._accepts(address, self._other_gpu(each["gpu"]))
        }
        receipts = self._ask(list(fit), station.receive, self._files) if fit and self._files else {}
        for address, each in fit.items():
            if self._accepts(address, receipts.get(address)):
                self.members = self.members | {address: Member(each["host"], each["slots"])}

    def _other_gpu(self, gpu: str) -> str | None:
        return None if gpu == self.gpu_model else f"its GPU is {gpu}, not {self.gpu_model}"

    def _accepts(self, address: str, flaw: object) -> bool:
        if flaw:
            self.refusals.append(f"{address} is refused, as {flaw}")
            self._log(f"The worker {self.refusals[-1]}.")
        return not flaw

    def _ask(self, addresses: list[str], function: Any, *arguments: object) -> dict[str, Any]:
        answers = self._client.run(function, *arguments, workers=addresses, on_error="return")
        return dict(answers)


def _flaw_in(answer: Any) -> str | None:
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
