"""One compiled kernel: what it takes of the device, and what it is made of."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from verification.cuda.device_code.targets import Target
from verification.cuda.reports import plain_name
from verification.cuda.toolchain import output_of

ASSUMED_THREADS = 256

# The first that fits. NVIDIA's opcodes are in capitals, and AMD's are not.
_KINDS = {
    "matrix": r"[HIDBQ]G?MMA|v_s?mfma|v_wmma",
    "shared memory": r"LDS|STS|ATOMS|ds_",
    "local memory": r"LDL|STL|scratch_",
    "constants": r"U?LDC|s_(buffer_)?load",
    "global memory": r"LD|ST|ATOM|REDG?\b|UBLK|UTMA|TEX|TLD|CCTL|global_|buffer_|flat_",
    "synchronization": r"BAR|MEMBAR|\w*ERRBAR|FENCE|SYNCS|DEPBAR|WARP|UCGA|s_barrier|s_wait",
    "across lanes": r"SHFL|VOTE|MATCH|REDUX|ELECT|v_(read|write|perm)\w*lane",
    "control": r"BR[AXE]|BS[SY]|JM|CALL|RET|EXIT|YIELD|BPT|NANO|s_c?branch|s_end|s_nop|s_s\w+pc",
    "moves": r"U?MOV|IMAD\.MOV|C?S2U?R|R2|P2|U?SEL|U?PRMT|[sv]_(mov|cndmask|accvgpr)",
    "floating point": r"F(?!LO)|D[AFMS]|H|MUFU|I2F|v_\w*(f|bf)(16|32|64)",
    "integer": "",
}
_ZERO_PRODUCT = re.compile(r"HFMA2\S* \w+, -RZ, RZ,")
_LONGEST = 100


class Instruction(NamedTuple):
    text: str
    lines: tuple[int, ...] = ()
    """Its source lines: its own, and those that it was inlined at."""

    @property
    def opcode(self) -> str:
        """A label has no opcode."""
        found = re.match(r"(?:/\*\w+\*/\s*)?(?:@\S+\s+)?([A-Za-z][\w.]*)(?=\s|;|$)", self.text)
        return found[1] if found else ""


@dataclass(frozen=True)
class Kernel:
    name: str
    symbol: str
    registers: int
    shared_bytes: int
    spill_bytes: int
    """The bytes that each thread spills."""
    threads: int | None
    """The block's size, if the code fixes or bounds it."""
    mix: Mapping[str, int]
    """Instructions in the code, by kind. It says nothing of how often each runs."""

    is_bound: bool = False
    """Whether a launch may have fewer threads."""

    @property
    def block_size(self) -> str:
        if self.threads is None:
            return f"{ASSUMED_THREADS}, assumed"
        return f"{self.threads} at most" if self.is_bound else str(self.threads)

    def occupancy_on(self, target: Target) -> tuple[float, str]:
        return target.occupancy(self.threads or ASSUMED_THREADS, self.registers, self.shared_bytes)


def mix_of(instructions: Iterable[Instruction]) -> dict[str, int]:
    kinds: Counter[str] = Counter()
    # A product of two zero registers is how ptxas loads a constant on an idle pipe.
    opcodes = ("MOV" if _ZERO_PRODUCT.search(each.text) else each.opcode for each in instructions)
    for opcode, count in Counter(opcodes).items():
        if opcode not in ("", "NOP"):  # Those only pad a kernel's end.
            kinds[next(kind for kind in _KINDS if re.match(_KINDS[kind], opcode))] += count
    return dict(kinds.most_common())


def demangled(symbols: Sequence[str]) -> dict[str, str]:
    """Each symbol's name, with its template arguments if binutils is there."""
    mangled = [each for each in symbols if each.startswith("_Z")]
    signatures = output_of("c++filt", *mangled).splitlines() if mangled else []
    known = dict(zip(mangled, map(short_name, signatures), strict=False))
    return {each: known.get(each) or plain_name(each) for each in symbols}


def short_name(signature: str) -> str:
    """The function's name, without its result and its parameters."""
    name, depth = signature.removeprefix("void ").replace("(anonymous namespace)::", ""), 0
    for mark in re.finditer(r"[<>(]", name):
        depth += {"<": 1, ">": -1}.get(mark[0], 0)
        if mark[0] == "(" and not depth:
            return name[: mark.start()][:_LONGEST] or signature
    return name[:_LONGEST]
