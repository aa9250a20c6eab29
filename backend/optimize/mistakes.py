"""The distinct mistakes made on a task, and what mended them, from the store's verdicts."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from backend.runtime.records import as_candidate
from storage.records import AGENT, PERSON
from storage.store import Store

_WRITERS = PERSON, AGENT, "llm"  # What a search or a model in training gets wrong teaches nobody.
_RECALLED, _LISTED = 200, 6
_LONGEST_MESSAGE, _LONGEST_LINE, _MOST_CHANGED_LINES, _MOST_COMPARED = 240, 120, 8, 100_000
# What differs between two cases of one mistake: places, names, numbers, and where it was found.
_PARTICULARS = re.compile(r"""\S+, lines? [^:]*:|\(.*?\)|(?<!\w)(["'`]).*?\1|\w*\d[\w.,]*""")


@dataclass(frozen=True)
class Mistake:
    message: str
    count: int
    remedy: Sequence[str] | None
    """The lines whose change made it correct; none if they were many. None if it was not mended."""


def mistakes_on(store: Store, task: str) -> list[Mistake]:
    """The most frequent come first."""
    cases: defaultdict[str, dict[int, str]] = defaultdict(dict)
    faults = store.results.faults(task, _WRITERS, _RECALLED)
    for number in (each.candidate_id for each in faults):
        if verdict := store.results.verdict(number):
            message = " ".join("{status}: {message}".format(**verdict).split())
            first_clause = re.split(r"; |\. ", _PARTICULARS.sub("", message))[0]
            cases[" ".join(first_clause.split())][number] = message[:_LONGEST_MESSAGE]
    children = store.results.correct_children([each.candidate_id for each in faults])
    mended = {each.parent_id: each.candidate_id for each in reversed(children)}
    found = []
    for messages in sorted(cases.values(), key=len, reverse=True)[:_LISTED]:
        shown = max(messages, key=lambda number: (number in mended, number))
        remedy = _changed_lines(store, shown, mended[shown]) if shown in mended else None
        found.append(Mistake(messages[shown], len(messages), remedy))
    return found


def describe_mistakes(mistakes: Sequence[Mistake]) -> str:
    """A section for a prompt, or nothing."""
    rows = ["## Mistakes that earlier candidates made"] * bool(mistakes)
    for each in mistakes:
        rows.append(f"- {each.message}" + f" ({each.count} times)" * (each.count > 1))
        if each.remedy is not None:
            rows.append("  This mended it:" if each.remedy else "  A larger change mended it.")
            rows += (f"    {line}" for line in each.remedy)
    return "\n".join(rows)


def _changed_lines(store: Store, faulty: int, mended: int) -> list[str]:
    stored = filter(None, map(store.results.candidate, (faulty, mended)))
    codes = [as_candidate(each).code for each in stored]
    if len(codes) < 2 or max(map(len, codes)) > _MOST_COMPARED:
        return []
    before, after = ([line.strip() for line in code.splitlines()] for code in codes)
    difference = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
    changed = [f"{x[0]} {x[1:_LONGEST_LINE]}" for x in difference if x[0] != "@" and x[1:]]
    return changed if len(changed) <= _MOST_CHANGED_LINES else []
