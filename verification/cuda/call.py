"""One call of a compiled library's function, and what came of it."""

import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from verification.cuda.ptx.syntax import Place

UNWRITTEN = 0x5AFE1ABE
HOST_SECONDS = 10

_MOST_ARGUMENTS = 6


class Schedule(StrEnum):
    """The order in which the emulator runs threads. The members are in the order of call.h."""

    ONE_BY_ONE = "one by one"
    LOCKSTEP = "lockstep"
    RANDOM = "random"


class Output(NamedTuple):
    """A host array that the function is to write. Each 32-bit word starts as `UNWRITTEN`."""

    name: str
    words: int


@dataclass(frozen=True)
class Call:
    function: str
    """It is exported as `extern "C"`."""
    arguments: Sequence[int | bytes | Output] = ()
    """Bytes are passed as a pointer to a host array."""
    schedule: Schedule = Schedule.LOCKSTEP
    seed: int = 0
    instruction_budget: int = 1_000_000_000
    observers: Mapping[str, str] = field(default_factory=dict)
    """The observers to attach, by name, each with its settings."""
    host_seconds: int = HOST_SECONDS
    timed: bool = False
    after: "Call | None" = None
    """What the same process is to call first."""

    @property
    def chain(self) -> list["Call"]:
        return [*(self.after.chain if self.after else ()), self]

    @property
    def outputs(self) -> list[Output]:
        return [each for each in self.arguments if isinstance(each, Output)]

    def packed(self, *, keeps_process: bool, eager: bool) -> bytes:
        """The call as call.h lays it out, followed by its arrays."""
        numbers = list(Schedule).index(self.schedule), self.seed, self.instruction_budget
        flags = 1000 * self.host_seconds, self.timed, keeps_process, eager
        observers = "".join(f"\n{name}:{settings}" for name, settings in self.observers.items())
        if len(self.arguments) > _MOST_ARGUMENTS:
            raise ValueError(f"a function can be given at most {_MOST_ARGUMENTS} arguments")
        arguments = [*self.arguments, *[0] * (_MOST_ARGUMENTS - len(self.arguments))]
        texts = self.function.encode(), observers.encode()
        return b"".join([
            struct.pack("7Q255sx255sx", *numbers, *flags, *texts),
            *map(_packed, arguments),
            struct.pack("2Q", 0, 0),
            *(each for each in arguments if isinstance(each, bytes)),
        ])  # fmt: skip


def _packed(argument: int | bytes | Output) -> bytes:
    if isinstance(argument, Output):
        return struct.pack("3Q31sx", 2, 0, 4 * argument.words, argument.name.encode())
    if isinstance(argument, bytes):
        return struct.pack("3Q32x", 1, 0, len(argument))
    return struct.pack("3Q32x", 0, argument % 2**64, 0)


@dataclass(frozen=True)
class Fault:
    kind: str
    message: str
    place: Place | None = None
    with_work_queued: bool = False


@dataclass(frozen=True)
class Result:
    returned: int
    """It means something only if the function returns an `int`."""
    outputs: Mapping[str, bytes]
    nanoseconds: int
    reports: Sequence[Mapping[str, Any]]
    """What the observers saw. The library's host code could have forged it."""

    @property
    def counters(self) -> Counter[str]:
        """The last count that was reported under each name."""
        pairs = (pair for report in self.reports for pair in report.items())
        return Counter({name: n for name, n in pairs if isinstance(n, int) and 0 <= n < 2**64})
