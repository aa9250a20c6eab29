"""A faulty program and its clean twin, for each kind of finding and each way of ordering."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

DATA = Path(__file__).with_name("data")
WARNINGS = ("same_value", "leaks")


def cases_in(name):
    """For each case, the lines and words that are marked for each kind."""
    cases = defaultdict(lambda: defaultdict(lambda: (set(), [])))
    for number, line in enumerate((DATA / name).read_text().splitlines(), 1):
        marks = re.search(r"\S +// (.*)", line)
        for mark in marks[1].split("; ") if marks else ():
            case, kind, words = re.fullmatch(r"(\w+) (\w+):? ?(.*)", mark).groups()
            cases[case][kind][0].add(number)
            cases[case][kind][1].append(words)
    return [pytest.param(DATA / name, case, kinds, id=case) for case, kinds in cases.items()]


@pytest.mark.parametrize(("path", "case", "kinds"), cases_in("races.cu") + cases_in("faults.cu"))
def test_the_fault_is_found_on_its_lines_and_the_twin_is_clean(check, path, case, kinds):
    seed = len(case)
    faulty = check(path, arguments=[case, "faulty"], seed=seed)
    found = {each.kind: each for each in faulty.findings}
    assert (len(faulty.findings), found.keys()) == (len(kinds), kinds.keys()), faulty
    for kind, (lines, words) in kinds.items():
        assert {*found[kind].places} == {(str(path), each) for each in lines}, found[kind]
        assert all(each in found[kind].message for each in words), found[kind].message
    assert faulty.status == ("clean" if case in WARNINGS else "faulty")

    clean = check(path, arguments=[case], seed=seed)
    assert (clean.status, clean.findings, clean.exit_code) == ("clean", [], 0), clean


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("block_barrier", r"thread \d+ of block 0 .* shared array tile, and thread \d+ .*__syncth"),
        ("between_blocks", r"the allocation data \(.*cases\.h:\d+\).* different blocks"),
        ("warp_barrier", "in one warp"),
        ("atomic_scope", "only within its block"),
        ("readers_fence", "no fence of that scope after the read"),
        ("copy_group", "nobody has waited for it"),
        ("distributed_shared", r"cluster\.sync"),
        ("event", "of (produce writes|consume reads) .* in stream [12] .*cudaStreamWaitEvent"),
        ("graph_edge", "nodes of a graph"),
    ],
)
def test_a_race_says_why_nothing_orders_it(check, case, words):
    (race,) = check(DATA / "races.cu", arguments=[case, "faulty"]).findings
    assert re.search(words, race.message), race.message


def test_without_races_the_other_checks_stay_and_the_result_says_so(check):
    racy = check(DATA / "races.cu", arguments=["between_blocks", "faulty"], no_races=True)
    assert (racy.status, racy.notes) == ("clean", ["Races were not looked for"])
    for case in ("past_shared", "unwritten_shared"):
        assert check(DATA / "faults.cu", arguments=[case, 1], no_races=True).status == "faulty"


def test_a_finding_is_counted(check):
    (finding,) = check(DATA / "faults.cu", arguments=["past_shared", "faulty"]).findings
    assert finding.count == 2
