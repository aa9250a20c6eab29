"""The folder that `loop` writes. Results are only ever written there, and never read back."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from backend.catalog import open_task
from backend.optimize.llm.history import JobReport
from kernelforge.cli.output import write_whole
from storage.errors import StoreError
from storage.records import Job
from storage.store import Store
from verification.core.errors import InputError

_SUMMARY, _JOBS = "loop_summary.json", ".loop_jobs"
_OURS = re.compile(r"best_code\.\w+|best_result\.json|attempt_\d+_(sample_\d+|prompt)[._].*")


class LoopFolder:
    def __init__(self, root: Path, store: Store) -> None:
        self._root, self._store = root, store
        self._jobs: dict[str, Job] = {}
        self._stems: list[str] = []

    def earlier_jobs(self) -> dict[str, Job]:
        """The jobs by problem. A job's creation time tells ours from another store's."""
        try:
            noted = json.loads((self._root / _JOBS).read_text("utf-8"))
            jobs = {problem: self._store.jobs.get(number) for problem, (number, _) in noted.items()}
            if all(jobs[problem].created_at == made for problem, (_, made) in noted.items()):
                return jobs
        except (OSError, ValueError, TypeError, AttributeError, StoreError):
            pass
        raise InputError(f"{self._root} holds no loop of this store to resume")

    def begin(self, problems: Sequence[str], resumed: Mapping[str, Job]) -> None:
        """Remove what an earlier run wrote for these problems. The store still has all of it."""
        self._jobs, self._stems = dict(resumed), [Path(each).stem for each in problems]
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            for problem in problems:
                self._folder(problem).mkdir(exist_ok=True)
            stale = (file for each in problems for file in self._folder(each).glob("*"))
            for file in [
                self._root / _SUMMARY,
                self._root / "fast_p.html",
                *(each for each in stale if _OURS.fullmatch(each.name)),
            ]:
                file.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"cannot write to {error.filename}: {error.strerror}") from None
        self._note_jobs()

    def note(self, problem: str, job: Job) -> None:
        self._jobs[problem] = job
        self._note_jobs()

    def write_problem(self, problem: str, job: Job) -> dict[str, Any]:
        """Returns its summary."""
        report, kit = JobReport(self._store, job), open_task(job.task, job.settings)
        summary, files = report.summary(problem), dict[str, str]()
        for outcome in (each for attempt in report.attempts for each in attempt.outcomes):
            sample = outcome.sample
            texts, stem = (
                self._store.samples.texts(sample.id),
                f"attempt_{sample.attempt}_sample_{sample.number}",
            )
            files[f"attempt_{sample.attempt}_prompt.txt"] = texts.prompt
            files[f"{stem}_reply.txt"] = texts.reply
            files[f"{stem}_result.json"] = _as_json(report.result_of(outcome))
            if texts.code:
                files[stem + Path(kit.name_for(texts.code)).suffix] = texts.code
        if code := summary["best_code"]:
            files["best_code" + Path(kit.name_for(code)).suffix] = code
        if summary["best_result"]:
            files["best_result.json"] = _as_json(summary["best_result"])
        for name, text in files.items():
            write_whole(self._folder(problem) / name, text.encode(errors="replace"))
        return summary

    def write_summary(
        self, results: Sequence[Mapping[str, Any]], fast_p: Mapping[str, float], unjudged: int
    ) -> dict[str, Any]:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        summary = {
            "timestamp": now,
            "results": results,
            "fast_p": fast_p,
            "not_evaluated": unjudged,
        }
        write_whole(self._root / _SUMMARY, _as_json(summary).encode())
        return summary

    def _folder(self, problem: str) -> Path:
        """The folder is named after the problem's file, unless another problem has that name."""
        stem = Path(problem).stem
        name = stem if self._stems.count(stem) == 1 else problem.removesuffix(".py")
        return self._root / re.sub(r"[^\w-]", "_", name)[-100:]

    def _note_jobs(self) -> None:
        noted = {problem: (job.id, job.created_at) for problem, job in self._jobs.items()}
        write_whole(self._root / _JOBS, json.dumps(noted).encode())


def _as_json(data: object) -> str:
    return json.dumps(data, indent=2, allow_nan=False) + "\n"
