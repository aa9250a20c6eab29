"""The container's image, from the dependencies that the project declares."""

import sys
from collections.abc import Collection
from importlib import metadata

import modal
from packaging.requirements import Requirement

from backend.runtime.modal.options import OUTPUTS, Container

_PROJECT = "kernelforge-workbench"
_PACKAGES = ("backend", "storage", "verification")
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}


def image_for(extras: Collection[str], container: Container) -> modal.Image:
    image = modal.Image.micromamba("{}.{}".format(*sys.version_info))
    image = image.apt_install("g++", "libseccomp2").pip_install(requirements_of(extras))
    environment = {"HF_HOME": f"{OUTPUTS}/huggingface"}
    if container.outputs:  # A later export needs the problem that an adapter was trained on.
        environment["KERNELFORGE_ARTIFACTS"] = OUTPUTS
    extended: modal.Image = container.extend_image(image.env(environment))
    # Files come last: Modal adds them when a container starts, and builds nothing after them.
    return extended.add_local_python_source(*_PACKAGES, ignore=["**/__pycache__"])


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
