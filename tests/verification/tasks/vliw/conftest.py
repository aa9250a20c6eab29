import functools
import sys

import pytest

from verification.tasks.vliw import problem
from verification.tasks.vliw.task import starters


@pytest.fixture(scope="session")
def starter():
    """The starter module's names, run in this process."""
    namespace = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "problem", problem)
        exec(starters()["Scalar baseline"].text, namespace)
    return namespace


@pytest.fixture(scope="session")
def baseline_builder(starter):
    @functools.cache
    def build(shape):
        builder = starter["KernelBuilder"]()
        builder.build_kernel(shape.height, shape.nodes, shape.batch, shape.rounds)
        return builder

    return build
