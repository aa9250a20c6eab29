"""Results, against what is not ours: NVIDIA's host code and libraries, and PyTorch."""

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
