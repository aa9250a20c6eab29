"""Whole programs, as people have them: several files, headers, arguments, and ways to go wrong."""

import json
from pathlib import Path

import pytest

import kernelforge as library
from tests.helpers import submit
from verification.check.program import read_program
from verification.core.candidate import Candidate
from verification.core.errors import InputError

pytestmark = pytest.mark.slow

FILES = {
    "my program/main (1).cpp": """#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvtx3.hpp>
#include <fstream>
#include <iostream>
#include "../common/launch.h"
int main(int count, char** arguments) {
    nvtx3::scoped_range range{"all"};
    nvtxRangePushA("part"), cudaProfilerStart(), nvtxRangePop();
    int blocks = 0, beside = 0, secret = 0;
    std::ifstream(arguments[1]) >> blocks, std::ifstream("beside.txt") >> beside;
    std::ifstream(SECRET) >> secret;
    std::ofstream("beside.txt", std::ios::app) << 9;
    int changed;
    std::ifstream("beside.txt") >> changed;
    std::cout << launch(blocks) << ' ' << other() << ' ' << beside << changed << ' ' << secret;
    return count;
}""",
    "my program/one.cu": """\ufeff#include <update.cuh>\r
__device__ int total;\r
static __global__ void kernel() { update(&total); }\r
int launch(int blocks) {\r
    kernel<<<blocks, 1>>>();\r
    return cudaMemcpyFromSymbol(&blocks, total, 4), blocks;\r
}""",
    "my program/two.cu": """static __device__ int total;
static __global__ void kernel() { total = STEP; }
int other() { int found; kernel<<<1, 1>>>(); cudaMemcpyFromSymbol(&found, total, 4); return found; }
""",
    "my program/beside.txt": "4",
    "common/launch.h": "int launch(int), other();",
    "headers/update.cuh": "\n__device__ inline void update(int* total) { *total += STEP; }",
    "input/blocks.txt": "3",
    "private/secret.txt": "7",
}
SEVERAL = """#include <cstdio>
#include <cstring>
#include <cuda_runtime.h>
extern "C" int cublasCreate_v2(void**);
__global__ void endless(int* x) { while (true) atomicAdd(x, 1); }
__global__ void set(volatile int* x) { *x = 7; }
__global__ void wait(volatile int* x) { while (*x != 7) {} }
int main(int, char** arguments) {
    auto is = [&](const char* name) { return !strcmp(arguments[1], name); };
    int *x, host[2][3][2] = {{{1}}, {{2}, {3}, {4}}};
    cudaMallocManaged(&x, 4), *x = 0;
    if (is("endless")) endless<<<dim3(5, 2), 32>>>(x);
    if (is("large")) cudaMalloc(&x, 8ull << 30);
    if (is("library")) cublasCreate_v2(nullptr);
    if (is("polls")) for (set<<<1, 1>>>(x); !*(volatile int*)x;) {}
    if (is("concurrent")) {
        cudaStream_t streams[2];
        for (auto& each : streams) cudaStreamCreate(&each);
        wait<<<1, 1, 0, streams[0]>>>(x), set<<<1, 1, 0, streams[1]>>>(x);
        cudaStreamSynchronize(streams[0]);
    }
    if (is("volume")) {
        cudaPitchedPtr box;
        cudaMalloc3D(&box, {8, 3, 2}), cudaMemset3D(box, 0, {8, 3, 2});
        cudaMemcpy3DParms copy = {{}, {0, 1, 1}, {host, 8, 8, 3}, {}, {4, 0, 1}, box, {4, 2, 1}};
        copy.kind = cudaMemcpyHostToDevice, cudaMemcpy3D(&copy);
        cudaMemcpy2D(host, 8, box.ptr, box.pitch, 8, 6, cudaMemcpyDeviceToHost), cudaFree(box.ptr);
        for (int i = 0; i < 12; i++) printf("%d", ((int*)host)[i]);
    }
    cudaFree(x);
}"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(text.encode())
        return [*map(Path, files)]

    return write_files


def test_the_command_takes_a_program_as_it_lies(write, kernelforge, warm_home, store, tmp_path):
    sources = write(FILES)[:3]
    flags = "-I", "headers", "-DSTEP=(1, 5)", "-D", f'SECRET="{tmp_path}/private/secret.txt"'
    ran = kernelforge("check", *sources, *flags, "--json", "--", "input/blocks.txt", "--json")
    result = json.loads(ran.stdout)
    assert (ran.returncode, result["status"], result["exit_code"]) == (1, "faulty", 3), result
    assert result["output"] == "15 5 449 0"
    assert Path("my program/beside.txt").read_text() == "4"
    assert "not allowed to open" in result["notes"][0]
    (race,) = result["findings"]
    assert (race["kind"], race["severity"], race["count"] > 1) == ("race", "error", True)
    assert race["places"] == [{"file": "headers/update.cuh", "line": 2}] * 2
    assert "the variable total" in race["message"]
    assert "is faulty: 1 error" in store.jobs.get(result["job"]).message

    shown = kernelforge("check", *sources, *flags, "--", "input/blocks.txt").stdout
    assert "headers/update.cuh:2: error: in kernel, thread 0 of block 0" in shown
    assert "    2 | __device__ inline void update(int* total)" in shown
    quiet = kernelforge("check", *sources, *flags, "--no-races", "--", "input/blocks.txt")
    assert (quiet.returncode, "Races were not looked for" in quiet.stdout) == (0, True)


def test_from_python_it_is_a_job_too_and_can_be_run_again(write, kernelforge, warm_home, store):
    (path,) = write({"several.cu": SEVERAL})
    result = library.check(path, arguments=["volume"], seed=3)
    assert (result.status, result.output, result.exit_code) == ("clean", "000000030400", 0)
    job = submit(store, "check", "", store.jobs.get(1).settings, Candidate.of(path.name, SEVERAL))
    store.jobs.stop(job.id)
    path.unlink()
    assert kernelforge("jobs", "resume", job.id).returncode == 0
    assert "several.cu is clean" in store.jobs.get(job.id).message


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        (
            "endless",
            "timeout",
            "line 12: after 1 s it was still running endless, with a grid of 5 x 2",
        ),
        ("large", "not_evaluated", "line 13: this would bring its allocations to 8.0 GB"),
        (
            "library",
            "not_evaluated",
            "line 14: the emulator does not support the call cublasCreate",
        ),
        (
            "concurrent",
            "not_evaluated",
            "line 7: the emulator does not support a kernel that waits",
        ),
        ("polls", "clean", "1 launch"),
    ],
)
def test_what_is_our_limit_is_no_fault(check, write, case, status, words):
    seconds = 1 if case == "endless" else 60
    result = check(*write({"several.cu": SEVERAL}), arguments=[case], seconds=seconds)
    assert (result.status, result.findings, words in result.message) == (status, [], True), result


@pytest.mark.parametrize(
    ("name", "text", "status", "words"),
    [
        ("a.cu", "\n__global__ void k() { x; }", "build_error", 'a.cu, line 2: identifier "x"'),
        ("a.cpp", "void f();\nint main() { f(); }", "build_error", "line 2: undefined reference"),
        ("a.cpp", "int f() { return 0; }", "build_error", "no main function"),
        ("a.cu", '#include "mine.h"', "build_error", "line 1: mine.h: No such file"),
        ("a.cu", "#include <cublas_v2.h>", "not_evaluated", "the header cublas_v2.h"),
    ],
)
def test_what_does_not_build_says_why(check, write, name, text, status, words):
    result = check(*write({name: text}))
    assert (result.status, result.exit_code, words in result.message) == (status, None, True), (
        result
    )


def test_device_code_may_call_into_another_file(check, write):
    files = {
        "a.cu": "#include <cstdio>\nextern __device__ int n; __device__ int twice(int);\n"
        '__global__ void k() { printf("%d", twice(n)); }\nint main() { k<<<1, 1>>>(); }',
        "b.cu": "__device__ int n = 21; __device__ int twice(int x) { return 2 * x; }",
    }
    result = check(*write(files))
    assert (result.status, result.output) == ("clean", "42"), result


@pytest.mark.parametrize(
    ("name", "more", "words"),
    [
        ("absent.cu", (), "cannot read absent.cu"),
        ("empty.cu", (), "is empty"),
        ("graph.txt", (), "arguments come after --"),
        ("empty.cu", ([Path("nowhere")],), "-I nowhere is no folder"),
        ("empty.cu", ((), ["1=2"]), "-D takes NAME"),
    ],
)
def test_bad_input_is_refused(write, name, more, words):
    write({"empty.cu": "\n"})
    with pytest.raises(InputError, match=words):
        read_program([Path(name)], *more)
