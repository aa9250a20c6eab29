import pytest

from verification.core.candidate import Candidate
from verification.core.options import read_options
from verification.tasks.operators.options import SHIPPED, ProblemOptions
from verification.tasks.operators.task import OperatorTask

BRIEF = {"epsilon": 0.7, "verify_seconds": 0.01, "time_seconds": 0.01, "against": "eager"}
BRIEF["estimate_for"] = "none"


@pytest.fixture
def open_problem(tmp_path, compile_cache):
    def opened(problem, **options):
        (path := tmp_path / "problem.py").write_text(problem)
        named = {"example": problem} if problem in SHIPPED else {"problem_file": path}
        return OperatorTask(read_options(ProblemOptions, BRIEF | named | options), compile_cache)

    return opened


@pytest.fixture
def judge(open_problem):
    def evaluate(problem, source, seed=None, **options):
        return open_problem(problem, **options).evaluate(Candidate.of("new.py", source), seed)

    return evaluate
