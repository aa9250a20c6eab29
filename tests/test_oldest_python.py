"""What Debian 12's Python, 3.11.2, gets wrong or lacks. A later one would never show it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("backend", "benchmarks", "dashboard", "kernelforge", "storage", "verification")
TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?>|\(|\)(?:[*+?]\+)?")


def lines_that(match):
    return [
        f"{path.relative_to(ROOT)}:{number}"
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
        if match(line)
    ]


def repeats_a_plain_group_possessively(line):
    opened = []
    for token in TOKEN.findall(line):
        if token[0] == "(":
            opened.append(token)
        elif token[0] == ")" and opened and opened.pop() == "(" and token != ")":
            return True
    return False


def test_a_group_with_a_possessive_quantifier_is_atomic():
    """Before 3.11.5, `(?:ab?c)*+` keeps the `a` of a failed repeat, and `(?>ab?c)*+` does not."""
    assert repeats_a_plain_group_possessively(r'compile(r"(?:[)]\)(?>a)?+)*+")')
    assert lines_that(repeats_a_plain_group_possessively) == []


def test_no_archive_is_unpacked_with_a_filter():
    """`tarfile` has them only from 3.11.4 on."""
    assert lines_that(re.compile(r"(extract|unpack)\w*\(.*filter=").search) == []
