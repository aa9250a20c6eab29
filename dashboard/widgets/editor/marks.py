"""What a verdict or a check says of each line, for the editor to show beside that line."""

import difflib
import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from backend.annotations import finding_in, findings_of
from backend.runtime.records import as_candidate
from storage.records import StoredCandidate
from verification.check.result import CheckResult
from verification.core.candidate import Candidate
from verification.core.verdict import Verdict
from verification.cuda.ptx.syntax import Place
from verification.estimate.words import Estimate, describe_hint, headline

_MOST_MARKS, _MOST_COMPARED_LINES = 50, 3_000


class Mark(NamedTuple):
    severity: Literal["error", "warning", "info"]
    message: str
    places: Sequence[Place]


@dataclass(frozen=True)
class Judgement:
    judged: StoredCandidate
    title: str
    status: str
    message: str
    marks: Sequence[Mark] = ()
    estimate: Estimate | None = None

    @classmethod
    def of_verdict(cls, judged: StoredCandidate, verdict: Verdict) -> "Judgement":
        found = (x for x in findings_of(verdict, judged.files) if x.places or verdict.correct)
        marks = [Mark(each.severity, each.message, each.places) for each in found]
        estimate = verdict.metrics.get("estimate")
        status = "overturned" if verdict.overturned else verdict.status
        return cls(judged, f"Candidate {judged.id}", status, verdict.message, marks, estimate)

    @classmethod
    def of_check(cls, judged: StoredCandidate, result: CheckResult) -> "Judgement":
        marks = [Mark(x.severity, f"{x.kind}: {x.message}", x.places) for x in result.findings]
        if named := finding_in(result.message, result.status, "error", judged.files).places:
            marks.append(Mark("error", result.message, named))
        said = result.message + (f". {headline(result.estimate)}" if result.estimate else "")
        return cls(judged, f"Job {judged.job_id}", result.status, said, marks, result.estimate)

    def beside(self, draft: Candidate) -> dict[str, Any]:
        """As the editor takes it. Once the text differs, marks follow the lines that are left."""
        is_stale, now = draft.digest != self.judged.digest, _moves(as_candidate(self.judged), draft)
        hints = self.estimate["hints"] if self.estimate else ()
        marks = [
            *self.marks,
            *(
                Mark("info", describe_hint(x), [Place(x["file"], x["line"])] * bool(x["line"]))
                for x in hints
            ),
        ]
        costs: Any = Counter()
        for kernel in self.estimate["kernels"] if self.estimate and not is_stale else ():
            for line in kernel["lines"]:
                costs[now(Place(line["file"], line["line"]))] += line["estimated_microseconds"]
        total = sum(costs.values()) or 1
        return {
            "title": self.title,
            "status": self.status.replace("_", " "),
            "message": self.message,
            "isStale": is_stale,
            "marks": [
                x._replace(places=[*dict.fromkeys(filter(None, map(now, x.places)))])._asdict()
                for x in marks[:_MOST_MARKS]
            ],
            "heat": [(*place, cost / total) for place, cost in costs.items() if place],
        }


def _moves(old: Candidate, new: Candidate) -> Callable[[Place], Place | None]:
    """Where each line is now, unless it has changed. A check may name a file with its folder."""

    @functools.cache
    def lines_of(name: str, renamed: str) -> Mapping[int, int]:
        before, after = old.files[name].splitlines(), new.files.get(renamed, "").splitlines()
        if before == after:
            return {number: number for number in range(1, len(before) + 2)}
        if len(before) > _MOST_COMPARED_LINES:
            return {}
        blocks = difflib.SequenceMatcher(None, before, after).get_matching_blocks()
        return {x.a + step: x.b + step for x in blocks for step in range(1, x.size + 1)}

    def now(place: Place) -> Place | None:
        names = [each for each in old.files if f"/{place.file}".endswith(f"/{each}")]
        if not (name := max(names, key=len, default=None)):
            return None
        renamed = new.entry if name == old.entry else name
        line = lines_of(name, renamed).get(place.line)
        return Place(renamed, line) if line else None

    return now
