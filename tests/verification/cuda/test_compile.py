"""nvcc in the sandbox, its cache, and the files that go in."""

import pytest

from verification.core.candidate import Candidate, clean_code
from verification.core.errors import InputError
from verification.core.local_files import main_cuda_file, read_with_includes
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.cuda import cache
from verification.cuda.cache import CompileCache
from verification.cuda.compile import compile_cuda

SPILLING = """\
#include "sizes.cuh"
template <int N> __global__ void __launch_bounds__(1024, 2) hungry(float* data) {
    __shared__ float tile[TILE];
    float held[N];
    for (int k = 0; k < N; k++) held[k] = ((volatile float*)data)[k];
    tile[threadIdx.x] = held[0];
    __syncthreads();
    for (int k = 0; k < N; k++) ((volatile float*)data)[k] = held[N - 1 - k] + tile[k];
}
void launch() { hungry<64><<<1, 1>>>(nullptr); }
"""


@pytest.fixture
def build(compile_cache):
    def build_files(text, others=None, seconds=600):
        candidate = Candidate("my kernel.cu", {"my kernel.cu": text, **(others or {})})
        return compile_cuda(candidate, 90, seconds, CompileCache(compile_cache))

    return build_files


@pytest.mark.slow
def test_resources_are_recorded_and_the_second_build_is_the_first(build):
    header = {"sizes.cuh": "#define TILE 1024"}
    compiled = build(SPILLING, header)
    (kernel,) = compiled.resources
    assert (kernel.name, kernel.registers, kernel.shared_bytes) == ("hungry", 32, 4096)
    assert kernel.spill_store_bytes > 0
    as_saved = "\ufeff" + SPILLING.replace("\n", "\r\n")
    assert build(as_saved, header, seconds=0.001).library == compiled.library


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Sure:\n```cuda\nint x = y;\n```", 'my kernel.cu, line 3: identifier "y" is undefined'),
        ('\n#include "other.h"', "other.h, line 2: expected an expression"),
        ('#include "absent.h"', "my kernel.cu, line 1: absent.h: No such file"),
        ('__global__ void k() {\n  asm volatile("nonsense;");\n}', "my kernel.cu, line 2: "),
        (" \n", "my kernel.cu is empty"),
    ],
)
def test_errors_point_at_source_lines(build, text, message):
    with pytest.raises(RejectedError) as raised:
        build(text, {"other.h": "\nint x = ;"})
    assert raised.value.status is Status.BUILD_ERROR
    assert str(raised.value).startswith(message)


@pytest.mark.slow
def test_the_compiler_cannot_read_the_users_files(build, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hunter2")
    with pytest.raises(RejectedError, match="Permission denied") as raised:
        build(f'#include "{secret}"')
    assert "hunter2" not in raised.value.log


def test_a_slow_compile_is_a_timeout(build):
    with pytest.raises(RejectedError, match=r"nvcc ran for more than 0\.01 s") as raised:
        build("int unique_to_this_test;", seconds=0.01)
    assert raised.value.status is Status.TIMEOUT


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 2500)
    monkeypatch.setattr(cache, "_IN_USE_SECONDS", -1)
    monkeypatch.setattr(cache, "_SWEEP_SECONDS", -1)
    kept = CompileCache(tmp_path / "cache")
    entries = [kept.entry(key, lambda: {"file": bytes(1000)}) for key in "ab"]
    cache.os.utime(entries[1], (0, 0))
    entries.append(kept.entry("c", lambda: {"file": bytes(1000)}))
    assert [entry.exists() for entry in entries] == [True, False, True]


def test_headers_beside_a_file_come_with_it_and_none_from_above(tmp_path):
    (tmp_path / "src/lib").mkdir(parents=True)
    (tmp_path / "above.h").write_text("")
    (tmp_path / "src/main.cu").write_text('#include "lib/a.cuh"\n#include "../above.h"')
    (tmp_path / "src/lib/a.cuh").write_text('  # include "../b.h"')
    (tmp_path / "src/b.h").write_text('#include "lib/a.cuh"')
    files = read_with_includes(tmp_path / "src/main.cu").files
    assert set(files) == {"main.cu", "lib/a.cuh", "b.h"}
    assert main_cuda_file(files) == "main.cu"
    with pytest.raises(InputError, match="cannot tell which is the main file"):
        main_cuda_file({"a.cu": "", "b.cu": ""})


def test_a_fence_in_a_comment_is_no_fence():
    source = "/* Build it so:\n```\nnvcc x.cu\n```\n*/\n// or ```\nint x;\n"
    assert clean_code(source) == source
