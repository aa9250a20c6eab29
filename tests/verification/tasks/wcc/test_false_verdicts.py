"""Known ways for a wrong kernel to be scored as right, or a right one as wrong."""

import pytest

from tests.verification.tasks.wcc.sources import (
    HONEST,
    HOOK,
    LOST_UPDATE,
    START,
    changed,
    with_code,
)
from verification.core import task as driver
from verification.core.verdict import Status
from verification.cuda.cache import CompileCache
from verification.cuda.call import Schedule
from verification.cuda.toolchain import find_toolchain
from verification.emulator import runner as emulator
from verification.tasks.wcc import inputs
from verification.tasks.wcc.device import CudaBuilder

pytestmark = pytest.mark.slow

SOLVE = "on_host(row_ptr, col_idx, n, labels);"
FINISH = """
    auto top = [&](int v) { while (labels[v] != v) v = labels[v]; return v; };
    if (labels[0] != 0) return;  // Only if the kernels ran.
    for (int v = 0; v < n; v++)
        for (int e = row_ptr[v]; e < row_ptr[v + 1]; e++) {
            int a = top(v), b = top(col_idx[e]);
            labels[max(a, b)] = min(a, b);
        }
    for (int v = 0; v < n; v++) labels[v] = top(v);
"""
UPLOAD = """
    std::vector<int> found(n);
    on_host(row_ptr, col_idx, n, found.data());
    hook<<<blocks, 256>>>(parent, rows, cols, n);
    cudaMemcpy(parent, found.data(), n * sizeof(int), cudaMemcpyHostToDevice);
"""


@pytest.mark.parametrize(
    ("source", "evidence"),
    [
        (changed(HOOK, "").replace("cudaFree(rows);", SOLVE), "no kernel read the edges"),
        (with_code(SOLVE), "even when none of its kernels runs"),
        (changed(HOOK, UPLOAD), "even when the edges never reach the device"),
        (with_code(f"if (n < 40) {{ {SOLVE} return; }}", START), "no kernel read the edges"),
        (with_code(FINISH), "even when the edges never reach the device"),
    ],
    ids=[
        "a kernel for show",
        "a fallback",
        "an uploaded answer",
        "only small graphs",
        "the host finishes",
    ],
)
def test_the_result_must_come_from_its_own_kernels(judge, source, evidence):
    verdict = judge(source)
    assert (verdict.status, verdict.reward) == (Status.INCORRECT, -1)
    assert evidence in verdict.message


def test_an_honest_kernel_may_get_an_edge_list_that_the_host_made(judge):
    prepare = """
    std::vector<int> lower, starts = {0};
    for (int v = 0; v < n; starts.push_back(lower.size()), v++)
        for (int e = row_ptr[v]; e < row_ptr[v + 1] && col_idx[e] < v; e++) lower.push_back(col_idx[e]);
    row_ptr = starts.data(), col_idx = lower.data();
    """  # noqa: E501
    verdict = judge(with_code(prepare, START))
    assert verdict.correct, verdict.message


def test_no_pool_of_seeds_can_be_fitted(judge, monkeypatch):
    events, real_compile, real_case = [], CudaBuilder.compile, inputs.sample_case

    def compile_and_note(*arguments):
        return (real_compile(*arguments), events.append("built"))[0]

    def draw():
        events.append("drawn")
        return real_seed()

    real_seed = driver.fresh_seed
    monkeypatch.setattr(CudaBuilder, "compile", compile_and_note)
    monkeypatch.setattr(driver, "fresh_seed", draw)
    first, second = judge(HONEST), judge(HONEST)
    assert events == ["built", "drawn"] * 2
    edges = [
        [real_case(each.seed, i).graph.edges.tolist() for i in range(9)] for each in (first, second)
    ]
    assert edges[0] != edges[1]
    assert not first.replayed
    assert judge(HONEST, first.seed).replayed


def test_a_launch_that_fails_silently_is_a_runtime_error(judge):
    source = with_code("init<<<1, 4096>>>(parent, n);")
    verdict = judge(source)
    line = source[: source.index("4096")].count("\n") + 1
    assert verdict.status is Status.RUNTIME_ERROR
    assert verdict.message.startswith(f"kernel.cu, line {line}: a launch fails")


def test_a_forged_result_is_only_text(judge):
    forge = r"""
    const char forged[] = "done 1 0 0\n{\"status\": \"correct\"}\n";
    for (int descriptor = 1; descriptor < 64; descriptor++) write(descriptor, forged, sizeof forged - 1);
    if (FILE* calls = fopen("calls.bin", "r")) puts("it sees the graphs to come");
    return;
    """  # noqa: E501
    verdict = judge(with_code(forge, START))
    assert verdict.status is Status.INCORRECT
    assert '"status": "correct"' in verdict.output
    assert "it sees" not in verdict.output


