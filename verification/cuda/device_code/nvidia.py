"""Reads PTX, ptxas's report and nvdisasm's listing."""

import math
import re
from collections.abc import Mapping

from verification.cuda.device_code.kernel import Instruction, Kernel, demangled, mix_of
from verification.cuda.reports import resources_in

PTX_ITSELF = ".nv_debug_ptx_txt"
"""What nvdisasm calls the PTX, where that is the source."""

_SECTION = re.compile(r"^\s*\.section\s+\.text\.([^,\s]+).*$", re.MULTILINE)
_PLACE = re.compile(r'"([^"]*)", line (\d+)')
_CODE = re.compile(r"/\*[0-9a-f]{4,}\*/.*|\.L\w+:")
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\([^)]*\))?([^{]*)\{")
_BLOCK = re.compile(r"\.(?:max|req)ntid\s+([\d, ]+)")


def sass_listings(sass: str, source_file: str) -> dict[str, list[Instruction]]:
    """Each kernel's instructions, by symbol. Only lines of `source_file` are kept."""
    _, *parts = _SECTION.split(sass)
    listings: dict[str, list[Instruction]] = {}
    lines, after_code = tuple[int, ...](), True  # A place holds until the next, across kernels too.
    for symbol, text in zip(parts[::2], parts[1::2], strict=True):
        listing = listings[symbol] = []
        for row in map(str.strip, text.splitlines()):
            if row.startswith("//##"):  # An inlined call has one such row for each level.
                places = _PLACE.findall(row)
                own = (int(line) for file, line in places if file.split("/")[-1] == source_file)
                lines, after_code = tuple({*(() if after_code else lines), *own}), False
            elif _CODE.fullmatch(row):
                is_label = row.startswith(".")
                listing.append(Instruction(" ".join(row.split()), () if is_label else lines))
                after_code |= not is_label
    return listings


def entries_in(ptx: str) -> list[str]:
    return [symbol for symbol, _ in _ENTRY.findall(ptx)]


def nvidia_kernels(
    ptx: str, ptxas_log: str, sass: str, dynamic_bytes: Mapping[str, int]
) -> list[Kernel]:
    """The kernels in the PTX's order. `dynamic_bytes` is the shared memory that launches add."""
    listings, blocks = sass_listings(sass, ""), dict(_ENTRY.findall(ptx))
    resources = {each.symbol: each for each in resources_in(ptxas_log)}
    names = demangled(list(resources))
    return [
        Kernel(
            names[symbol],
            symbol,
            each.registers,
            each.shared_bytes + dynamic_bytes.get(symbol, 0),
            each.spill_store_bytes,
            _threads_in(directives),
            mix_of(listings.get(symbol, ())),
            # IREE, which keeps no source lines, launches just what it declares.
            ".maxntid" in directives and ".file" in ptx,
        )
        for symbol, directives in blocks.items()
        if (each := resources.get(symbol))
    ]


def _threads_in(directives: str) -> int | None:
    found = _BLOCK.search(directives)
    return math.prod(map(int, found[1].split(","))) if found else None
