"""The sizes that are chosen, and the numbers that a candidate has written into it."""

from contextlib import ExitStack

import pytest

from verification.core.candidate import Candidate
from verification.tasks.operators.constants import numbers_in
from verification.tasks.operators.emulation.torch_headers import (
    light_headers_for,
    with_tensors_on_the_cpu,
)
from verification.tasks.operators.problem import Setup
from verification.tasks.operators.reference import Reference
from verification.tasks.operators.sizes.planner import Budget, SizePlanner
from verification.tasks.operators.sizes.written_numbers import numbers_written_in

CONVOLUTION = """import torch
batch, inner, outer = 48, 256, 2 * 512
height = 4095
width = 4095
kernel_size, num_groups, divisor = 7, 64, 48

class Model(torch.nn.Sequential):
    def __init__(self, inner, outer):
        convolution = torch.nn.Conv2d(inner, outer, kernel_size)
        super().__init__(convolution, torch.nn.GroupNorm(num_groups, outer))

def get_inputs():
    return [torch.rand(batch, inner, height, width) / divisor]

def get_init_inputs():
    return [inner, outer]
"""


@pytest.mark.slow
def test_smaller_sizes_keep_what_the_problems_own_has(open_problem, compile_cache):
    task = open_problem(CONVOLUTION)
    with ExitStack() as cleanup:
        reference = Reference(cleanup, Setup(task.problem, task.options, None, compile_cache))
        planner, budget = SizePlanner(task.problem, reference.footprint), Budget(1e8)
        assert planner.names == ["batch", "inner", "outer", "height", "width"]
        stretched = [
            planner.stretched(planner.usual, x, budget, shrinks_others=True) for x in planner.own
        ]
        sizes = [*map(planner.values_at, (planner.usual, *stretched))]
    for each in sizes:
        assert each["height"] == each["width"] > 7
        assert (each["height"] + 1) & each["height"] == 0  # Like 4,095, it is one short.
        assert each["batch"] % 3 == 0
        assert each["outer"] % each["num_groups"] == 0
    assert [max(each[x] for each in sizes) for x in ("batch", "inner", "outer")] == [48, 256, 1024]
    assert sizes[3]["outer"] // sizes[3]["num_groups"] == 1024 // 64


def test_the_candidates_copy_of_a_size_changes_with_it(open_problem):
    problem = open_problem(CONVOLUTION).problem.at({"outer": 8, "inner": 4})
    assert "batch, inner, outer = 48, 4, 8\n" in problem.source
    copies = Candidate.of("c.py", "outer = 1024\ninner = 128\n")
    assert problem.files_of(copies) == {"c.py": "outer = 8\ninner = 128\n"}


def test_sizes_are_found_in_tuples_and_where_the_inputs_are_drawn():
    source = "a = b = 1 << 4\nshape = (a, 30)\ndef get_inputs(): return rand(a, 224, 224, 0.5)"
    found = {name: (each.value, len(each.nodes)) for name, each in numbers_in(source).items()}
    assert found == {"a": (16, 1), "shape[1]": (30, 1), "every 224": (224, 2)}


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ('s = """#define N 4096\nfloat4 x = 0x100; // 77\n"""  # 88', {4096, 256}),
        ('s = "i < 64 * 32; y *= 0.0009765625f; 1 << 12;"', {64, 32, 2048, 1024, 12, 4096}),
        ("y = n // 512 + 2**13", {512, 2, 13, 26, 8192}),
        (
            '"""For 33."""\ndef get_inputs():\n    return 44\nif __name__ == "__main__":\n    55',
            set(),
        ),
    ],
)
def test_written_numbers_are_those_that_can_act(text, numbers):
    assert numbers_written_in({"new.py": text}) == numbers


def test_only_what_asks_for_the_device_is_rewritten():
    own = "bool is_cuda = at::cuda::is_available(); // CUDA\nthrust::cuda::par; kCUDAish;"
    assert with_tensors_on_the_cpu(own) == own
    asks = 'x->is_cuda(); x.is_cpu(); t == at::kCPU; t == at::kCUDA; x.to("cuda:0");'
    moved = 'x->is_cpu(); x.is_xla(); t == at::kXLA; t == at::kCPU; x.to("cpu");'
    assert with_tensors_on_the_cpu(asks) == moved


def test_light_headers_have_the_operators_that_are_named():
    named = light_headers_for("torch::zeros(); at::add_out(); torch::kFloat32")
    included = named["light_headers/kernelforge_named.h"]
    assert ("ops/zeros.h" in included, "ops/add.h" in included) == (True, True)
    assert light_headers_for("#include <torch/script.h>") is None
