"""The container's image, from the dependencies that the project declares."""

import sys
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

import modal
from packaging.requirements import Requirement

from backend.runtime.modal.options import OUTPUTS
from backend.training.finetune.tools import CONVERTER, LLAMA_CPP

_PROJECT = "kernelforge-workbench"
_PACKAGES = ("backend", "storage", "verification")
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
_EXTRAS = {
    "wcc": {"cuda"},
    "operator": {"cuda", "operators"},
    "train": {"train"},
    "tune": {"export"},
}
# conda-forge's llama.cpp has no converter. This source archive has llama.cpp's own.
_GET_CONVERTER = (
    "pip download --no-deps --no-binary llama-cpp-python -d /tmp llama-cpp-python==0.3.38",
    "mkdir /opt/llama && tar -xf /tmp/llama_cpp_python-*.tar.gz -C /opt/llama --strip-components 1",
)
_Q4NX = "/opt/q4nx"


def image_for(kind: str, task: str, q4nx_converter: Path | None) -> modal.Image:
    extras = _EXTRAS.get(kind, set()) | _EXTRAS.get(task, set())
    image = modal.Image.micromamba("{}.{}".format(*sys.version_info))
    image = image.apt_install("g++", "libseccomp2").pip_install(requirements_of(extras))
    environment = {"HF_HOME": f"{OUTPUTS}/huggingface"}
    if kind != "evaluate":  # A later export needs the problem that an adapter was trained on.
        environment["KERNELFORGE_ARTIFACTS"] = OUTPUTS
    if kind == "tune":
        image = image.micromamba_install("llama.cpp=*=cpu*", channels=["conda-forge"])
        image = image.run_commands(*_GET_CONVERTER)
        environment[LLAMA_CPP] = "/opt/llama/vendor/llama.cpp"
    # Files come last: Modal adds them when a container starts, and builds nothing after them.
    image = image.env(environment | ({CONVERTER: _Q4NX} if q4nx_converter else {}))
    if q4nx_converter:
        image = image.add_local_dir(q4nx_converter, _Q4NX, ignore=["venv", ".git"])
    return image.add_local_python_source(*_PACKAGES, ignore=["**/__pycache__"])


def requirements_of(extras: Collection[str]) -> list[str]:
    """An extra that names another is opened here, as the project is on no index."""
    found = set()
    for each in map(Requirement, metadata.requires(_PROJECT) or ()):
        if each.marker and not any(
            each.marker.evaluate(_LINUX | {"extra": x}) for x in ("", *extras)
        ):
            continue
        if each.name == _PROJECT:
            found.update(requirements_of(each.extras))
        else:
            each.marker = None
            found.add(str(each))
    return sorted(found)
