"""Finding a CUDA toolkit whose parts are all of one release."""

import re
import shutil
from pathlib import Path

import pytest

from backend import doctor
from verification.core.candidate import Candidate
from verification.core.verdict import Status
from verification.cuda.toolchain import ToolchainError, find_toolchain, wheel_compilers
from verification.tasks.wcc.levels import preset
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.task import WccTask

MEND = 'pip install ".[cuda]" torch'


@pytest.fixture
def toolkit(tmp_path, monkeypatch):
    """NVIDIA's wheels once more, as links, and their nvcc first on the PATH."""
    real, root = wheel_compilers()[0].parents[1], tmp_path / "site-packages/nvidia/cu13"
    shutil.copytree(real, root, copy_function=lambda source, link: Path(link).symlink_to(source))
    for own in ("bin/nvcc", "include/cuda_runtime_api.h"):  # nvcc looks beside its real file.
        (root / own).unlink()
        shutil.copy(real / own, root / own)
    monkeypatch.syspath_prepend(root.parents[1])
    monkeypatch.setenv("PATH", str(root / "bin"), prepend=":")
    monkeypatch.delenv("KERNELFORGE_NVCC", raising=False)
    return root


@pytest.fixture
def only_toolkit(toolkit, monkeypatch):
    monkeypatch.setenv("KERNELFORGE_NVCC", str(toolkit / "bin/nvcc"))
    return toolkit


def give_headers_of(version, toolkit):
    header = toolkit / "include/cuda_runtime_api.h"
    header.write_text(
        re.sub(r"(?<=#define CUDART_VERSION) +\d+", f" {version}", header.read_text())
    )


def cuda_finding():
    return next(each for each in doctor.examine() if each.name == "CUDA")


def test_a_toolkit_that_pip_mixes_under_a_worker_is_not_the_candidates_fault(
    only_toolkit, tmp_path
):
    assert find_toolchain().root == only_toolkit
    give_headers_of(13020, only_toolkit)
    needs_cccl = Candidate.of("kernel.cu", "#include <cuda/atomic>\n" + preset("baseline").code)
    verdict = WccTask(WccOptions(), tmp_path / "cache").evaluate(needs_cccl)
    assert (verdict.status, verdict.reward) == (Status.NOT_EVALUATED, None)
    assert "beside the headers of CUDA 13.2" in verdict.message


def test_the_doctor_names_a_mixed_toolkit_until_it_is_mended(only_toolkit):
    give_headers_of(12090, only_toolkit)
    found = cuda_finding()
    assert found.state == "warning"
    assert re.search(r"is mixed: nvcc 13\.0\.\d+ beside the headers of CUDA 12\.9", found.fix)
    assert found.fix.endswith(MEND)
    give_headers_of(13000, only_toolkit)
    assert cuda_finding().state == "ok"


@pytest.mark.parametrize("wheel", ["nvidia-nvvm", "nvidia-cuda-crt"])
def test_a_wheel_of_another_release_mixes_it_too(only_toolkit, wheel):
    record = only_toolkit.parents[1] / f"{wheel.replace('-', '_')}-13.5.79.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {wheel}\nVersion: 13.5.79\n")
    with pytest.raises(ToolchainError, match=f"beside the {wheel} of CUDA 13.5"):
        find_toolchain()


def test_a_mixed_toolkit_gives_way_to_a_whole_one_and_is_still_named(toolkit):
    assert find_toolchain().root == toolkit
    give_headers_of(13020, toolkit)
    assert find_toolchain().root != toolkit
    found = cuda_finding()
    assert found.state == "warning"
    assert str(find_toolchain().nvcc) in found.detail
    assert f"{toolkit} is mixed" in found.fix
