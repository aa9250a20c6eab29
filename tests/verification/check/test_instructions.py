"""Results, against what is not ours: an H100, and NVIDIA's host code and libraries."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

DATA = Path(__file__).with_name("data")


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("numbers.cu", "57 operations\n"),
        ("products.cu", "compared\n"),
        ("libraries.cu", "compared\n"),
    ],
)
def test_it_is_clean_and_nothing_differs(check, name, output):
    result = check(DATA / name)
    assert (result.status, result.findings, result.output) == ("clean", [], output), result


def without_payloads(row):
    """Every NaN becomes one word. The instruction's first type is that of its results."""
    name, _, results = row.rpartition(":")
    kind = re.search(r"\.(t?f32|b?f16) |\.(tf32|b?f16)\.f\d\d ", name)
    infinity = {"f32": 0x7F800000, "tf32": 0x7F800000, "f16": 0x7C00, "bf16": 0x7F80}
    if not kind or name.startswith(("set", "testp")) or re.match(r"cvt\S*\.[su]\d+\.", name):
        return row
    limit = infinity[kind[1] or kind[2]]
    sign = 1 << limit.bit_length()
    return name, ["nan" if limit < int(x, 16) & ~sign < sign else x for x in results.split()]


@pytest.mark.parametrize("name", ["integer", "float", "half", "tensor_core", "hopper"])
def test_it_prints_what_an_h100_printed(check, name):
    result = check(DATA / "instructions" / f"{name}.cu", arch="sm_90a", no_races=True)
    recorded = (DATA / "instructions" / f"{name}.h100.txt").read_text()
    assert result.status == "clean", result.message
    assert [*map(without_payloads, result.output.splitlines())] == [
        *map(without_payloads, recorded.splitlines())
    ]
