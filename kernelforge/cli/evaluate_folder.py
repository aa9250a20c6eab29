"""`eval PROBLEMS/ CANDIDATES/`: a whole run, on every core."""

import hashlib
import json
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backend.runtime.executor import usable_cores
from backend.runtime.records import verdict_of_evaluation
from backend.service.request import Request
from backend.service.service import Service
from backend.tasks.operators import suite
from backend.tasks.operators.run_folder import Pair, kernelbench_results, pairs_of
from kernelforge.cli import fast_p
from kernelforge.cli.output import (
    ExitCode,
    check_writable,
    plain,
    print_json,
    print_table,
    write_whole,
)
from storage.store import Store
from verification.core.errors import InputError
from verification.core.verdict import Status, Verdict
from verification.sandbox import confinement
from verification.tasks.operators.fast_p import Standing

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class _Outcome:
    code: ExitCode
    facts: dict[str, Any]
    verdict: Verdict | None = None


def evaluate_folder(
    problems: Path,
    candidates: Path,
    settings: Mapping[str, object],
    *,
    plot: Path | None,
    results: Path | None,
    as_json: bool,
) -> ExitCode:
    """A problem with no candidate, or none that could be judged, still counts among all."""
    files = suite.problems_in(problems)
    checked = Request("evaluate", str(files[0]), settings)  # Bad flags are refused at once.
    suite.refuse_unknown_sizes([*map(str, files)], settings)
    for flag, path in (("--plot", plot), ("--results", results)):
        if path:
            check_writable(path, flag)
    pairs = pairs_of(files, candidates)
    if not confinement().active:
        print(confinement().detail, file=sys.stderr)
    name = repr([problems.resolve(), candidates.resolve(), sorted(checked.settings.items())])
    outcomes = _Run(name, settings).judge_all(pairs)
    if outcomes is None:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return ExitCode.CTRL_C

    rows: list[dict[str, Any]] = [
        {"problem": x.problem.stem, "sample": x.sample} | outcomes[x].facts for x in pairs
    ]
    standings = [_standing([x for x in rows if x["problem"] == each.stem]) for each in files]
    if as_json:
        unjudged = sum(not each.is_evaluated for each in standings)
        print_json(
            {"results": rows, "fast_p": fast_p.fast_p_of(standings), "not_evaluated": unjudged}
        )
    else:
        cells = ((x["problem"], x["status"], plain(x["message"])[:120]) for x in rows)
        print_table(("problem", "status", "message"), cells)
        fast_p.print_fast_p(standings)
    if plot:
        fast_p.plot_fast_p(standings, plot)
    if results:
        verdicts = {pair: verdict for pair in pairs if (verdict := outcomes[pair].verdict)}
        write_whole(results, kernelbench_results(verdicts))
    return max(each.code for each in outcomes.values())


class _Run:
    """Until it has ended, a file in the store's folder lists the jobs that it has finished."""

    def __init__(self, name: str, settings: Mapping[str, object]) -> None:
        self._service, self._settings = Service(Store.from_environment()), settings
        folder = self._service.store.home / "unfinished_runs"
        folder.mkdir(parents=True, exist_ok=True)
        self._list = folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.json"
        self._jobs: dict[str, int] = (
            json.loads(self._list.read_bytes()) if self._list.exists() else {}
        )
        self._stopping, self._lock = threading.Event(), threading.Lock()

    def judge_all(self, pairs: Sequence[Pair]) -> dict[Pair, _Outcome] | None:
        """None if it was stopped."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._stopping.set())
        if self._jobs:
            print(f"Going on with a run that has judged {len(self._jobs):,}.", file=sys.stderr)
        outcomes: dict[Pair, _Outcome] = {}
        with ThreadPoolExecutor(usable_cores()) as threads:
            futures = {threads.submit(self._judge, pair): pair for pair in pairs}
            try:
                for future in as_completed(futures):
                    if outcome := future.result():
                        outcomes[pair := futures[future]] = outcome
                        said = f"{plain(pair.problem.stem)}: {outcome.facts['status']}"
                        print(f"[{len(outcomes)}/{len(pairs)}] {said}", file=sys.stderr)
            finally:
                self._stopping.set()
        if len(outcomes) < len(pairs):
            return None
        self._list.unlink(missing_ok=True)
        return outcomes

    def _judge(self, pair: Pair) -> _Outcome | None:
        if not pair.candidate:
            facts = {"status": "missing", "message": "it has no candidate"}
            return _Outcome(ExitCode.CANDIDATE_FAILED, facts)
        if self._stopping.is_set():
            return None
        try:
            return self._judge_files(pair, pair.digest)
        except (InputError, OSError) as error:
            return _Outcome(ExitCode.BAD_INPUT, {"status": "unreadable", "message": str(error)})

    def _judge_files(self, pair: Pair, digest: str) -> _Outcome | None:
        service, job_id = self._service, self._jobs.get(digest)
        if not (verdict := verdict_of_evaluation(service.store, job_id) if job_id else None):
            settings = suite.with_own_sizes(str(pair.problem), self._settings)
            request = Request("evaluate", str(pair.problem), settings).with_file(pair.candidate)
            with service.running(job := service.claim(request)) as runner:
                while not (runner.wait(_POLL_SECONDS) or self._stopping.is_set()):
                    continue
            job_id, job = job.id, service.store.jobs.get(job.id)
            verdict = verdict_of_evaluation(service.store, job_id)
            if not verdict and self._stopping.is_set():
                return None
            ended = f"job {job_id} ended as {job.state}: {job.message}"
            verdict = verdict or request.kit.task.not_evaluated(ended)
            if verdict.status is not Status.NOT_EVALUATED:
                with self._lock:
                    self._jobs[digest] = job_id
                    write_whole(self._list, json.dumps(self._jobs).encode())
        return _Outcome(ExitCode.of(verdict), verdict.to_dict() | {"job": job_id}, verdict)


def _standing(samples: Sequence[Mapping[str, Any]]) -> Standing:
    """Of the problem's best sample."""
    speedups = [each["metrics"].get("speedup") for each in samples if each["status"] == "correct"]
    is_open = any(each["status"] in ("not_evaluated", "unreadable") for each in samples)
    fastest = max(filter(None, speedups), default=None)
    return Standing(bool(speedups), fastest, is_evaluated=bool(speedups) or not is_open)
