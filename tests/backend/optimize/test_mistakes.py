from backend.optimize.mistakes import describe_mistakes, mistakes_on
from tests.helpers import record
from verification.core.verdict import Status


def test_distinct_mistakes_are_counted_with_what_mended_them(store):
    def fault(message, status=Status.BUILD_ERROR, **more):
        return record(store, status=status, message=message, **more)

    first = fault("a.py, line 3: NameError: name 'x' is not defined", code="y = 1\nz = x\n")
    fault("b.py, line 91: NameError: name 'other' is not defined", proposer="agent")
    long = fault("item 3 is 17, and not 18 (input 4)", Status.INCORRECT, code="a\n" * 20)
    fault("the disk is full", Status.NOT_EVALUATED)
    fault("it needs 1,600 words", proposer="search")
    fault("of another task", task="wcc")
    record(store, 5, parent=first, code="y = 1\nz = y\n")
    record(store, 5, parent=long, code="b\n")
    assert describe_mistakes(mistakes_on(store, "vliw")).splitlines()[1:] == [
        "- build_error: a.py, line 3: NameError: name 'x' is not defined (2 times)",
        "  This mended it:",
        "    - z = x",
        "    + z = y",
        "- incorrect: item 3 is 17, and not 18 (input 4)",
        "  A larger change mended it.",
    ]
    assert describe_mistakes(mistakes_on(store, "operator")) == ""
