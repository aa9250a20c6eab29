"""Prices what a call does beside its own kernels: copies, fills, and PyTorch's operations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from verification.estimate.counts import Report
from verification.estimate.gpus import GpuModel
from verification.estimate.model import DRAM_EFFICIENCY, LAUNCH_MICROSECONDS

_LIBRARY_EFFICIENCY = 0.75  # Of the peak, for cuBLAS and cuDNN.
# Round figures for calls that wait for the driver or for the bus.
_ALLOCATION_MICROSECONDS, _HOST_COPY_MICROSECONDS = 10, 8


@dataclass(frozen=True)
class OtherWork:
    name: str
    count: int
    estimated_microseconds: float
    bound_by: str


def other_work_in(reports: Sequence[Report], gpu: GpuModel) -> Iterator[OtherWork]:
    bandwidth = DRAM_EFFICIENCY * 1000 * gpu.dram_gigabytes_a_second  # Bytes a microsecond.
    for each in reports:
        match each:
            case {"transfer": "allocation", "count": count}:
                yield OtherWork("allocations", count, count * _ALLOCATION_MICROSECONDS, "driver")
            case {"transfer": "host_copy", "count": count, "bytes": size}:
                time = count * _HOST_COPY_MICROSECONDS + size / (1000 * gpu.pcie_gigabytes_a_second)
                yield OtherWork("copies to or from the host", count, time, "PCIe")
            case {"transfer": kind, "count": count, "bytes": size}:
                name, moved = ("fills", size) if kind == "fill" else ("copies", 2 * size)
                yield _priced(name, count, {"DRAM": moved / bandwidth})
            case {"operation": str(name), "count": count, "bytes": size, "flop": flop}:
                times = {"DRAM": size / bandwidth}
                for unit, work in flop.items():
                    peak = gpu.peak_flops(on_tensor_cores=unit == "tensor cores") / 1e6
                    times[str(unit)[:20]] = work / (_LIBRARY_EFFICIENCY * peak)
                yield _priced(f"PyTorch's {name[:60]}", count, times)


def _priced(name: str, count: int, times: dict[str, float]) -> OtherWork:
    launches, part = count * LAUNCH_MICROSECONDS, max(times, key=times.__getitem__)
    bound_by = part if 2 * times[part] > launches else "launch"
    return OtherWork(name, count, launches + times[part], bound_by)
