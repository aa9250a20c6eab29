"""Kernels' names, as people would write them."""

import re
from collections.abc import Sequence

from verification.cuda.reports import plain_name
from verification.cuda.toolchain import output_of

_LONGEST = 100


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
