"""Has a long search's best plan superoptimized, once, beside the search itself."""

import time
from concurrent.futures import Future

from backend.optimize.proposer import Trial
from backend.runtime.context import JobContext
from backend.tasks.kit import Superoptimized
from verification.core.candidate import Candidate

# It takes a core for many seconds, which a young search spends better on trials.
_WAIT_SECONDS = 90


class Superoptimization:
    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._work, self._since = context.kit.search.superoptimize, time.monotonic()
        self._future: Future[Superoptimized] | None = None
        self.trials: list[Trial] = []
        """Of plans, until it is done. A resumed job may have tried some with its rewrites."""

    @property
    def is_running(self) -> bool:
        return self._future is not None

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda each: each.rank)

    def observe(self, trial: Trial) -> None:
        plans = self._context.kit.search.plans
        if (self._work or self._future) and plans and plans.is_plan(trial.candidate):
            self.trials.append(trial)

    def start_when_due(self) -> None:
        is_due = time.monotonic() - self._since >= _WAIT_SECONDS
        if is_due and self._work and self.trials and self.best.objective:
            self._future = self._context.executor.submit(self._work, self.best.candidate)
            self._work = None

    def take_result(self) -> Candidate | None:
        if not (self._future and self._future.done()):
            return None
        future, self._future = self._future, None
        try:
            candidate, report = future.result()
        except ChildProcessError as error:
            self._context.log(f"The search goes on without the superoptimizer: {error}")
            return None
        self._context.log(report)
        return candidate
