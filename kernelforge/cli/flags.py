"""Makes a command's flags from options models."""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Annotated, Any, TypeVar

import typer

from backend.entries import Entry
from backend.optimize.llm.options import ADMIN_URL
from verification.core.options import Option

Command = TypeVar("Command", bound=Callable[..., None])

JobId = Annotated[int, typer.Argument(metavar="JOB", help="The job's number.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]


def with_options_of(
    entries: Iterable[Entry], leave_out: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Replace a command's `**settings` with a flag for each option. One left out is None."""
    options: dict[str, list[Option]] = {}
    for each in (option for entry in entries for option in entry.options):
        if each.has_flag and each.name not in leave_out:
            options.setdefault(each.name, []).append(each)

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        flags = [_flag(*namesakes) for namesakes in options.values()]
        command.__signature__ = signature.replace(parameters=[*own, *flags])  # type: ignore[attr-defined]
        command.__annotations__ |= {flag.name: flag.annotation for flag in flags}
        return command

    return decorate


def as_admin(settings: Mapping[str, object]) -> dict[str, object]:
    """A URL on a command line may get a key. A folder must mean the same to a worker elsewhere."""
    folders = {
        name: os.path.abspath(path)  # noqa: PTH100 (links stay as they are)
        for name in ("model", "adapter", "base", "llama_cpp", "converter")
        if isinstance(path := settings.get(name), str)
        and not settings.get("base_url")
        and os.path.isdir(path)  # noqa: PTH112
    }
    return {**settings, **folders, ADMIN_URL: settings.get("base_url")}


def _flag(option: Option, *namesakes: Option) -> inspect.Parameter:
    """Tasks may share a flag, and differ in its default and its choices."""
    default = f"{option.default:g}" if isinstance(option.default, float) else option.default
    if any(each.default != option.default for each in namesakes):
        default = "by task"
    text = option.help if default is None else f"{option.help}  [default: {default}]"
    words = (word for each in (option, *namesakes) for word in each.metavar.split("|"))
    names = filter(None, (option.other_flag, option.flag))
    flag_of = typer.Option(*names, help=text, metavar="|".join(dict.fromkeys(words)))
    annotation: Any = (
        Annotated[list[str] | None, flag_of] if option.repeats else Annotated[str | None, flag_of]
    )
    if option.is_switch:
        annotation = Annotated[bool | None, typer.Option(option.flag, help=option.help)]
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
