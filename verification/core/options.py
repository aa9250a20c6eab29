"""Options are declared once, as fields of a frozen dataclass.

Command-line flags, form widgets and stored settings are all derived from those fields. This is not
pydantic because this package must run on a GPU box with nothing installed.
"""

import dataclasses
import math
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from verification.core.errors import InputError

T = TypeVar("T")
Setting = str | int | float | None
Files = Mapping[str, bytes]
"""What a file option's reader returns: contents by name, with the file to name first."""


@dataclass(frozen=True)
class Option:
    name: str
    default: Any
    help: str
    parse: Callable[[str], Any]
    metavar: str
    above: float | None = None
    below: float | None = None
    choices: Mapping[str, str] | None = None
    """Titles, by value."""
    repeats: bool = False
    """Its flag may be given several times. The values are joined with commas."""
    reader: str = ""
    """For a file: the function that checks it and returns what to keep, as `module:name`."""
    has_flag: bool = True
    """False if a command sets it from its arguments, or from the machine."""
    other_flag: str = ""
    """A second name for its flag."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def is_file(self) -> bool:
        return bool(self.reader)

    @property
    def is_switch(self) -> bool:
        return self.default is False

    def read_files(self, *paths: Path) -> Files:
        files: Files = pkgutil.resolve_name(self.reader)(*paths)
        return files

    def read(self, value: object) -> Any:
        """Turn text, or a value of the right type, into a checked value."""
        if isinstance(value, tuple | list):
            value = ",".join(map(str, value))
        label = self.name.replace("_", " ")
        if self.choices:
            return _chosen(label, str(value), self.choices)
        try:
            parsed = self.parse(str(value).strip())
        except InputError:
            raise
        except ValueError:
            expected = "a whole number" if self.parse is int else "a number"
            raise InputError(f"{label} must be {expected}, not {value!r}") from None
        if isinstance(parsed, float) and not math.isfinite(parsed):
            raise InputError(f"{label} must be a finite number, not {value}")
        if self.above is not None and parsed <= self.above:
            least = f"at least {self.above + 1:,}" if self.parse is int else f"above {self.above:,}"
            raise InputError(f"{label} must be {least}, not {value}")
        if self.below is not None and parsed >= self.below:
            most = f"at most {self.below - 1:,}" if self.parse is int else f"below {self.below:,}"
            raise InputError(f"{label} must be {most}, not {value}")
        return parsed


def option(
    default: T,
    help: str,
    *,
    parse: Callable[[str], T] | None = None,
    metavar: str = "N",
    **more: Any,
) -> T:
    """Declare a field as an option. `parse` reads its text, and defaults to the default's type."""
    declared = Option("", default, help, parse or type(default), metavar, **more)
    return dataclasses.field(default=default, metadata={"option": declared})


def file_option(help: str, reader: str, **more: Any) -> Path | None:
    """Declare a field as a file's path. A job gets its own copy of what `reader` returns."""
    return option(None, help, parse=Path, metavar="FILE", reader=reader, **more)


def switch(help: str) -> bool:
    """Declare a field as a flag that is off unless it is given."""
    return option(False, help, parse=_truth)


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise InputError(f"a switch is true or false, not {text!r}")
    return text.lower() == "true"


def choice(default: str, help: str, choices: Mapping[str, str], **more: Any) -> str:
    """Declare a field as one of `choices`, which gives each value's title."""
    return option(default, help, metavar="|".join(choices), choices=choices, **more)


def _chosen(label: str, given: str, choices: Mapping[str, str]) -> str:
    """The choice with that value or title. Either half of a title like "2. ECL-CC" will do."""
    wanted = _letters(given)
    for value, title in choices.items():
        if wanted in map(_letters, (value, title, *title.split(". "))):
            return value
    raise InputError(f"{label} must be one of {', '.join(choices)}, not {given!r}")


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def options_of(model: type[Any]) -> list[Option]:
    fields = dataclasses.fields(model)
    return [dataclasses.replace(field.metadata["option"], name=field.name) for field in fields]


def option_named(model: type[Any], name: str) -> Option:
    return next(each for each in options_of(model) if each.name == name)


def read_options(model: type[T], settings: Mapping[str, object]) -> T:
    """Build `model` from the settings that it declares. A missing one, or None, is the default."""
    given = [each for each in options_of(model) if settings.get(each.name) is not None]
    return model(**{each.name: each.read(settings[each.name]) for each in given})


def check_settings(settings: Mapping[str, object], *models: type[Any]) -> dict[str, Setting]:
    """Validate settings against the models, and return them complete, as JSON data."""
    checked: dict[str, Setting] = {}
    for model in models:
        for name, value in vars(read_options(model, settings)).items():
            checked[name] = value if isinstance(value, Setting) else str(value)
    for name, value in settings.items():
        if value is not None and name not in checked:
            raise InputError(f"there is no option {name!r} here; there are {', '.join(checked)}")
    return checked
