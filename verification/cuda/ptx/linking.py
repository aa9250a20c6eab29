"""Joins the PTX of a program's source files into one module."""

import re
from collections.abc import Collection, Sequence

from verification.cuda.ptx.parse import parse_ptx
from verification.cuda.ptx.syntax import Module

_NAME = r"[\w$]+"
_DEFINITION = re.compile(
    rf"""^(?P<linkage>\.visible\s+|\.weak\s+|\.common\s+)?
    (?: \.(?:entry|func) \s* (?:\.attribute\(.*?\)\s*)? (?:\([^)]*\)\s*)? (?P<function>{_NAME})
      | \.(?:global|const|shared)\s [^=;\[]*?\s (?P<variable>{_NAME}) \s* [=;\[] )""",
    re.MULTILINE | re.VERBOSE,
)


def link_ptx(units: Sequence[str], own_files: Collection[str], *, shares_names: bool) -> Module:
    """With `shares_names`, as under separate compilation, a visible name is one thing in all units.

    Any other name that an earlier unit has gets `$unit` and its unit's number added.
    """
    linked, taken = Module(0), set[str]()
    for number, text in enumerate(units):
        definitions = list(_DEFINITION.finditer(text))
        private = (each for each in definitions if not (shares_names and each["linkage"]))
        clashing = {each["function"] or each["variable"] for each in private} & taken
        taken |= {each["function"] or each["variable"] for each in definitions}
        suffixes = dict.fromkeys(clashing, f"$unit{number}")
        parse_ptx(_with_suffixes(text, suffixes) if suffixes else text, own_files, linked)
    return linked


def _with_suffixes(text: str, suffixes: dict[str, str]) -> str:
    token = rf'"[^"\n]*"|[.%]?{_NAME}'
    return re.sub(token, lambda found: found[0] + suffixes.get(found[0], ""), text)
