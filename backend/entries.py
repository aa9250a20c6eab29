"""What the catalog knows of a task, a proposer or a job kind without loading it.

Code is named as `module:name`, and imported when it is first used.
"""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from storage.records import Stage
from verification.core.options import Option, Setting, options_of, read_options
from verification.core.verdict import Verdict


@dataclass(frozen=True)
class Entry:
    implementation: str
    option_models: tuple[str, ...] = ()
    defaults: Mapping[str, Setting] = field(default_factory=dict)
    """Other defaults for the options of other entries."""
    check: str = ""
    """A function of the store and a request, which refuses what would make the job fail."""
    extras: tuple[str, ...] = ()
    """The distribution's extras that it needs."""

    @cached_property
    def models(self) -> list[type[Any]]:
        return [*map(pkgutil.resolve_name, self.option_models)]

    @cached_property
    def options(self) -> list[Option]:
        return [option for model in self.models for option in options_of(model)]

    def read_options(self, settings: Mapping[str, object]) -> list[Any]:
        return [read_options(model, settings) for model in self.models]

    def load(self) -> Any:
        return pkgutil.resolve_name(self.implementation)


@dataclass(frozen=True)
class JobKind(Entry):
    """Its implementation is a function of the job's context.

    A kind with none is driven by whoever claimed the job, and so cannot be resumed.
    """

    quick: bool = False
    """Workers keep lanes for quick jobs, so that none waits behind a long one."""
    needs_task: bool = True
    has_proposer: bool = False
    is_run: bool = False
    """Whether it tries one candidate after another, to find the best."""
    judges_one: bool = False
    """Whether its whole result is one verdict."""
    trains: bool = False
    """Whether it trains a model, which may use a GPU even where its task does not."""
    container: str = ""
    """A function of its settings that says what it needs of a Modal container."""
    command: str = ""
    """The command that runs such a job again."""
    flags: Mapping[str, str] = field(default_factory=dict)
    """The options that this command has under another name."""
    page: str = "jobs"
    """Where it is watched."""
    stage: Stage = Stage.GRPO
    """Which steps of its training run show its progress, if it has a run."""


class Figures(NamedTuple):
    """A line of figures, to show beneath a verdict's stages."""

    title: str = ""
    texts: Mapping[str, str] = {}
    shares: Mapping[str, float] = {}
    """The figures that can be drawn as bars, from 0 to 1."""

    def __str__(self) -> str:
        return ", ".join(f"{name} {text}".strip() for name, text in self.texts.items())


@dataclass(frozen=True)
class TaskEntry(Entry):
    """Its implementation is a `TaskKit`, which is made from its options."""

    summary: str = ""
    """What a candidate is, for a list of tasks."""
    figures: Callable[[Verdict], Figures] = lambda _: Figures()
    counts: tuple[str, ...] = ()
    """Metrics that are exact, so that a recheck reports any change in them."""
    strictness: tuple[str, ...] = ("epsilon", "delta")
    """The options that can let a candidate pass which would otherwise fail."""
    problems: tuple[str, ...] = ()
    """For a task with many problems, the names of those that come with it."""
    settings_for: Callable[[str], Mapping[str, Setting] | None] = lambda _: None
    """The settings that a problem's name or path stands for, if it is one of this task's."""
    variant_option: str = ""
    """The option whose value is the variant, for data sets and runs that keep no settings."""
    variant_in_words: Callable[[str], str] = str
    """For a task whose variants mean little to a reader as they are."""
    for_an_estimate: Mapping[str, Setting] = field(default_factory=dict)
    """The settings under which a candidate runs on the emulator, and gets the usual estimate."""
    publishing_note: str = ""
    """Why its candidates should not be published. Reports then leave their code out."""
