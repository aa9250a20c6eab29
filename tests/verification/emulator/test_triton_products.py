"""Products that Triton compiles for tensor cores, run from their PTX, against PyTorch's."""

from dataclasses import replace

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from verification.core.candidate import Candidate
from verification.cuda.cache import CompileCache
from verification.cuda.call import Call, Output, Schedule
from verification.cuda.compile import compile_cuda
from verification.cuda.runner import Runner, build_harness
from verification.emulator.build import DeviceCode, build_emulator

pytestmark = pytest.mark.slow

M, N, K = 64, 32, 192
# Its kernel is only a name, which Triton's takes over.
HOST = f"""extern "C" __global__ void multiply(void*, void*, void*, void*, void*) {{}}
extern "C" void run(char* a, char* b, int size, int shared, float* c) {{
    char* d;
    cudaMalloc(&d, 3 << 16);
    cudaMemcpy(d, a, {M * K} * size, cudaMemcpyDefault);
    cudaMemcpy(d + (1 << 16), b, {K * N} * size, cudaMemcpyDefault);
    cudaFuncSetAttribute(multiply, cudaFuncAttributeMaxDynamicSharedMemorySize, shared);
    multiply<<<1, 128, shared>>>(d, d + (1 << 16), d + (2 << 16), nullptr, nullptr);
    cudaMemcpy(c, d + (2 << 16), {M * N} * 4, cudaMemcpyDefault);
}}"""


@triton.jit
def multiply(a, b, c, A_BY_COLUMNS: tl.constexpr, B_BY_COLUMNS: tl.constexpr, STEP: tl.constexpr):  # noqa: N803
    m, n, k = tl.arange(0, 64)[:, None], tl.arange(0, 32)[None, :], tl.arange(0, STEP)
    sums = tl.zeros((64, 32), tl.int32 if a.dtype.element_ty.is_int8() else tl.float32)
    for first in range(0, 192, STEP):
        across, down = first + k[None, :], first + k[:, None]
        of_a = tl.load(a + (across * 64 + m if A_BY_COLUMNS else m * 192 + across))
        of_b = tl.load(b + (n * 192 + down if B_BY_COLUMNS else down * 32 + n))
        sums = tl.dot(of_a, of_b, sums, out_dtype=sums.dtype)
    tl.store(c + m * 32 + n, sums.to(tl.float32))


@pytest.mark.parametrize(
    ("arch", "name", "dtype", "by_columns", "step", "instruction"),
    [
        (80, "fp16", torch.float16, (False, False), 32, "ldmatrix.sync.aligned.m8n8.x4.trans"),
        (80, "fp32", torch.float32, (False, True), 16, "m16n8k8.row.col.f32.tf32"),
        (80, "i8", torch.int8, (False, True), 32, "m16n8k32"),
        (90, "bf16", torch.bfloat16, (False, False), 64, "wgmma.mma_async"),
        (90, "fp16", torch.float16, (True, True), 16, "wgmma.mma_async"),
        (90, "fp8e4nv", torch.float8_e4m3fn, (False, True), 64, "f32.e4m3.e4m3"),
    ],
)
def test_it_equals_pytorchs_and_has_no_race(
    compile_cache, tmp_path, monkeypatch, arch, name, dtype, by_columns, step, instruction
):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = dict(zip(multiply.arg_names[3:], (*by_columns, step), strict=True))
    types = {"a": f"*{name}", "b": f"*{name}", "c": "*fp32"} | dict.fromkeys(constants, "constexpr")
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
    source = triton.compiler.ASTSource(multiply, types, constants, aligned)
    kernel = triton.compile(source, GPUTarget("cuda", arch, 32), {"num_stages": 3})
    assert instruction in kernel.asm["ptx"]

    cache, chance = CompileCache(compile_cache), torch.Generator().manual_seed(0)
    host = compile_cuda(Candidate.of("host.cu", HOST), 90, 600, cache)
    a, b = (torch.randint(-4, 5, size, generator=chance).float() for size in ((M, K), (K, N)))
    stored = ((x.T if flag else x).to(dtype) for x, flag in zip((a, b), by_columns, strict=True))
    arrays = [each.contiguous().view(torch.uint8).numpy().tobytes() for each in stored]
    arguments = [*arrays, dtype.itemsize, kernel.metadata.shared, Output("c", M * N)]
    call = Call("run", arguments, Schedule.RANDOM, observers={"RaceDetector": ""})
    code = DeviceCode([kernel.asm["ptx"]], [], {}, host.cuda_calls)
    for checks in (False, True):
        runtime = build_emulator(replace(code, checks=checks), cache)
        (result,) = Runner("emulator", host, build_harness(cache), [runtime]).run([call])
        assert [each for each in result.reports if "finding" in each] == []
        found = torch.frombuffer(bytearray(result.outputs["c"]), dtype=torch.float32)
        assert torch.equal(found.view(M, N), a @ b)
