"""`kernelforge explore`, with the real compilers."""

import json
import os
import shutil
from pathlib import Path

import pytest

from backend.explorer.record import exploration_of
from backend.explorer.sources import ExplorerSources
from verification.cuda import commands
from verification.cuda.device_code.nvidia import sass_listings
from verification.cuda.toolchain import ToolchainError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_home")]

EXAMPLES = Path("backend/explorer/examples").resolve()
LEVELS = Path("verification/tasks/wcc/levels").resolve()
HALF_MATMUL = """import torch
class Product(torch.nn.Module):
    def forward(self, a, b):
        return a @ b
torch.onnx.export(Product(), (torch.ones(256, 256).half(), torch.ones(256, 256).half()), "it.onnx")
"""
ONLY_NAMED = """// cp.async.bulk, mapa.u64, cudaLaunchCooperativeKernel (kernel), hitProp = 2
__global__ void UBLKCP_mapa(int* out) { if (sizeof(int) == 3) *out = __vimax3_s32(out[1], 2, 3); }
static void never_called() { cudaLaunchCooperativeKernel((void*)UBLKCP_mapa, 1, 1, nullptr); }
"""


@pytest.fixture
def explore(kernelforge, tmp_path):
    def run(source, *flags, code=0):
        if isinstance(source, tuple):
            (tmp_path / source[0]).write_text(source[1])
            source = source[0]
        ran = kernelforge("explore", source, "--json", "--out", "out", *flags)
        assert ran.returncode == code, ran.stderr
        return json.loads(ran.stdout) if ran.stdout else ran.stderr

    return run


@pytest.mark.parametrize("arch", ["sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90"])
@pytest.mark.parametrize(
    ("name", "kernels", "opcode"), [("relu_add", 1, "FADD"), ("mlp", 2, "FFMA")]
)
def test_a_script_gives_real_sass(explore, tmp_path, name, kernels, opcode, arch):
    if arch == "sm_70":
        try:
            commands.find_binary_tool("nvdisasm", arch)
        except ToolchainError as error:
            pytest.skip(str(error))
    found, stem = explore(EXAMPLES / f"{name}.py", "--arch", arch), tmp_path / "out" / name
    sass = Path(f"{stem}.{arch}.sass").read_text()
    assert arch in sass.lower().replace("ef_cuda_sm", "sm_")
    assert opcode in sass
    assert Path(f"{stem}.{arch}.cubin").read_bytes().startswith(b"\x7fELF")
    assert ".entry" in Path(f"{stem}.{arch}.ptx").read_text()
    assert "onnx." in Path(f"{stem}.mlir").read_text()
    assert len(found["kernels"]) == kernels
    assert all(each["registers"] and 0 < each["occupancy"] <= 1 for each in found["kernels"])
    assert any("Ampere-style" in note for note in found["notes"]) == (arch == "sm_90")


def test_the_wheels_alone_serve_all_but_volta(monkeypatch):
    folders = [each for each in commands._folders() if "site-packages" in each.parts]
    monkeypatch.setattr(commands, "_folders", lambda: folders)
    for name in ("ptxas", "nvdisasm"):
        assert "cu13" in commands.find_binary_tool(name, "sm_75").parts
    assert "cuda_nvcc" in commands.find_binary_tool("ptxas", "sm_70").parts
    with pytest.raises(ToolchainError, match=r"cuda-nvdisasm=12\.9"):
        commands.find_binary_tool("nvdisasm", "sm_70")


@pytest.mark.parametrize("arch", ["gfx942", "gfx950"])
def test_amd_targets_give_assembly(explore, tmp_path, arch):
    found = explore(EXAMPLES / "mlp.py", "--arch", arch)
    assert arch in (tmp_path / f"out/mlp.{arch}.s").read_text()
    assert [each["mix"]["matrix"] > 0 < each["shared_bytes"] for each in found["kernels"]] == [1, 1]


def test_a_repeat_runs_nothing_and_leaves_nothing_behind(explore, home, tmp_path, monkeypatch):
    (home / "cache").unlink()
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    first, again = (explore(EXAMPLES / "sum.cu", "--arch", "sm_86") for _ in range(2))
    assert [each["cached"] for each in first["stages"] + again["stages"]] == [0, 0, 0, 1, 1, 1]
    assert again["kernels"] == first["kernels"]
    assert os.listdir(scratch) == []  # noqa: PTH208


