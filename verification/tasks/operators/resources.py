"""What a candidate's compiled kernels take of their target, as a verdict's metrics."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from verification.cuda.device_code.amd import amd_kernels
from verification.cuda.device_code.kernel import Kernel
from verification.cuda.device_code.nvidia import entries_in, nvidia_kernels
from verification.cuda.device_code.targets import Target

REPORT = "compiled/report.json"

_PTX_MATRIX = re.compile(
    r"^\s*(?:wgmma\.mma_async|w?mma\.(?:mma\.)?sync|tcgen05\.mma)", re.MULTILINE
)
_TF32_PRODUCT = re.compile(r"mma\S*\.tf32|precision::tf32|CUBLAS\w*_TF32")


def triton_report(files: Mapping[str, bytes]) -> dict[str, Any]:
    """The candidate's process wrote it, so it may be anything."""
    try:
        report = json.loads(files[REPORT])
    except (KeyError, ValueError, RecursionError):
        return {}
    return report if isinstance(report, dict) else {}


def triton_kernels(files: Mapping[str, bytes], target: Target) -> Iterator[dict[str, Any]]:
    try:
        for each in triton_report(files).get("kernels", ()):
            suffix, shared = ".s" if target.is_amd else ".ptx", int(each["shared_bytes"])
            code = files[f"compiled/{each['stem']}{suffix}"].decode(errors="replace")
            names = dict.fromkeys(entries_in(code), shared)
            found = (
                amd_kernels(code, shared)
                if target.is_amd
                else nvidia_kernels(code, each["log"], "", names)
            )
            yield from (row_of(kernel, code, target) for kernel in found)
    except (KeyError, TypeError, ValueError):
        return


def has_tf32(code: str) -> bool:
    """Whether PTX or CUDA multiplies matrices in TF32."""
    return bool(_TF32_PRODUCT.search(code))


def row_of(kernel: Kernel, code: str, target: Target) -> dict[str, Any]:
    own = code.partition(f".entry {kernel.symbol}(")[2].partition(".entry ")[0]
    return {
        "name": kernel.name,
        "symbol": kernel.symbol,
        "registers": kernel.registers,
        "shared_bytes": kernel.shared_bytes,
        "shared_limit_bytes": target.shared_bytes_a_block,
        "spill_bytes": kernel.spill_bytes,
        "matrix_instructions": kernel.mix.get("matrix", 0) + len(_PTX_MATRIX.findall(own)),
        "occupancy": round(kernel.occupancy_on(target)[0], 3),
    }


def describe_resources(metrics: Mapping[str, Any]) -> str:
    if not (kernels := metrics.get("kernels")):
        return ""
    registers, shared = (
        max(each[key] for each in kernels) for key in ("registers", "shared_bytes")
    )
    spilled, matrix = (
        sum(each[key] for each in kernels) for key in ("spill_bytes", "matrix_instructions")
    )
    limit = kernels[0]["shared_limit_bytes"]
    return (
        f"For {metrics['arch']}: at most {registers} registers and {shared:,} of {limit:,} bytes "
        f"of shared memory{', which will not launch' * (shared > limit)}; "
        f"{spilled:,} bytes spilled; {matrix:,} matrix instructions"
    )
