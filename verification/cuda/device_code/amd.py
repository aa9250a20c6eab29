"""Reads the assembly that LLVM writes for AMD's GPUs."""

import re

from verification.cuda.device_code.kernel import Instruction, Kernel, demangled, mix_of

_FUNCTION = re.compile(r"^\s*\.type\s+(\S+),@function$(.*?)^\.Lfunc_end", re.MULTILINE | re.DOTALL)
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s.*?"(?:[^"]*/)?([^"/]*)"(?: md5 \w+)?$', re.MULTILINE)
_FIELD = re.compile(r"^ {4}\.(\w+): +'?([^'\n]+)'?$", re.MULTILINE)
_ANY_BLOCK = 1024  # What the compiler assumes when it is told nothing.


def amd_listings(assembly: str, source_file: str) -> dict[str, list[Instruction]]:
    """Each kernel's instructions, by symbol. Only lines of `source_file` are kept."""
    own = {number for number, name in _FILE.findall(assembly) if name == source_file}
    return {symbol: _listing(text, own) for symbol, text in _FUNCTION.findall(assembly)}


def _listing(text: str, own_files: set[str]) -> list[Instruction]:
    listing, lines = list[Instruction](), tuple[int, ...]()
    for row in text.splitlines():
        match row.partition(";")[0].split():
            case [".loc", file, line, *_]:
                lines = (int(line),) if file in own_files and line != "0" else ()
            case [label] if label.startswith(".LBB"):
                listing.append(Instruction(label))
            case [first, *rest] if first[0] != "." and first[-1] != ":":
                listing.append(Instruction(" ".join([first, *rest]), lines))
    return listing


def amd_kernels(assembly: str, dynamic_bytes: int = 0) -> list[Kernel]:
    listings, kernels = amd_listings(assembly, ""), []
    names = demangled(list(listings))
    for entry in assembly.partition("amdhsa.kernels:")[2].split("\n  - ")[1:]:
        if "vgpr_count" in (fields := dict(_FIELD.findall(entry))):
            symbol, threads = fields["name"], int(fields["max_flat_workgroup_size"])
            is_fixed = threads != _ANY_BLOCK or ".reqd_workgroup_size" in entry
            kernel = Kernel(
                names.get(symbol, symbol),
                symbol,
                int(fields["vgpr_count"]),
                int(fields["group_segment_fixed_size"]) + dynamic_bytes,
                4 * int(fields["vgpr_spill_count"]),
                threads if is_fixed else None,
                mix_of(listings.get(symbol, ())),
                symbol.startswith("_Z"),
            )
            kernels.append(kernel)
    return kernels
