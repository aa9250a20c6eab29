"""An agent's attempts on one workload. They form one job, which runs as long as the connection."""

import threading
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass, field

from backend.runtime.context import JobContext, JobHaltedError
from backend.runtime.evaluation import Evaluation
from backend.runtime.executor import Executor
from backend.runtime.records import as_record
from backend.runtime.summary import summary_of_search
from backend.service.request import Request
from backend.service.service import Service
from storage.records import AGENT
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.verdict import Verdict

POLL_SECONDS = 0.1


@dataclass
class ToolCall:
    """What the thread that does a call shares with the one that answers the client."""

    doing: str = "waiting for an earlier call"
    cancelled: threading.Event = field(default_factory=threading.Event)

    def watch(self, doing: str, passed: int = 0) -> None:
        self.doing = doing


class AgentRun:
    def __init__(self, service: Service, request: Request, executor: Executor) -> None:
        self._cleanup, self._open, self._closing = ExitStack(), threading.Event(), threading.Event()
        running = service.running(service.claim(request), executor, self._stay_open)
        self._runner = self._cleanup.enter_context(running)
        self._context, self.kit = self._runner.context, request.kit
        self.id = self._context.job.id
        self._last: int | None = None
        self._attempts = 0
        while not self._open.wait(POLL_SECONDS):
            if self.has_ended:
                raise InputError(f"job {self.id} could not start: {self._context.message}")

    @property
    def has_ended(self) -> bool:
        """As when somebody has stopped it on a page."""
        return bool(self._context.halted_as) or self._runner.wait(0)

    def judge(
        self, candidate: Candidate, parent_id: int | None, call: ToolCall
    ) -> tuple[int, Verdict]:
        """Returns its number too. With no parent, it follows the attempt before it."""
        context, objective = self._context, self.kit.task.objective
        record = as_record(candidate, AGENT, parent_id or self._last)
        future = context.start_evaluating(record, call.watch)
        try:
            while not context.wait_briefly([future]):
                if call.cancelled.is_set():
                    raise CancelledError
            evaluation = context.evaluation_of(future)
        except CancelledError:
            context.executor.cancel()
            evaluation = Evaluation(self.kit.task.not_evaluated("the agent cancelled it"))
        except JobHaltedError:
            raise InputError(f"job {self.id} was stopped; evaluate again for a new run") from None
        self._last, verdict = context.keep(record, evaluation), evaluation.verdict
        self._attempts += 1
        best = context.store.results.best_of_job(self.id)
        least = best.objective if best else None
        context.message = summary_of_search(self._attempts, least, objective)
        context.log(f"Candidate {self._last} is {verdict.status}: {verdict.message}")
        return self._last, verdict

    def close(self) -> None:
        self._closing.set()
        self._runner.wait()
        self._cleanup.close()

    def _stay_open(self, context: JobContext) -> None:
        self._open.set()
        while not self._closing.wait(POLL_SECONDS):
            context.check_halt()
