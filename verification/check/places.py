"""Turns what the emulator knows of a place into the program's own files, lines and names."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from verification.check.program import Program
from verification.cuda.ptx.syntax import Place
from verification.cuda.runner import host_frames
from verification.sandbox.scratch import name_in_scratch

_STACK = re.compile(r'(?:"|<at |<allocation )((?:[0-9a-f]+ )+)[">]')
_MENTION = re.compile(r"<(at|allocation) ([0-9a-f ]*)>")
_POINTER = re.compile(r"\bcuda(?:Malloc|HostAlloc)\w*\s*\([^&,;]*&\s*\(?\s*([\w.\[\]]+(?:->\w+)*)")


class Places:
    def __init__(self, program: Program, executable: Path, reports: str) -> None:
        """All the host stacks in `reports` are looked up at once."""
        self._program, self._files = program, program.files
        addresses = {int(x, 16) for stack in _STACK.findall(reports) for x in stack.split()}
        self._frames = host_frames(executable, tuple(sorted(addresses))) if addresses else {}

    def locate(self, where: str | list[str | int]) -> Place | None:
        place = self._own_place(where)
        return place and Place(self._program.shown(place.file), place.line)

    def expand(self, text: str) -> str:
        """A device's line is already in the text, under its name in the build."""
        for name in filter(text.__contains__, self._files):
            text = text.replace(f" at {name}:", f" at {self._program.shown(name)}:")
        return _MENTION.sub(lambda found: self._described(found[2], found[1] == "at"), text)

    def quotes(self, places: Iterable[Place]) -> dict[Place, str]:
        names = {self._program.shown(name): name for name in self._files}
        return {each: self._line(Place(names.get(each.file, ""), each.line)) for each in places}

    def _own_place(self, where: str | list[str | int]) -> Place | None:
        if isinstance(where, list):
            return Place(str(where[0]), int(where[1]))
        frames = [each for x in where.split() for each in self._frames.get(int(x, 16), ())]
        # A kernel's name on the host is only the function that calls the stub that launches it.
        stubs = [at for at, each in enumerate(frames) if "__device_stub_" in each.function]
        for frame in frames[stubs[-1] + 2 if stubs else 0 :]:
            if (name := name_in_scratch(frame.path)) in self._files:
                return Place(name, frame.line)
        return None

    def _described(self, stack: str, is_place: bool) -> str:
        place = self._own_place(stack)
        where = f"{self._program.shown(place.file)}:{place.line}" if place else "an unknown line"
        if is_place:
            return where
        pointer = place and _POINTER.search(self._line(place))
        return f"the allocation {pointer[1]} ({where})" if pointer else f"the allocation at {where}"

    def _line(self, place: Place) -> str:
        return "".join(_lines_of(self._files.get(place.file, ""))[place.line - 1 : place.line])


@functools.lru_cache
def _lines_of(text: str) -> list[str]:
    return text.split("\n")
