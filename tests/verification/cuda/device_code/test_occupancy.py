import importlib
from itertools import product

import pytest

from tests.verification.cuda.profiles.samples import real_ncu
from verification.cuda.device_code.targets import TARGETS


@pytest.mark.parametrize("name", [name for name in TARGETS if name.startswith("sm_")])
def test_it_agrees_with_nvidias_calculator(name, monkeypatch):
    monkeypatch.syspath_prepend(real_ncu().parent / "extras/python")
    nvidia, target = importlib.import_module("ncu_occupancy"), TARGETS[name]
    calculator = nvidia.OccupancyCalculator(int(name[3]), int(name[4]))
    sizes = product((32, 96, 256, 640, 1024), (16, 33, 64, 103, 225), (0, 5000, 34304, 49152))
    for threads, registers, shared in sizes:
        kernel = nvidia.OccupancyParameters(
            1024 * target.shared_kilobytes, threads, registers, shared, 1
        )
        ours, _ = target.occupancy(threads, registers, shared)
        assert 100 * ours == pytest.approx(calculator.get_sm_occupancy(kernel), abs=1e-4), kernel


def test_it_names_what_binds():
    mi300 = TARGETS["gfx942"]
    assert mi300.occupancy(256, 134, 0) == (3 / 8, "registers")
    assert mi300.occupancy(256, 32, 50_000) == (1 / 8, "shared memory")
    assert mi300.occupancy(256, 32, 0) == (1, "")
