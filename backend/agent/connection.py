"""What one agent can ask for. Like a page, it gets all its work done through the service."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path

from backend.agent import answers
from backend.agent.run import POLL_SECONDS, AgentRun, ToolCall
from backend.catalog import TASKS, is_task_name, resolve_task
from backend.check.job import result_of
from backend.check.sources import CheckSources
from backend.explorer.record import exploration_of
from backend.explorer.sources import ExplorerSources
from backend.leaderboard import leaderboard_of
from backend.optimize.mistakes import mistakes_on
from backend.runtime.executor import LocalExecutor
from backend.runtime.records import as_candidate
from backend.service.permissions import Agent
from backend.service.request import Request
from backend.service.service import Service
from backend.tasks.kit import Sources
from storage.records import Job, JobState, StoredCandidate
from storage.store import Store
from verification.core.candidate import MAX_BYTES, Candidate
from verification.core.errors import InputError

Options = Mapping[str, object]
Files = Mapping[str, str]

_VERDICT = "verdict"


class Connection:
    """Its methods raise `InputError`. Those that take a `ToolCall` wait for one another."""

    def __init__(self, store: Store, problems: Sequence[Path] = ()) -> None:
        """`problems` are the admin's files, which become tasks under their names."""
        self.author: str | None = None
        self._store, self._service = store, Service(store, Agent())
        self._problems = {path.stem: self._kept(path.stem, path) for path in problems}
        self._runs: dict[str, AgentRun] = {}
        self._turn, self._executor = threading.Lock(), LocalExecutor(quick=True)
        self._executor.warm_up()

    def close(self) -> None:
        self._executor.cancel()
        with self._turn:
            for run in self._runs.values():
                run.close()
            self._executor.close()

    def list_tasks(self) -> str:
        shipped = (x for name, entry in TASKS.items() for x in entry.problems or [name])
        kits = {name: self._request(name, {}).kit for name in (*self._problems, *shipped)}
        return "\n".join(
            f"{name}: {TASKS[kit.task.name].summary}. Ranked by {kit.task.objective.unit}"
            for name, kit in kits.items()
        )

    def get_task(self, task: str, options: Options, problem: str | None) -> str:
        if problem is not None:
            self._problems[task] = self._kept(task, problem)
        request = self._request(task, options)
        own = (x for x in TASKS[request.task].options if x.has_flag and x.name != "level")
        return answers.about_task(request.kit, own, mistakes_on(self._store, request.task))

    def evaluate(
        self,
        call: ToolCall,
        task: str,
        code: str,
        files: Files,
        options: Options,
        parent: int | None,
    ) -> str:
        request = self._request(task, options)
        candidate = _candidate_of(request.kit, code, files)
        request = self._request(task, {**options, **request.kit.settings_for(candidate)})
        parent_id = self._stored(parent).id if parent else None
        with self._taking_turn(call):
            key = json.dumps([request.task, request.settings])
            if key not in self._runs or self._runs[key].has_ended:
                self._runs[key] = AgentRun(self._service, request, self._executor)
            run = self._runs[key]
            number, verdict = run.judge(candidate, parent_id, call)
        best = self._store.results.best_of_job(run.id)
        return answers.about_verdict(number, candidate, verdict, run.kit, best)

    def check(self, call: ToolCall, code: str, files: Files, options: Options) -> str:
        program = _candidate_of(CheckSources(), code, files)
        job, number = self._run_job(call, Request("check", "", options, program))
        return answers.about_check(number, result_of(self._store, job))

    def explore(self, call: ToolCall, source: str | int, files: Files, options: Options) -> str:
        if isinstance(source, int):
            request = Request("explore", "", options, as_candidate(self._stored(source)), source)
        else:
            request = Request(
                "explore", "", options, _candidate_of(ExplorerSources(), source, files)
            )
        job, number = self._run_job(call, request)
        found = exploration_of(self._store, job.id)
        if not found or not (found.failure or job.state is JobState.FINISHED):
            raise InputError(f"job {job.id} {job.state}: {job.message}")
        return answers.about_exploration(number, found)

    def best(self, task: str, options: Options) -> str:
        judge = self._request(task, options).kit.task
        board = leaderboard_of(self._store, judge.name, judge.variant)
        first = (as_candidate(self._stored(x.result.candidate_id)) for x in board.entries)
        return answers.about_board(board, judge.objective, next(first, None))

    def details(self, number: int, part: str | None, start: int) -> str:
        store, stored = self._store, self._stored(number)
        verdict, made = store.results.verdict(number), store.artifacts.hashes_of(stored)
        parts = dict.fromkeys([*[_VERDICT] * bool(verdict), *stored.files, *made])
        if part is None:
            return f"Candidate {number} has these parts: {', '.join(parts)}"
        if part not in parts:
            raise InputError(f"candidate {number} has no {part!r}, but: {', '.join(parts)}")
        if part in stored.files or part not in made:
            return answers.page_of(stored.files.get(part) or json.dumps(verdict), start)
        return answers.page_of(
            store.artifacts.content_of(made[part]).decode(errors="replace"), start
        )

    def _request(self, task: str, options: Options) -> Request:
        name = self._problems.get(task, task)
        self._service.check(request := Request("agent", name, {**options, "author": self.author}))
        return request

    def _kept(self, name: str, problem: Path | str) -> str:
        """The path of the store's copy."""
        if is_task_name(name):
            raise InputError(
                f"{name!r} cannot name a problem of your own, as it names another task"
            )
        task, settings = resolve_task(file := f"{name}.py", {})
        (option,) = (each for each in TASKS[task].options if each.name in settings)
        if isinstance(problem, Path):
            return str(self._store.inputs.keep(option.read_files(problem)))
        return str(self._service.keep_uploads(option, {file: problem.encode(errors="replace")}))

    def _stored(self, number: int) -> StoredCandidate:
        if not (stored := self._store.results.candidate(number)):
            raise InputError(f"there is no candidate {number}")
        return stored

    def _run_job(self, call: ToolCall, request: Request) -> tuple[Job, int]:
        """The job as it ended, and its candidate's number."""
        with self._taking_turn(call):
            job = self._service.claim(request)
            with self._service.running(job, self._executor) as runner:
                while not runner.wait(POLL_SECONDS):
                    call.watch(runner.context.message)
                    if call.cancelled.is_set():
                        runner.halt(JobState.STOPPED)
        return self._store.jobs.get(job.id), self._store.results.candidates_of(job.id)[0].id

    @contextmanager
    def _taking_turn(self, call: ToolCall) -> Iterator[None]:
        with self._turn:
            if call.cancelled.is_set():
                raise CancelledError
            call.watch("starting")
            yield
            self._executor.warm_up()  # A cancellation ends its process.


def _candidate_of(sources: Sources, code: str, files: Files) -> Candidate:
    if not code.strip():
        raise InputError("the code is empty")
    if max(map(len, [code, *files.values()])) > MAX_BYTES:
        raise InputError(f"a file may have {MAX_BYTES >> 20} MB")
    if (name := sources.name_for(code)) in files:
        raise InputError(f"the code is saved as {name}, so no other file can have that name")
    return Candidate(name, {name: code, **files})