def test_a_model_comes_with_the_weights_beside_it(explore, tmp_path):
    from_script = explore(EXAMPLES / "mlp.py")
    shutil.move(tmp_path / "out/model.onnx", tmp_path)
    assert "model.onnx.data, which must lie beside it" in explore("model.onnx", code=2)
    shutil.move(tmp_path / "out/model.onnx.data", tmp_path)
    assert explore("model.onnx")["kernels"] == from_script["kernels"]


def test_half_precision_takes_the_way_round_before_ampere(explore):
    turing, ampere = (explore(("half.py", HALF_MATMUL), "--arch", a) for a in ("sm_75", "sm_80"))
    assert "uses no tensor core" in turing["notes"][0]
    assert "matrix" not in turing["kernels"][0]["mix"]
    assert ampere["kernels"][0]["mix"]["matrix"] > 0
    assert ampere["kernels"][0]["shared_bytes"] > 0


def test_source_lines_find_their_instructions(explore, store):
    job = explore(EXAMPLES / "sum.cu")["job"]
    (module,) = exploration_of(store, job).modules
    sass = store.artifacts.read_of_job(job, module.listing).decode()
    (listing,) = sass_listings(sass, module.source_alias).values()
    lines = ExplorerSources().read(EXAMPLES / "sum.cu").code.splitlines()

    def opcodes(text):
        (line,) = (number for number, each in enumerate(lines, 1) if text in each)
        return [each.opcode.partition(".")[0] for each in listing if line in each.lines]

    assert opcodes("__syncthreads") == ["BAR"]
    assert opcodes("__shfl_down_sync").count("SHFL") == 10
    assert opcodes("float value = warp_sum").count("SHFL") == 5


def test_features_are_read_from_the_compiled_code(explore):
    def used(source):
        return set(explore(source, "--arch", "sm_90")["features"]) - {"DPX"}

    assert used(LEVELS / "full_h100.cu") == {"TMA", "L2 persistence", "Cooperative launch"}
    assert used(LEVELS / "clustered.cu") >= {"Distributed shared memory", "Thread-block clusters"}
    assert explore(("named.cu", ONLY_NAMED), "--arch", "sm_90")["features"] == {}
    really = ("used.cu", ONLY_NAMED.replace("== 3", "== 4"))
    assert explore(really, "--arch", "sm_90")["features"] == {"DPX": "VIMNMX3 in its SASS"}


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("print('fine')\n1 / 0", "ZeroDivisionError"),
        ("print('fine')", "must write model.onnx"),
        ("import os\nos.symlink('/etc/passwd', 'model.onnx')", "must write model.onnx"),
        ("import socket\nsocket.socket()", "PermissionError"),
        ("while True: pass", "ran for more than 2 s"),
    ],
)
def test_a_script_that_fails_says_why(explore, script, cause):
    (stage,) = explore(("it's.py", script), "--stage-seconds", "2", code=1)["stages"]
    assert (stage["outcome"], cause in stage["error"]) == ("failed", True), stage


def test_a_failing_stage_keeps_the_earlier_ones(explore, tmp_path):
    found = explore(("bad.py", "open('model.onnx', 'w').write('no model')"), code=1)
    assert [each["outcome"] for each in found["stages"]] == ["passed", "failed"]
    assert (tmp_path / "out/model.onnx").read_text() == "no model"


def test_what_cannot_be_served_says_so(explore):
    assert explore(EXAMPLES / "sum.cu", "--arch", "gfx942", code=3)["stages"][0]["error"]
    assert "must be one of" in explore(EXAMPLES / "sum.cu", "--arch", "sm_1", code=2)
    assert "is empty" in explore(("nothing.cu", "\n"), code=2)
    assert "not an ONNX model" in explore(("text.onnx", "version https://git-lfs"), code=2)
    assert "no candidate 999" in explore("999", code=2)


FIGURES = """#include <cuda_fp16.h>
#include <cuda/annotated_ptr>
template <int N> __global__ void __launch_bounds__(N) tile(__half2* x) {
#pragma unroll
    for (int i = 0; i < N; i++) x[0] = __hfma2(x[0], x[1], x[2]);
}
template __global__ void tile<64>(__half2*);
template __global__ void tile<128>(__half2*);
__global__ void kept(int* x) {
    *x = *cuda::annotated_ptr<int, cuda::access_property::persisting>(x + 1);
}
"""


def test_templates_bounds_and_half_precision_are_told_truly(explore):
    found = explore(("figures.cu", FIGURES))
    kernels = {each["name"]: each for each in found["kernels"]}
    assert kernels["tile<128>"]["mix"]["floating point"] == 128
    assert (kernels["tile<64>"]["threads"], kernels["tile<64>"]["is_bound"]) == (64, True)
    assert list(found["features"]) == ["L2 persistence"]
