"""The GPU path. The hardware is faked at its two boundaries: NVML, and CUDA's runtime library,
whose place the emulator takes. `make gpu-check` runs the real thing."""

import subprocess
import sys
from dataclasses import replace

import pynvml
import pytest

from benchmarks.gpu_check import wcc as gpu_check
from tests.verification.cuda.profiles.samples import NSIGHT
from tests.verification.tasks.wcc.sources import HONEST, LOST_UPDATE, START, with_code
from verification.core.candidate import Candidate
from verification.core.timing import Estimate, Timing
from verification.core.verdict import Status
from verification.cuda import gpu
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profilers import ProfilerError
from verification.tasks.wcc import task
from verification.tasks.wcc.device import CudaBuilder
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.timing import reward_for

FAKE = Gpu("Fake H100", "GPU-test", 90, 3e12, "580.0")
# Only on the GPU: its runtime is the one with the interposer above it.
ON_GPU = (
    "([] {"
    'Dl_info a, b; dladdr(dlsym(RTLD_DEFAULT, "cudaMemcpy"), &a);'
    'dladdr(dlsym(RTLD_DEFAULT, "cudaMemset"), &b); return a.dli_fbase != b.dli_fbase; }())'
)

CUPY = "from numpy import asarray, asarray as asnumpy\n"
PYLIBCUGRAPH = """
import time
import numpy as np
from scipy.sparse import csgraph, csr_array

ResourceHandle = object

def GraphProperties(is_symmetric=False, is_multigraph=False):
    assert is_symmetric

def SGGraph(resource_handle, graph_properties, src_or_offset_array, dst_or_index_array,
            weight_array=None, store_transposed=False, renumber=False, do_expensive_check=False,
            input_array_format="COO"):
    assert input_array_format == "CSR" and not do_expensive_check
    size = len(src_or_offset_array) - 1
    entries = np.ones(len(dst_or_index_array)), dst_or_index_array, src_or_offset_array
    return csr_array(entries, shape=(size, size))

def weakly_connected_components(resource_handle, graph, offsets, indices, weights, labels, check):
    time.sleep({seconds})
    return np.arange(graph.shape[0])[::-1], csgraph.connected_components(graph)[1][::-1] * {sound}
"""


@pytest.fixture
def without_driver(monkeypatch):
    monkeypatch.setattr(task, "find_gpu", lambda: FAKE)


