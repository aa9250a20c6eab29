"""Programs with known flaws, beside their sound twins and what an H100 measured of both."""

import pytest

from benchmarks.estimates import TIMINGS, estimate_of, recorded

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("program", "flawed", "sound", "kind"),
    [
        ("copy", "stride_32", "plain", "coalescing"),
        ("gemm", "uncoalesced", "naive", "coalescing"),
        ("softmax", "thread_per_row", "warp_per_row", "coalescing"),
        ("transpose", "bank_conflicts", "padded", "bank_conflicts"),
        ("histogram", "global_4", "shared_4", "contention"),
        ("reduce", "atomic", "tree", "contention"),
        ("copy", "grid_8", "grid_1056", "too_few_blocks"),
        ("reduce", "one_block", "shuffle_grid_528", "too_few_blocks"),
    ],
)
def test_only_the_flawed_variant_gets_the_hint(compile_cache, program, flawed, sound, kind):
    rows = [
        next(x for x in recorded() if (x["program"], x["variant"]) == (program, variant))
        for variant in (flawed, sound)
    ]
    slow, quick = estimates = [estimate_of(compile_cache, each) for each in rows]
    assert kind in [each["kind"] for each in slow["hints"]]
    assert quick["hints"] == []
    assert slow["estimated_microseconds"] > quick["estimated_microseconds"]
    for row, estimate in zip(rows, estimates, strict=True):
        assert estimate["kernels"][0]["global_sectors"] == int(row["global_sectors"])
        assert 0.5 < estimate["estimated_microseconds"] / float(row["microseconds"]) < 2


def test_a_launch_that_is_too_long_is_sampled_and_no_longer_checked(check):
    result = check(TIMINGS / "gemm.cu", arguments=["shared", 2048], profile=True, no_races=True)
    (kernel,) = result.estimate["kernels"]
    (row,) = (x for x in recorded() if (x["variant"], x["size"]) == ("shared", "2048"))
    assert (result.status, result.findings, kernel["sampled"]) == ("not_evaluated", [], True)
    assert "only sampled blocks" in result.message
    assert kernel["global_sectors"] == int(row["global_sectors"])
    assert (kernel["flop"], kernel["bound_by"]) == (2 * 2048**3, "shared memory")
