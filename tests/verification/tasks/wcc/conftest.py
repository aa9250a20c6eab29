import pytest

from verification.core.candidate import Candidate
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.task import WccTask


@pytest.fixture
def judge(compile_cache):
    """With a small sample and small large graphs, unless `default`."""

    def evaluate(source, seed=None, name="kernel.cu", *, default=False, keep=None, **options):
        brief = {} if default else {"epsilon": 0.2, "graph_size": 1000, "estimate_for": "none"}
        task = WccTask(WccOptions(**brief | options), compile_cache)
        return task.evaluate(Candidate.of(name, source), seed, keep)

    return evaluate
