"""Gets the program out of a candidate: JSON is parsed, and Python is run in the sandbox."""

import json
import re
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from verification.core.candidate import Candidate, clean_code
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.sandbox import Breach, Limits, SandboxError, python_paths, run_sandboxed
from verification.tasks.vliw.isa import Program
from verification.tasks.vliw.shape import Progress, Shape

_GUEST = Path(__file__).resolve().with_name("guest.py")
_LONGEST_MESSAGE = 1000
_OPENING_BRACKET = re.compile(r"(?>\s|(?:#|//)[^\n]*|/\*.*?\*/)*+([\[{])", re.DOTALL)


@dataclass
class Build:
    """Filled in as the build goes, so that a failed one still says how far it came."""

    progress: Progress = Progress.NOTHING
    sandbox: Literal["confined", "unconfined"] | None = None
    output: str = ""
    program_json: str = ""

    def program_of(self, candidate: Candidate, shape: Shape, limits: Limits) -> Program:
        code = candidate.code
        if not code.strip():
            raise RejectedError(Status.BUILD_ERROR, f"{candidate.entry} is empty")
        is_data = bool(opening_bracket(code))
        self.program_json = code if is_data else self._run_builder(candidate, shape, limits)
        name = candidate.entry if is_data else "the built program"
        program = parse_program(self.program_json, name)
        if is_data:
            self.progress = Progress.PARSES
        if not isinstance(program, list):
            raise RejectedError(Status.BUILD_ERROR, "a program must be a list of bundles")
        for number, bundle in enumerate(program):
            if not isinstance(bundle, dict):
                message = f"bundle {number} must map engine names to lists of slots"
                raise RejectedError(Status.BUILD_ERROR, message)
        self.progress = Progress.EXECUTES
        return program

    def _run_builder(self, candidate: Candidate, shape: Shape, limits: Limits) -> str:
        orders = {
            "entry": candidate.entry,
            "files": list(candidate.files),
            "arguments": [shape.height, shape.nodes, shape.batch, shape.rounds],
            "libraries": [sysconfig.get_path("purelib"), sysconfig.get_path("platlib")],
        }
        outcome = run_sandboxed(
            # Not -I, which would ignore PYTHONHASHSEED: the same builder gives the same program.
            [sys.executable, "-S", "-P", "-B", "-X", "utf8", str(_GUEST), json.dumps(orders)],
            files={name: clean_code(text) for name, text in candidate.files.items()},
            readable=[*python_paths(), _GUEST.parents[2]],
            limits=limits,
        )
        self.sandbox = "confined" if outcome.confined else "unconfined"
        self.output = outcome.output
        lines = outcome.result.decode(errors="replace").split("\n", 8)
        reported = dict(line.partition(" ")[::2] for line in lines)
        if lines[0] != "ready " and outcome.breach is None:
            raise SandboxError(f"Python did not start in the sandbox: {self.output[-500:]}")
        for progress in (Progress.PARSES, Progress.DEFINES_BUILDER):
            if progress.name.lower() in reported:
                self.progress = progress

        if outcome.breach:
            status = Status.TIMEOUT if outcome.breach is Breach.TIME else Status.BUILD_ERROR
            raise RejectedError(status, f"the builder {limits.describe(outcome.breach)}")
        if "error" in reported:
            raise _builder_error(reported["error"], candidate)
        if "program" not in reported:
            message = f"the builder {outcome.ending} before it gave a program"
            raise RejectedError(Status.BUILD_ERROR, message)
        return reported["program"]


def opening_bracket(code: str) -> str:
    """`[` for a program, `{` for a plan, and nothing for Python. Comments do not hide it."""
    found = _OPENING_BRACKET.match(code)
    return found[1] if found else ""


def parse_program(text: str, name: str) -> Any:
    return _parse_compact_program(text) or parse_json(text, name)


def _parse_compact_program(text: str) -> list[Any] | None:
    """Parse each distinct bundle only once, which is several times quicker for unrolled code.

    If every piece between two `},{` is an object by itself, the whole is the list of them.
    """
    if not (text.startswith("[{") and text.endswith("}]")):
        return None
    pieces = text[2:-2].split("},{")
    try:
        bundles = {piece: json.loads(f"{{{piece}}}") for piece in set(pieces)}
    except (ValueError, RecursionError):
        return None
    return [bundles[piece] for piece in pieces]


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        message = f"{name}, line {error.lineno}, column {error.colno}: invalid JSON: {error.msg}"
        if text.startswith(("#", "/", "]", "}", "(", "'"), error.pos):
            message += " (JSON has no comments, trailing commas, tuples or single quotes)"
        place = {"file": name, "line": error.lineno}
        raise RejectedError(Status.BUILD_ERROR, message, place) from None
    except (RecursionError, ValueError):
        message = f"{name} is nested too deeply, or holds a number with thousands of digits"
        raise RejectedError(Status.BUILD_ERROR, message) from None


def _builder_error(reported: str, candidate: Candidate) -> RejectedError:
    match parse_json(reported, "the builder's report"):
        case {"text": str(text), "file": str(file), "line": int(line)} if file in candidate.files:
            message = f"{file}, line {line}: {_printable(text)}"
            return RejectedError(Status.BUILD_ERROR, message, {"file": file, "line": line})
        case {"text": str(text)}:
            return RejectedError(Status.BUILD_ERROR, f"{candidate.entry}: {_printable(text)}")
    return RejectedError(Status.BUILD_ERROR, "the builder wrote something that is not a program")


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:_LONGEST_MESSAGE])