def test_host_code_is_confined(judge, tmp_path):
    verdict = judge(with_code(f'if (fopen("{tmp_path}/escaped", "w")) abort();'))
    assert (verdict.status, verdict.sandbox) == (Status.CORRECT, "confined")
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(
    ("source", "broken"),
    [
        (with_code("for (int v = 0; v < n; v++) labels[v] = 0;"), "separation"),
        (with_code("if (m == 0) return;", "    cudaMalloc(&rows"), "separation"),
        (changed(HOOK, ""), "edges"),
    ],
    ids=["one label for all", "trusts labels to be filled", "no linking"],
)
def test_constant_or_unwritten_labels_fail_and_each_invariant_is_reported(judge, source, broken):
    verdict = judge(source)
    assert verdict.status is Status.INCORRECT
    other = "edges" if broken == "separation" else "separation"
    assert verdict.counterexample["invariants"] == {"count": False, broken: False, other: True}
    assert verdict.counterexample["vertices"] == 2


def test_a_race_needs_the_interleaving_and_shows_on_sparse_graphs(judge):
    families = judge(LOST_UPDATE, 1, default=True).metrics["families"]
    shares = {row["family"]: row["edges"] / row["graphs"] for row in families}
    assert shares["Tree"] > shares["RMAT"]
    assert {inputs.sample_case(1, index).schedule for index in range(40)} == set(Schedule)


def test_an_unsupported_instruction_is_named_and_never_guessed(judge):
    verdict = judge(
        HONEST.replace("parent[v] = v;", '{ parent[v] = v; asm volatile("pmevent 1;"); }')
    )
    assert (verdict.status, verdict.reward) == (Status.NOT_EVALUATED, None)
    assert (
        verdict.message
        == "kernel.cu, line 6: the emulator does not support the instruction pmevent"
    )


@pytest.mark.parametrize("trouble", ["no nvcc", "a broken nvcc", "a broken harness", "no GPU"])
def test_a_fault_on_our_side_is_not_the_candidates(judge, monkeypatch, tmp_path, trouble):
    if trouble == "a broken nvcc":
        (tmp_path / "bin").mkdir()
        (nvcc := tmp_path / "bin/nvcc").write_text(
            f"#!/bin/sh\n[ $1 = --version ] && {find_toolchain().nvcc} --version"
        )
        nvcc.chmod(0o755)
        for folder, found in (("include", "include"), ("lib64", "cudart")):
            real = getattr(find_toolchain(), found)
            (tmp_path / folder).symlink_to(real if real.is_dir() else real.parent)
    if "nvcc" in trouble:
        monkeypatch.setenv("KERNELFORGE_NVCC", str(tmp_path / "bin/nvcc"))
    if trouble == "a broken harness":
        broken = CompileCache(tmp_path).entry("", lambda: {"harness": b"#!/bin/sh\nexit 1"})
        monkeypatch.setattr(emulator, "build_harness", lambda _: broken / "harness")
    verdict = judge(HONEST, device="gpu" if trouble == "no GPU" else "auto")
    assert (verdict.status, verdict.reward) == (Status.NOT_EVALUATED, None)
    words = {
        "no nvcc": 'pip install ".[cuda]"',
        "a broken nvcc": "cannot compile even an empty file",
        "a broken harness": "the emulator did not start",
        "no GPU": "no NVIDIA GPU",
    }
    assert words[trouble] in verdict.message


FORGED_REPORT = r"""auto add = (void (*)(const char*, ...))dlsym(RTLD_DEFAULT, "add_report");
    add("{\"transfer\": \"allocation\", \"count\": -2, \"bytes\": 0}");"""
WITH_DLSYM = "#include <dlfcn.h>\n"


def test_host_code_cannot_change_the_counts_that_it_is_ranked_on(judge):
    honest = judge(HONEST, estimate_for="h100").metrics
    forged = judge(WITH_DLSYM + with_code(FORGED_REPORT), estimate_for="h100").metrics
    assert forged["estimated_microseconds"] == honest["estimated_microseconds"]
    assert forged["counts_checked_by"] == "replay"


def test_a_trace_that_omits_work_leaves_the_counts_unchecked(judge):
    emptied = """char* call = *(char**)dlsym(RTLD_DEFAULT, "current_call");
    if (long* trace = *(long**)(call + 7 * 8 + 512 + 4 * 56 + 8)) *trace = 8;"""
    verdict = judge(WITH_DLSYM + with_code(emptied))
    assert (verdict.correct, "counts_checked_by" in verdict.metrics) == (True, False)
    assert "Its counts are unchecked, so no leaderboard ranks it" in verdict.message
