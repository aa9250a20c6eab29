"""Constants that a source marks as tunable, and the search over them."""

from types import SimpleNamespace

import pytest

from backend.catalog import open_task
from backend.optimize.proposer import Trial
from backend.optimize.spaces import SpacesProposer
from backend.tasks.tunables import TunableSource
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.tasks.wcc.levels import preset

OWN = Candidate.of(
    "mine.cu", "const int A = 2;  // tunable: 1, 2, 3\n#define B true // tunable\nint c = 5;\n"
)


def texts(source):
    space = TunableSource(Candidate.of("mine.cu", source))
    ((key, positions),) = space.knobs.items()
    return [space.candidate_with({key: position}).text for position in positions]


@pytest.mark.parametrize(
    ("template", "written", "values"),
    [
        ("constexpr int N = @;  // tunable: 64, 128", 256, [64, 128, 256]),
        ("#define N @ /* Tunable = {1 2} */", 2, [1, 2]),
        ("#define N (@)  // tunable 1..3, 8 (more is slow)", 2, [1, 2, 3, 8]),
        ("// tunable: 0.5f | 2.f\nfloat n{@};", "2.f", ["0.5f", "2.f"]),
        ("    int threads = @; // @tunable", 128, [32, 64, 128, 256, 512]),
        ("unsigned n = @;  // tunable block size", "8u", ["2u", "4u", "8u", "16u", "32u"]),
        ("int n = @;  // block size (tunable: 64, 128)", 64, [64, 128]),
    ],
)
def test_a_mark_lists_its_values_and_nothing_else_changes(template, written, values):
    def filled(value):
        return template.replace("@", str(value), 1)

    assert texts(filled(written)) == [filled(value) for value in values]


def test_prose_and_dead_code_mark_nothing():
    source = "// Tunable:\nint a = 1;  // not tunable\n// int b = 1; // tunable: 2\n"
    assert TunableSource(Candidate.of("mine.cu", source)).knobs == {}


@pytest.mark.parametrize(
    "line",
    [
        "int n = 2 * m; // tunable: 1, 2",
        "int n = 2; // tunable: many",
        "int n = 2; // tunable: 1..9999",
    ],
)
def test_a_mark_that_cannot_be_read_gets_its_line(line):
    with pytest.raises(InputError, match=r"mine\.cu, line 2: .*as in: constexpr"):
        TunableSource(Candidate.of("mine.cu", f"\r\n{line}"))


def explore(given, limit, **settings):
    proposer, tried = SpacesProposer(SimpleNamespace(kit=open_task("wcc", settings)), given), []
    if given:
        proposer.observe(Trial(0, given, 100))
    while len(tried) < limit and (proposal := proposer.propose()):
        tried.append(proposal.candidate)
        proposer.observe(Trial(len(tried), proposal.candidate, 10 + len(tried) % 7))
    return tried


def test_the_levels_come_first_and_in_order_up_to_the_chosen_one():
    tried = explore(None, 30, level="3")
    assert tried[:3] == [preset(level) for level in ("baseline", "ecl_cc", "clustered")]
    assert {each.entry for each in tried} == {"baseline.cu", "ecl_cc.cu", "clustered.cu"}
    assert len({each.digest for each in tried}) == 30


def test_a_preset_in_the_editor_leaves_the_search_to_the_levels():
    assert explore(preset("baseline"), 1, level="ECL-CC") == [preset("ecl_cc")]


def test_a_persons_own_constants_are_searched_to_the_end():
    tried = explore(OWN, 100)
    assert len({each.digest for each in [OWN, *tried]}) == len(tried) + 1 == 6
    assert all(each.entry == "mine.cu" and "int c = 5;" in each.text for each in tried)
