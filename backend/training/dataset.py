"""The job that gathers verified examples, evenly over a task's levels, as chat-format JSONL."""

import json
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field

from backend.catalog import task_settings
from backend.optimize.proposer import Proposal, Trial
from backend.optimize.search import SearchProposer
from backend.runtime.context import JobContext
from backend.runtime.errors import JobFailedError
from backend.runtime.evaluation import Evaluation
from backend.runtime.records import DATASET_ARTIFACT, as_candidate, as_record, verdict_of
from backend.training.actions import CodeAction, PlanAction
from backend.training.options import DatasetOptions
from storage.records import NewCandidate
from verification.core.candidate import Candidate
from verification.core.options import read_options
from verification.core.verdict import Status, Verdict

_OTHERS = "other"
_HISTORY, _LONGEST_EXAMPLE, _MOST_FAILURES_IN_A_ROW = 2000, 40_000, 20


@dataclass
class _Level:
    name: str
    search: SearchProposer | None
    history: deque[Trial] = field(default_factory=deque)
    rows: list[str] = field(default_factory=list)
    under_way: int = 0
    untried: list[Candidate] = field(default_factory=list)


def run(context: JobContext) -> None:
    _Gathering(context).run()


class _Gathering:
    def __init__(self, context: JobContext) -> None:
        self._context, self._kit = context, context.kit
        self._wanted = read_options(DatasetOptions, context.job.settings).count
        self._spaces = self._kit.search.levels()
        self._levels = {
            name: _Level(name, SearchProposer(space, space.start))
            for name, space in self._spaces.items()
        }
        self._levels[_OTHERS] = _Level(_OTHERS, None)
        self._in_flight: dict[Future[Evaluation], tuple[_Level, NewCandidate]] = {}
        self._answers: set[str] = set()
        self._failures = 0

    @property
    def _rows(self) -> list[str]:
        return [row for level in self._levels.values() for row in level.rows]

    def run(self) -> None:
        context = self._context
        self._recall_history()
        known = {each.candidate.digest for each in self._levels[_OTHERS].history}
        # Where the levels are plans, the examples are the only code that a new store has.
        examples = self._kit.starters().values() if self._kit.search.plans else ()
        self._levels[_OTHERS].untried = [
            each
            for each in examples
            if self._level_of(each) is self._levels[_OTHERS] and each.digest not in known
        ]
        while len(self._rows) < self._wanted and (self._fill() or self._in_flight):
            for future in context.wait_briefly(self._in_flight) if self._in_flight else ():
                self._take(future)
            context.progress = len(self._rows) / self._wanted
            context.message = f"{len(self._rows):,} verified examples"
        if len(self._rows) < self._wanted:
            context.log(f"There are only {len(self._rows):,} different examples to be had.")
        context.store.artifacts.attach(context.job, DATASET_ARTIFACT, "".join(self._rows).encode())

    def _recall_history(self) -> None:
        """The fastest first. A resumed job finds its own results here too."""
        store, task = self._context.store, self._kit.task
        for result in store.results.fastest(task.name, task.variant, max(_HISTORY, self._wanted)):
            stored, verdict = (
                store.results.candidate(result.candidate_id),
                verdict_of(store, result.candidate_id),
            )
            if (
                stored
                and verdict
                and verdict.verifier_version >= task.trusted_since
                and len(stored.files) == 1
            ):
                trial = Trial(stored.id, as_candidate(stored), result.objective, verdict)
                level = self._level_of(trial.candidate)
                level.history.append(trial)
                if level.search:
                    level.search.observe(trial)

    def _level_of(self, candidate: Candidate) -> _Level:
        holding = (
            name for name, space in self._spaces.items() if space.knobs_of(candidate) is not None
        )
        return self._levels[next(holding, _OTHERS)]

    def _fill(self) -> bool:
        """Give the level with the fewest one more. Returns whether any had one."""
        if (
            len(self._in_flight) >= self._context.executor.width
            or len(self._rows) + len(self._in_flight) >= self._wanted
        ):
            return False
        for level in sorted(
            self._levels.values(), key=lambda each: len(each.rows) + each.under_way
        ):
            if level.history:
                trial = level.history.popleft()
                assert trial.verdict
                self._add(level, trial.candidate, trial.verdict, "history")
                return True
            if level.untried:
                self._start(level, Proposal(level.untried.pop(), None))
                return True
            if level.search and (proposal := level.search.propose()):
                self._start(level, proposal)
                return True
            if level.under_way:
                return False  # Its search is waiting for that result.
        return False

    def _start(self, level: _Level, proposal: Proposal) -> None:
        candidate = as_record(proposal.candidate, "search", proposal.parent_id)
        self._in_flight[self._context.start_evaluating(candidate)] = level, candidate
        level.under_way += 1

    def _take(self, future: Future[Evaluation]) -> None:
        level, record = self._in_flight.pop(future)
        number, verdict = self._context.record(record, future)
        level.under_way -= 1
        if level.search:
            level.search.observe(
                Trial(number, as_candidate(record), self._kit.task.objective.of(verdict))
            )
        self._failures = 0 if verdict.correct else self._failures + 1
        if verdict.correct:
            self._add(
                level, as_candidate(record), verdict, "search" if record.parent_id else "level"
            )
        elif verdict.status is Status.NOT_EVALUATED or self._failures >= _MOST_FAILURES_IN_A_ROW:
            raise JobFailedError(f"examples cannot be verified: {verdict.message}")

    def _add(self, level: _Level, candidate: Candidate, verdict: Verdict, source: str) -> None:
        plans = self._kit.search.plans
        if plans and plans.is_plan(candidate):
            action, kind = PlanAction(plans), "plan"
            prompts, answer = action.prompts, action.answer_for(plans.candidate_of(candidate.code))
        else:
            writing, kind = CodeAction(self._kit), "code"
            prompts, answer = writing.prompts, writing.fenced(candidate.code)
        # Plans that differ only in dials without effect give one program.
        essence = json.dumps([level.name, verdict.metrics]) if kind == "plan" else answer
        if essence not in self._answers and len(answer) <= _LONGEST_EXAMPLE:
            question = prompts[len(self._answers) % len(prompts)]
            messages = [
                {"role": "user", "content": question},
                {"role": "assistant", "content": answer},
            ]
            about: dict[str, object] = {
                "task": verdict.task,
                "action": kind,
                "level": level.name,
                "source": source,
            }
            about["settings"] = task_settings(verdict.task, self._context.job.settings)
            self._answers.add(essence)
            level.rows.append(
                json.dumps({"messages": messages, **about, "verdict": verdict.to_dict()}) + "\n"
            )
