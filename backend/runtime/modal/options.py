"""Whether a job runs on Modal, and on which GPU."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from verification.core.errors import InputError
from verification.core.options import option

MODAL, VOLUME, OUTPUTS = "modal", "kernelforge", "/outputs"
SUFFIX = " (Modal)"
"""It ends the names of a container's runs and hosts. No local run can have such a name."""


def _place(text: str) -> str:
    if text.lower() != MODAL:
        raise InputError(f"--on must be {MODAL}, not {text!r}")
    return MODAL


def _gpu(text: str) -> str:
    """Which models there are is the service's to say."""
    if not re.fullmatch(r"[A-Za-z][\w!+-]{1,30}", text):
        raise InputError(f"--gpu must be one of Modal's models, such as H100; not {text!r}")
    return text.upper()


@dataclass(frozen=True)
class ModalOptions:
    """They spend money, so only a command line sets them."""

    on: str | None = option(None, "Run it in a Modal container.", parse=_place, metavar=MODAL)
    gpu: str | None = option(
        None, "That container's GPU, such as H100. Default: none.", parse=_gpu, metavar="MODEL"
    )

    def __post_init__(self) -> None:
        if self.gpu and not self.on:
            raise InputError("--gpu needs --on modal; here, CUDA_VISIBLE_DEVICES picks the GPU")


@dataclass(frozen=True)
class Container:
    """What one kind of job needs of its container."""

    outputs: str = ""
    """The folder on the volume for its files. Without one, it gets no volume and no secret."""
    folder_options: tuple[str, ...] = ()
    """Options that may name a folder on this machine, which the container could not see."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Those that differ in the container."""
    extend_image: Callable[[Any], Any] = lambda image: image


def is_on_modal(settings: Mapping[str, object]) -> bool:
    return settings.get("on") == MODAL
