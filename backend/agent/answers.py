"""What an agent is told. Each answer is short, and leads with what to change."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from backend.annotations import findings_of
from backend.explorer.record import Exploration
from backend.leaderboard import Leaderboard
from backend.optimize.mistakes import Mistake, describe_mistakes
from backend.tasks.kit import TaskKit
from backend.tasks.languages import quoted_lines
from storage.records import Result
from verification.check.result import CheckResult
from verification.core.candidate import Candidate
from verification.core.objective import Objective
from verification.core.options import Option
from verification.core.verdict import Status, Verdict
from verification.cuda.device_code.targets import TARGETS
from verification.estimate.words import feedback_on, headline

_LONGEST_ANSWER, _LONGEST_PAGE, _LONGEST_OUTPUT = 4_000, 20_000, 400
_MOST_FINDINGS, _MOST_RANKED = 4, 10


def about_task(kit: TaskKit, options: Iterable[Option], mistakes: Sequence[Mistake]) -> str:
    prompter = kit.prompter
    settable = (f"- {x.name} (default {x.default}): {x.help}" for x in options if not x.is_file)
    parts = (
        prompter.statement.strip(),
        f"## {prompter.example_title}\n{_fenced(prompter.example.code)}",
        describe_mistakes(mistakes),
        "\n".join(["## Options of evaluate", *settable]),
    )
    return "\n\n".join(filter(None, parts))


def about_verdict(
    number: int, candidate: Candidate, verdict: Verdict, kit: TaskKit, best: Result | None
) -> str:
    rows = [f"{verdict.status}: {verdict.message}"]
    if verdict.status is Status.NOT_EVALUATED:
        rows.append("That is no fault of the code, and counts for nothing.")
    else:
        findings = (each for each in findings_of(verdict, candidate.files) if each.places)
        for finding in islice(findings, _MOST_FINDINGS):
            rows += [f"{finding.severity}: {finding.message}"] * (
                finding.message != verdict.message
            )
            rows += (quoted_lines(candidate, *x, around=0) for x in dict.fromkeys(finding.places))
        rows += kit.prompter.explain(candidate, verdict)
        rows += () if verdict.correct or not verdict.built else _printed(verdict.output)
    last = f"This is candidate {number}."
    if best and best.objective:
        which = "it" if best.candidate_id == number else f"candidate {best.candidate_id}"
        last += f" Your best is {which}, with {kit.task.objective.format(best.objective)}."
    return _brief(rows, last)


def about_check(number: int, result: CheckResult) -> str:
    rows = [f"{result.status}: {result.message}"]
    rows += map(result.describe, result.findings[:_MOST_FINDINGS])
    if result.estimate:
        rows += headline(result.estimate), *feedback_on({"estimate": result.estimate})
    rows += *result.notes, *[f"It exited with code {result.exit_code}"] * bool(result.exit_code)
    return _brief([*rows, *_printed(result.output)], f"This is candidate {number}.")


def about_exploration(number: int, found: Exploration) -> str:
    failed = found.failure
    rows = [f"{failed.outcome}: {failed.title}: {failed.error}"] if failed else []
    for each in found.kernels:
        share, limit = each.occupancy_on(TARGETS[found.arch])
        rows.append(
            f"{each.name} on {found.arch}: {each.registers} registers, {each.shared_bytes:,} bytes "
            f"of shared memory, {each.spill_bytes:,} bytes spilled, {share:.0%} occupancy"
            f"{limit and f' (limited by {limit})'}; instructions: {json.dumps(each.mix)}"
        )
    rows += *(f"Uses {name}: {x}" for name, x in (found.features or {}).items()), *found.notes
    return _brief(rows, f"This is candidate {number}. Its files: {', '.join(found.files)}.")


def about_board(board: Leaderboard, objective: Objective, best: Candidate | None) -> str:
    if not best:
        return "Nobody has a ranked result on this workload yet."
    rows = (
        f"{board.place_of(x)}. {x.name} ({x.kind}): {objective.format(x.result.objective or 0)}, "
        f"candidate {x.result.candidate_id}"
        for x in board.entries[:_MOST_RANKED]
    )
    code = f"The best one's {best.entry}:\n{_fenced(best.code)}"
    return "\n".join([*rows, code if len(code) < _LONGEST_PAGE else "`details` has the code."])


def page_of(text: str, start: int) -> str:
    end = start + _LONGEST_PAGE
    rest = f"\n[{len(text) - end:,} more characters: ask again with start={end}]"
    return text[start:end] + rest * (len(text) > end)


def _printed(output: str) -> Iterator[str]:
    if output := output.strip():
        yield f"It printed, at the end:\n{output[-_LONGEST_OUTPUT:]}"


def _brief(rows: Iterable[str], last: str) -> str:
    text = "\n".join(filter(None, rows))
    cut = "\n[`details` has the rest]" * (len(text) > _LONGEST_ANSWER)
    return f"{text[:_LONGEST_ANSWER]}{cut}\n{last}"


def _fenced(code: str) -> str:
    return f"````\n{code.rstrip()}\n````"
