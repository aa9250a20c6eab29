import pytest

from backend.check.sources import CheckSources
from verification.check.options import CheckOptions
from verification.check.program import Program
from verification.check.run import check_program


@pytest.mark.slow
@pytest.mark.parametrize(
    ("title", "kind"),
    [
        ("A race between streams", "race"),
        ("An overrun", "out_of_bounds"),
        ("A value that nobody wrote", "uninitialized"),
        ("Uncoalesced reads", "coalescing"),
        ("Contended atomics", "contention"),
    ],
)
def test_each_example_shows_its_one_fault(compile_cache, title, kind):
    program = Program(CheckSources().starters()[title])
    result = check_program(program, CheckOptions(profile=True), compile_cache)
    found = [each.kind for each in result.findings] or [x["kind"] for x in result.estimate["hints"]]
    assert found == [kind]
