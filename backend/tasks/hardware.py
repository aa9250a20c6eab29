"""Names the GPU that a job's candidates run on, for hosts that have another or none."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from verification.core.errors import InputError
from verification.core.options import option
from verification.cuda.gpu import Gpu

GPU_MODEL, NO_GPU = "gpu_model", "none"

_LABEL = re.compile(r"(.{1,100}) \((?:sm_(\d{2,3})|(gfx\w+))\)")


def label_of(gpu: Gpu | None) -> str:
    return f"{gpu.name} ({gpu.target})" if gpu else NO_GPU


def label_in(settings: Mapping[str, object]) -> str:
    """A job that has never had a GPU stores no label."""
    return str(settings.get(GPU_MODEL) or NO_GPU)


def _label(text: str) -> str:
    if text != NO_GPU and not _LABEL.fullmatch(text):
        raise InputError(f"a GPU model is like 'NVIDIA H100 (sm_90)', not {text!r}")
    return text


@dataclass(frozen=True)
class HardwareOptions:
    gpu_model: str | None = option(
        None,
        "The GPU that prompts and rankings are for. Default: this machine's.",
        parse=_label,
        has_flag=False,
    )

    @property
    def finder(self) -> Callable[[], Gpu | None] | None:
        """It stands in for a task's search of this machine. Such a task must not evaluate."""
        if not self.gpu_model:
            return None
        found = _LABEL.fullmatch(self.gpu_model)
        return lambda: found and Gpu(found[1], "", int(found[2] or 0), None, "", found[3] or "")
