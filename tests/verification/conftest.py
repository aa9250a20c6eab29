import pytest

from verification.check.options import CheckOptions
from verification.check.program import read_program
from verification.check.run import check_program


@pytest.fixture
def check(compile_cache):
    def run(*files, arguments=(), include=(), define=(), **options):
        program = read_program(files, include, define, [*map(str, arguments)])
        return check_program(program, CheckOptions(**options), compile_cache)

    return run
