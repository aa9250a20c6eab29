"""A request for work. One that exists has a known task and valid options."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from backend.catalog import job_entries, open_task, resolve_task
from backend.tasks.kit import TaskKit
from storage.files.inputs import InputFolder
from verification.core.candidate import Candidate
from verification.core.options import check_settings


class Request:
    def __init__(
        self,
        kind: str,
        task: str = "",
        settings: Mapping[str, object] | None = None,
        candidate: Candidate | None = None,
        parent_id: int | None = None,
    ) -> None:
        """`task` may be a problem's name or path. A setting may be text, and None is its default.

        Raises `InputError`.
        """
        self.kind, self.candidate, self.parent_id = kind, candidate, parent_id
        self.task, given = resolve_task(task, settings or {})
        self.entries = job_entries(kind, self.task, given)
        self.options = [option for entry in self.entries for option in entry.options]
        defaults = {name: x for entry in self.entries for name, x in entry.defaults.items()}
        chosen = defaults | {name: value for name, value in given.items() if value is not None}
        self.settings = check_settings(chosen, *(x for each in self.entries for x in each.models))
        """Complete, and as the job stores them."""

    @cached_property
    def kit(self) -> TaskKit:
        return open_task(self.task, self.settings)

    @property
    def files(self) -> Mapping[str, str]:
        return self.candidate.files if self.candidate else {}

    def with_file(self, path: Path | None) -> "Request":
        """Take the candidate from a file, as its task reads one."""
        self.candidate = self.kit.read(path) if path else None
        return self

    def fit_to_candidate(self) -> None:
        if self.candidate and (changes := self.kit.settings_for(self.candidate)):
            self.settings |= changes
            del self.kit

    def keep_files(self, inputs: InputFolder) -> None:
        """Check each file that a setting names, and name a copy that no later edit reaches."""
        for option in self.options:
            if option.is_file and (value := self.settings[option.name]):
                path = Path(str(value))
                kept = path if inputs.holds(path) else inputs.keep(option.read_files(path))
                self.settings[option.name] = str(kept)
