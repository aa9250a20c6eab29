"""Writes an attempt's prompt, and the feedback on each sample that goes into the next."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from backend.optimize.proposer import Trial
from backend.tasks.kit import Prompter
from backend.tasks.languages import quoted_lines
from verification.core.candidate import Candidate, clean_code, read_text
from verification.core.errors import InputError
from verification.core.options import Files
from verification.core.verdict import Status, Verdict

NO_ROOM = "the prompt left too little room for the reply"

_LONGEST_CODE = 40_000
_LONGEST_OUTPUT = 400


def write_prompt(
    task: str,
    prompter: Prompter,
    base: Trial | None,
    feedback: Mapping[int, str],
    profiled: Sequence[str] = (),
    to_beat: Verdict | None = None,
) -> str:
    """`base` is what to build on. `feedback` is on the last attempt's samples, by their numbers.

    `profiled` is what a profile of `base` suggests. `to_beat` is the best, if `base` is not.
    """
    parts = [task.strip()]
    if base and base.verdict:
        title = "The best code so far" if base.verdict.correct else "The closest code so far"
        if to_beat:
            title = "Earlier code, to take in another direction"
            title += f"\nThe best so far has stopped improving: {to_beat.message.split('. ')[0]}."
        parts += [f"## {title}", _shown(base.candidate, prompter)]
        parts.append(feedback_on(base.candidate, base.verdict, prompter))
        if profiled:
            parts.append("\n- ".join(["A profiler found:", *profiled]))
    else:
        parts += [f"## {prompter.example_title}", _shown(prompter.example, prompter)]
    if feedback:
        parts.append("## What became of your last samples")
        first_with: dict[str, int] = {}
        for number, text in feedback.items():
            twin = first_with.setdefault(text, number)
            said = text if twin == number else f"The same as sample {twin}."
            parts.append(f"### Sample {number}\n{said}")
    aim = "correct code" if base and base.objective is None else "faster code that is still correct"
    form = f"Give the whole file, in one ```{prompter.language.name} block."
    parts.append(f"## Your answer\nWrite {aim}. {form}")
    return "\n\n".join(parts)


def feedback_on(candidate: Candidate, verdict: Verdict, prompter: Prompter) -> str:
    if verdict.correct:
        return "Correct. " + "\n- ".join(prompter.explain(candidate, verdict))
    if verdict.status is Status.NOT_EVALUATED:
        return f"It could not be judged, which is no fault of yours: {verdict.message}"
    place = verdict.counterexample or {}
    parts = [f"{verdict.status}: {verdict.message}"]
    parts.append(quoted_lines(candidate, place.get("file"), place.get("line")))
    parts += prompter.explain(candidate, verdict)
    if verdict.status is not Status.BUILD_ERROR and (output := verdict.output.strip()):
        parts.append(f"It printed, at the end:\n{output[-_LONGEST_OUTPUT:]}")
    return "\n".join(filter(None, parts))


def read_prompt(path: Path) -> Files:
    if not (text := read_text(path).replace("\r\n", "\n").replace("\r", "\n")).strip():
        raise InputError(f"the prompt in {path.name} is empty")
    return {path.name: text.encode()}


def feedback_on_flaw(flaw: str) -> str:
    if flaw.startswith(NO_ROOM):
        return f"Nothing was evaluated, which is no fault of yours: {flaw}."
    advice = "Think less and write shorter code." if "cut off" in flaw else "Answer with code."
    return f"Nothing was evaluated: {flaw}. {advice}"


def _shown(candidate: Candidate, prompter: Prompter) -> str:
    if sum(map(len, candidate.files.values())) > _LONGEST_CODE:
        example = _shown(prompter.example, prompter)
        return f"It is too long to show. {prompter.example_title}:\n{example}"
    blocks = [_fenced(candidate.entry, candidate.code, prompter)]
    for name, text in candidate.files.items():
        if name != candidate.entry:
            blocks += [f"{name} stays beside your file:", _fenced(name, clean_code(text), prompter)]
    return "\n\n".join(blocks)


def _fenced(name: str, code: str, prompter: Prompter) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    language = "json" if PurePosixPath(name).suffix == ".json" else prompter.language.name
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"
