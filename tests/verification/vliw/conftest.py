import functools
import sys

import pytest

from verification.vliw import problem
from verification.vliw.task import VliwTask


@pytest.fixture(scope="session")
def baseline_builder():
    """Builds the starter's program in this process, once for each shape."""
    namespace = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "problem", problem)
        exec(VliwTask().starters()["Scalar baseline"].text, namespace)

    @functools.cache
    def build(shape):
        builder = namespace["KernelBuilder"]()
        builder.build_kernel(shape.height, shape.nodes, shape.batch, shape.rounds)
        return builder

    return build
