"""Writes an attempt's prompt, and the feedback on each sample that goes into the next."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from backend.optimize.proposer import Trial
from backend.tasks.kit import Coach
from verification.core.candidate import Candidate, clean_code
from verification.core.verdict import Status, Verdict

_LONGEST_CODE = 40_000
_LONGEST_OUTPUT, _LONGEST_LINE = 400, 200
_LINES_AROUND = 2


def write_prompt(
    task: str,
    coach: Coach,
    base: Trial | None,
    feedback: Mapping[int, str],
    profiled: Sequence[str] = (),
) -> str:
    """`base` is the best so far. `feedback` is on the last attempt's samples, by their numbers.

    `profiled` is what a profile of `base` suggests.
    """
    parts = [task.strip()]
    if base and base.verdict:
        title = "The best code so far" if base.verdict.correct else "The closest code so far"
        parts += [f"## {title}", _shown(base.candidate, coach)]
        parts.append(feedback_on(base.candidate, base.verdict, coach))
        if profiled:
            parts.append("\n- ".join(["A profiler found:", *profiled]))
    else:
        parts += [f"## {coach.example_title}", _shown(coach.example, coach)]
    if feedback:
        parts.append("## What became of your last samples")
        first_with: dict[str, int] = {}
        for number, text in feedback.items():
            twin = first_with.setdefault(text, number)
            said = text if twin == number else f"The same as sample {twin}."
            parts.append(f"### Sample {number}\n{said}")
    aim = "correct code" if base and base.objective is None else "faster code that is still correct"
    parts.append(
        f"## Your answer\nWrite {aim}. Give the whole file, in one ```{coach.language.name} block."
    )
    return "\n\n".join(parts)


def feedback_on(candidate: Candidate, verdict: Verdict, coach: Coach) -> str:
    if verdict.correct:
        return "\n".join(
            [f"Correct. {coach.profile(verdict)}", *(f"- {hint}" for hint in coach.hints(verdict))]
        )
    if verdict.status is Status.NOT_EVALUATED:
        return f"It could not be judged, which is no fault of yours: {verdict.message}"
    place = verdict.counterexample or {}
    parts = [f"{verdict.status}: {verdict.message}"]
    parts.append(quoted_lines(candidate, place.get("file"), place.get("line")))
    parts += coach.evidence(candidate, verdict)
    if verdict.status is not Status.BUILD_ERROR and (output := verdict.output.strip()):
        parts.append(f"It printed, at the end:\n{output[-_LONGEST_OUTPUT:]}")
    return "\n".join(filter(None, parts))


def feedback_on_flaw(flaw: str) -> str:
    advice = "Think less and write shorter code." if "cut off" in flaw else "Answer with code."
    return f"Nothing was evaluated: {flaw}. {advice}"


def quoted_lines(
    candidate: Candidate, file: str | None, line: int | None, around: int = _LINES_AROUND
) -> str:
    """The model no longer sees what it wrote, so a line's number alone would tell it nothing."""
    if file is None or line is None or file not in candidate.files:
        return ""
    lines = enumerate(clean_code(candidate.files[file]).rstrip().split("\n"), 1)
    return "\n".join(
        f"{'>' if number == line else ' '} {number:4} | {text[:_LONGEST_LINE]}"
        for number, text in lines
        if abs(number - line) <= around
    )


def _shown(candidate: Candidate, coach: Coach) -> str:
    if sum(map(len, candidate.files.values())) > _LONGEST_CODE:
        return f"It is too long to show. {coach.example_title}:\n{_shown(coach.example, coach)}"
    blocks = [_fenced(candidate.entry, candidate.code, coach)]
    for name, text in candidate.files.items():
        if name != candidate.entry:
            blocks += [f"{name} stays beside your file:", _fenced(name, clean_code(text), coach)]
    return "\n\n".join(blocks)


def _fenced(name: str, code: str, coach: Coach) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    language = "json" if PurePosixPath(name).suffix == ".json" else coach.language.name
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"
