"""Estimates of operators, at their own size."""

import pytest

from tests.verification.tasks.operators.sources import CUDA, TRITON, candidate, problem

pytestmark = pytest.mark.slow

ROWS, COLUMNS = 65536, 4096
LARGE = problem("torch.relu(x)").replace("8, 500", f"{ROWS}, {COLUMNS}")


def test_triton_is_counted_by_line_and_pytorch_is_not_free(judge):
    source = candidate(TRITON, "return relu(x.T.contiguous()).T + 0")
    sizes = f"ROWS={ROWS},COLUMNS={COLUMNS}"  # Too large to be kept for the other checks.
    verdict = judge(problem("torch.relu(x)"), source, estimate_for="h100", set=sizes)
    estimate = verdict.metrics["estimate"]
    (kernel,) = estimate["kernels"]
    (line,) = (each for each in kernel["lines"] if each["global_requests"])
    assert source.splitlines()[line["line"] - 1].strip().startswith("tl.store")
    assert line["global_sectors"] == line["ideal_global_sectors"] == 2 * ROWS * COLUMNS * 4 // 32
    assert (kernel["bound_by"], kernel["sampled"], estimate["hints"]) == ("DRAM", True, [])
    at_peak = 2 * ROWS * COLUMNS * 4 / 3.35e6
    others = {each["name"]: each["estimated_microseconds"] for each in estimate["other_work"]}
    assert others.keys() == {"PyTorch's clone", "PyTorch's add"}
    assert all(
        at_peak < x < 1.5 * at_peak for x in (kernel["estimated_microseconds"], *others.values())
    )
    assert verdict.variant.endswith("on emulator, estimated for H100")
    assert (verdict.reward, verdict.speedup, verdict.metrics["new_time_ms"]) == (1, None, None)
    assert verdict.metrics["counts_checked_by"] == "bandwidth"
    assert "An estimated 2." in verdict.message


def test_a_block_that_would_take_too_long_is_counted_in_full_by_one_warp(judge):
    looping = CUDA.replace("if (i < n) out[i]", "for (; i < n; i += 512) out[i]")
    looping = looping.replace("(n + 255) / 256, 256", "2, 256")
    large = LARGE.replace(str(ROWS), "8192")
    verdict = judge(large, candidate(looping, "return relu(x)"), estimate_for="h100")
    (kernel,) = verdict.metrics["estimate"]["kernels"]
    assert kernel["global_sectors"] == pytest.approx(2 * 8192 * COLUMNS * 4 / 32, rel=0.01)
    assert kernel["dram_bytes"] == pytest.approx(2 * 8192 * COLUMNS * 4, rel=0.01)
    assert "Hint: clamp_each has too few blocks: 2 for the 132" in verdict.message