@pytest.fixture
def fake_gpu(without_driver, monkeypatch):
    real = CudaBuilder.on_gpu

    def on_gpu(builder, compiled, found):
        """As with a real runtime, observers are attached only to the interposer above it."""
        device = real(builder, compiled, found)
        device.runner.runtime = [
            device.runner.runtime[0],
            *builder.on_emulator(compiled).runner.runtime,
        ]
        return device

    monkeypatch.setattr(CudaBuilder, "on_gpu", on_gpu)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Gives a library an environment of its own."""

    def install_library(variable, seconds, sound=True):
        (folder := tmp_path / variable).mkdir()
        (folder / "cupy.py").write_text(CUPY)
        (folder / "pylibcugraph.py").write_text(PYLIBCUGRAPH.format(seconds=seconds, sound=sound))
        (python := folder / "python").write_text(
            f'#!/bin/sh\nshift\nPYTHONPATH={folder} exec {sys.executable} -P "$@"\n'
        )
        python.chmod(0o755)
        monkeypatch.setenv(f"KERNELFORGE_{variable}_PYTHON", str(python))

    return install_library


def on_gpu(code, before=None):
    return "#include <dlfcn.h>\n" + with_code(f"if {ON_GPU} {{ {code} }}", *filter(None, [before]))


@pytest.mark.slow
def test_both_devices_check_and_the_presets_are_the_baselines(judge, fake_gpu):
    verdict = judge(HONEST)
    metrics = verdict.metrics
    assert (verdict.status, verdict.device) == (Status.CORRECT, "Fake H100"), verdict.message
    assert verdict.variant == "rmat 1000 on Fake H100"
    assert "on the emulator" in verdict.stages[1].detail
    low, high = metrics["call_interval"]
    assert 0 < low <= metrics["call_microseconds"] <= high
    assert metrics["kernel_microseconds"] > 0
    assert [each["name"] for each in metrics["baselines"]] == ["Baseline", "ECL-CC"]
    assert "over Baseline" in verdict.message
    assert {row["family"]: row["graphs"] for row in metrics["families"]}["Timed calls"] == 40


@pytest.mark.slow
def test_the_libraries_are_the_baselines_where_installed(judge, fake_gpu, install):
    install("CUGRAPH", seconds=0.12)
    install("DOUBLEGRAPH", seconds=0)
    verdict = judge(on_gpu("usleep(5000);"))
    assert [each["name"] for each in verdict.metrics["baselines"]] == ["cuGraph", "doubleGraph"]
    assert verdict.reward == 2


@pytest.mark.slow
def test_a_library_that_is_wrong_gives_way_to_its_preset(judge, fake_gpu, install):
    install("CUGRAPH", seconds=0, sound=False)
    verdict = judge(HONEST)
    assert verdict.metrics["baselines"][0]["name"] == "Baseline"
    assert "cuGraph gives wrong labels, so the Baseline preset stands in" in verdict.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "words"),
    [
        (LOST_UPDATE, "schedule"),
        (on_gpu("on_host(row_ptr, col_idx, n, labels);"), "none of its kernels runs"),
        (
            on_gpu(
                "static std::vector<int> last; static int streak;"
                "streak = last.size() == n ? streak + 1 : 0;"
                "if (streak > 7) std::copy(last.begin(), last.end(), labels);"
                "last.assign(labels, labels + n);"
            ),
            "timed call",
        ),
    ],
    ids=["a race that the GPU might hide", "host work only on a GPU", "a cached answer"],
)
def test_a_gpu_is_not_fooled(judge, fake_gpu, source, words):
    verdict = judge(source)
    assert (verdict.status, verdict.reward) == (Status.INCORRECT, -1), verdict.message
    assert words in verdict.message


@pytest.mark.slow
def test_edges_that_the_interposer_cannot_withhold_do_not_make_it_host_work(judge, fake_gpu):
    managed = HONEST.replace("cudaMalloc(", "cudaMallocManaged(").replace(
        "cudaMemcpyHostToDevice", "cudaMemcpyDefault"
    )
    verdict = judge(managed)
    assert (verdict.status, verdict.device) == (Status.CORRECT, "Fake H100"), verdict.message


@pytest.mark.slow
def test_a_time_below_the_bandwidth_floor_is_refused(judge, fake_gpu, monkeypatch):
    monkeypatch.setattr(task, "find_gpu", lambda: replace(FAKE, bytes_per_second=1))
    verdict = judge(HONEST)
    assert verdict.status is Status.INCORRECT
    assert "just to move the graph" in verdict.message


@pytest.mark.slow
def test_what_the_emulator_lacks_is_left_to_the_gpu(judge, fake_gpu):
    unsupported = f"if (!{ON_GPU}) cudaFreeArray(nullptr);"
    verdict = judge("#include <dlfcn.h>\n" + with_code(unsupported, START))
    assert verdict.correct, verdict.message
    assert "Only the GPU checked it" in verdict.message


@pytest.mark.slow
def test_a_gpu_that_cuda_cannot_open_is_not_the_candidates_fault(judge, without_driver):
    forced = judge(HONEST, device="gpu")
    assert (forced.status, forced.reward) == (Status.NOT_EVALUATED, None)
    assert "CUDA cannot open the GPU" in forced.message
    verdict = judge(HONEST)
    assert (verdict.status, verdict.device, verdict.reward) == (Status.CORRECT, "emulator", 1)
    assert "The Fake H100 was not used" in verdict.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        ("cudaFree", "cudaErrorDevicesUnavailable", "CUDA cannot open the GPU"),
        ("cudaMalloc", "cudaErrorMemoryAllocation", "a known-good CUDA kernel fails"),
    ],
    ids=["in exclusive mode", "full"],
)
def test_a_gpu_that_others_hold_is_not_the_candidates_fault(
    judge, fake_gpu, monkeypatch, tmp_path, function, error, words
):
    emulated = CudaBuilder.on_gpu

    def on_gpu(builder, compiled, found):
        device = emulated(builder, compiled, found)
        interposer, runtime = device.runner.runtime
        refusing = tmp_path / "refusing.so"
        include = f"-I{builder.toolchain.include}", "-include", "driver_types.h"
        command = ["gcc", "-shared", *include, "-Wl,--no-as-needed", runtime, "-xc", "-"]
        source = f"int {function}() {{ return {error}; }}"
        subprocess.run([*command, "-o", refusing], input=source, text=True, check=True)
        device.runner.runtime = [interposer, refusing, runtime]
        return device

    monkeypatch.setattr(CudaBuilder, "on_gpu", on_gpu)
    verdict = judge(HONEST, device="gpu")
    assert (verdict.status, verdict.reward) == (Status.NOT_EVALUATED, None), verdict.message
    assert words in verdict.message


@pytest.mark.slow
def test_baselines_are_those_that_the_gpu_can_run(fake_gpu, compile_cache, monkeypatch, install):
    monkeypatch.setattr(task, "find_gpu", lambda: replace(FAKE, architecture=80))
    install("CUGRAPH", seconds=0)
    measured = task.WccTask(WccOptions(graph_size=1000), compile_cache)
    rows = {row["name"]: row for row in measured.time_baselines(lambda *_: None)["baselines"]}
    timed = [name for name, row in rows.items() if row["microseconds"]]
    assert timed == ["SciPy", "NetworkX", "Baseline", "ECL-CC", "cuGraph"]
    assert "9.0" in rows["TMA"]["reason"]
    assert "KERNELFORGE_DOUBLEGRAPH_PYTHON" in rows["doubleGraph"]["reason"]


@pytest.mark.slow
def test_the_hardware_checks_put_both_verdicts_side_by_side(fake_gpu, compile_cache, monkeypatch):
    monkeypatch.setattr(gpu_check, "_OPTIONS", WccOptions(0.2, graph_size=1000, device="gpu"))
    checks = dict(gpu_check.WccChecks(compile_cache, FAKE).all())
    assert checks["failed_launch.cu"]() == ("runtime_error", "runtime_error", True)
    assert checks["host_only.cu"]() == ("incorrect", "incorrect", True)
    assert checks["cuGraph"]() == ("", "not installed", True)
    assert checks["TMA"]().gpu.startswith("correct, reward ")


def test_the_hardware_checks_need_nothing_that_a_gpu_box_lacks():
    lacking = ["alembic", "optuna", "platformdirs", "plotly", "pydantic", "sqlalchemy", "streamlit"]
    script = f"import sys; sys.modules.update(dict.fromkeys({lacking}))"
    script += "; import benchmarks.gpu_check.__main__"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("first", "second", "reward"),
    [
        ((100, 99, 101), (100, 99, 101), 1),
        ((150, 104, 200), (50, 50, 50), 1),
        ((107, 106.1, 108), (50, 50, 50), 2),
        ((200, 190, 210), (106, 105, 107), 2),
        ((200, 190, 210), (110, 108, 112), 3),
    ],
)
def test_a_reward_needs_the_whole_interval_to_clear_the_margin(first, second, reward):
    baselines = {"first": Estimate(*first), "second": Estimate(*second)}
    call = Estimate(100, 99, 101)
    speedups = {name: call.speedup_over(time) for name, time in baselines.items()}
    assert reward_for(Timing(call, baselines, speedups)) == reward


def test_the_interval_of_a_median_is_the_textbooks():
    assert Estimate.of(range(24, 0, -1)) == Estimate(12.5, 7, 18)
    assert Estimate.of(range(1, 8)) == Estimate(4, 1, 7)


def test_the_visible_gpu_is_described_from_nvml(monkeypatch):
    def unsupported(*_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    answers = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "DeviceGetHandleByIndex": lambda index: index,
        "DeviceGetName": lambda handle: f"Card {handle}",
        "DeviceGetUUID": lambda handle: "GPU-1",
        "DeviceGetDeviceHandleFromMigDeviceHandle": unsupported,
        "DeviceGetCudaComputeCapability": lambda handle: (9, 0),
        "DeviceGetMaxClockInfo": lambda handle, kind: 2619,
        "DeviceGetMemoryBusWidth": lambda handle: 5120,
        "SystemGetDriverVersion": lambda: "580.1",
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
    monkeypatch.setattr(gpu, "gpu_called", gpu.gpu_called.__wrapped__)
    assert gpu.find_gpu() is None
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,1")
    assert gpu.find_gpu() == Gpu("Card 3", "GPU-1", 90, pytest.approx(3.35e12, 0.01), "580.1")
    assert gpu.driver_environment(gpu.find_gpu())["CUDA_VISIBLE_DEVICES"] == "GPU-1"
    assert [each.name for each in gpu.visible_gpus()] == ["Card 3", "Card 1"]


@pytest.fixture
def fake_ncu(tmp_path, monkeypatch):
    """Like the real one, it runs what follows its flags, and writes to its log file."""

    def install(log):
        (folder := tmp_path / "nsight").mkdir()
        (folder / "log").write_text(log)
        (folder / "ncu").write_text(
            '#!/bin/sh\nwhile [ "$1" != --log-file ]; do shift; done\nlog=$2; shift 2\n'
            f'"$@" && cp {folder}/log "$log"\n'
        )
        (folder / "ncu").chmod(0o755)
        monkeypatch.setenv("PATH", str(folder), prepend=":")

    return install


def profiled(source, cache):
    return task.WccTask(WccOptions(graph_size=1000), cache).profile(Candidate.of("a.cu", source))


@pytest.mark.slow
def test_a_profiled_call_is_still_confined(fake_gpu, fake_ncu, compile_cache):
    fake_ncu(NSIGHT)
    escapes = 'fopen("/etc/passwd", "r") || socket(AF_INET, SOCK_STREAM, 0) >= 0'
    source = "#include <sys/socket.h>\n#include <cstdio>\n" + with_code(f"if ({escapes}) abort();")
    assert profiled(source, compile_cache).kernels[0].launches == 2
    with pytest.raises(ProfilerError, match="its host code crashes"):
        profiled(with_code("abort();"), compile_cache)


@pytest.mark.slow
def test_the_profilers_own_error_is_passed_on(fake_gpu, fake_ncu, compile_cache):
    fake_ncu("==ERROR== ERR_NVGPUCTRPERM - no permission\n")
    with pytest.raises(ProfilerError, match="ncu failed: ERR_NVGPUCTRPERM"):
        profiled(HONEST, compile_cache)
