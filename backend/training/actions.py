"""The two kinds of answer that a model can be trained to give: the kernel's code, or a plan."""

import json
import random
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import permutations
from typing import Protocol

from backend.optimize.llm.replies import NoCodeError, code_in
from backend.tasks.kit import Plans, TaskKit
from verification.core.candidate import Candidate
from verification.core.errors import InputError

COPY_PENALTY = 0.05

_COMMENT = re.compile(r"(?://|#(?!include)).*")
_OBJECT = re.compile(r"\{[^{}]*\}")
_SIMILAR = 0.9
_WEIGHT_OF_OFF = 1.25


class Action(Protocol):
    @property
    def prompts(self) -> Sequence[str]: ...

    def candidate_in(self, completion: str) -> Candidate:
        """Raises `NoCodeError`."""

    def is_copy(self, candidate: Candidate) -> bool:
        """Whether the candidate copies an example from the prompts."""
        return False


class CodeAction(Action):
    def __init__(self, kit: TaskKit) -> None:
        self._kit, self._prompter = kit, kit.prompter

    @property
    def prompts(self) -> list[str]:
        return [
            f"{self._prompter.statement}\n## Format\n"
            "These two show only the format, and solve nothing. "
            f"Do not copy them.\n{self.fenced(first)}\n{self.fenced(second)}\n\n"
            f"Give your whole file, in one ```{self._prompter.language.name} block."
            for first, second in permutations(self._prompter.format_examples, 2)
        ]

    def fenced(self, code: str) -> str:
        return f"```{self._prompter.language.name}\n{code.strip()}\n```"

    def candidate_in(self, completion: str) -> Candidate:
        return self._candidate_of(code_in(completion, self._prompter.language))

    def _candidate_of(self, code: str) -> Candidate:
        candidate = Candidate.of(self._kit.name_for(code), code)
        plans = self._kit.search.plans
        if plans and plans.is_plan(candidate):  # The work would be the compiler's.
            raise NoCodeError("the reply is a plan, and code was asked for")
        return candidate

    def is_copy(self, candidate: Candidate) -> bool:
        words = _words(candidate.code)
        matchers = (
            SequenceMatcher(None, words, _words(each), False)
            for each in self._prompter.format_examples
        )
        return any(
            each.real_quick_ratio() >= _SIMILAR and each.ratio() >= _SIMILAR for each in matchers
        )


class GivenCode(CodeAction):
    """An environment's action: a file as it is, unless it comes in a fenced block."""

    def candidate_in(self, completion: str) -> Candidate:
        if not completion.strip():
            raise NoCodeError("the code is empty")
        is_fenced = re.search("^```", completion, re.MULTILINE)
        return super().candidate_in(completion) if is_fenced else self._candidate_of(completion)

    def is_copy(self, candidate: Candidate) -> bool:
        return False


class PlanAction(Action):
    def __init__(self, plans: Plans, *, knows_the_format: bool = True) -> None:
        """After a warm start the prompt needs no example, which makes each step quicker."""
        self._plans, self._knows_the_format = plans, knows_the_format

    @property
    def prompts(self) -> list[str]:
        example = _compact({name: values[0] for name, values in self._plans.choices.items()})
        question = "Write the compiler plan that gives the fewest cycles."
        return [question if self._knows_the_format else f"{question} A slow one: {example}"]

    def candidate_in(self, completion: str) -> Candidate:
        if not (found := _OBJECT.search(completion)):
            raise NoCodeError("the reply holds no plan")
        return self._plans.candidate_of(found[0])

    def answer_for(self, plan: Candidate) -> str:
        return _compact(json.loads(plan.code))

    def random_answer(self, chance: random.Random, *, first_weight: float = 1) -> str:
        """A field's first value, which is off, is `first_weight` times as likely as another."""
        drawn = {
            name: chance.choices(values, [first_weight, *[1] * len(values[1:])])[0]
            for name, values in self._plans.choices.items()
        }
        return _compact(drawn)

    def format_example(self, chance: random.Random) -> str:
        """With even odds, a warm start's greedy plan could have every pass on by chance."""
        return self.random_answer(chance, first_weight=_WEIGHT_OF_OFF)


def action_for(kit: TaskKit, action: str, *, knows_the_format: bool = True) -> Action:
    if action == "code":
        return CodeAction(kit)
    if action == "plan" and kit.search.plans:
        return PlanAction(kit.search.plans, knows_the_format=knows_the_format)
    raise InputError(
        f"the action must be {'code or plan' if kit.search.plans else 'code'}, not {action!r}"
    )


def _compact(plan: object) -> str:
    return json.dumps(plan, separators=(",", ":"))


def _words(code: str) -> list[str]:
    return re.findall(r"\w+|\S", _COMMENT.sub("", code))
