"""A whole call's estimate as JSON data: its kernels and their lines, its other work, and hints."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from verification.cuda.ptx.syntax import Place
from verification.estimate.caches import USABLE_L2, footprint_of
from verification.estimate.counts import SECTOR_BYTES, WARP, Launch, NoEstimateError, Report
from verification.estimate.gpus import GpuModel
from verification.estimate.hints import Quote, flaws_of
from verification.estimate.model import LAUNCH_MICROSECONDS, LaunchModel
from verification.estimate.other_work import OtherWork, other_work_in

Data = dict[str, Any]

COUNTERS = (
    *("warp_instructions", "thread_instructions"),
    *("global_requests", "global_sectors", "ideal_global_sectors"),
    *("shared_requests", "shared_wavefronts", "ideal_shared_wavefronts", "local_requests"),
    *("atomic_requests", "atomic_conflicts", "barriers", "flop", "tensor_flop"),
)
_MOST_HINTS, _LEAST_SAVING = 12, 0.005


def estimate_call(
    launches: Sequence[Launch], reports: Sequence[Report], gpu: GpuModel, quote: Quote
) -> Data:
    """Raises `NoEstimateError`, or `ValueError` for counts that the profiler has not written."""
    by_kernel = defaultdict[str, list[LaunchModel]](list)
    for model in _models(launches, gpu):
        if not model.occupancy[0]:
            raise NoEstimateError(f"a block of {model.launch.name} does not fit the {gpu.name}")
        by_kernel[model.launch.symbol].append(model)
    kernels = sorted(map(_kernel, by_kernel.values()), key=_cost)
    others = _merged(other_work_in(reports, gpu))
    parts = sorted([*kernels, *others], key=_cost)
    total = sum(each["estimated_microseconds"] for each in parts)
    least = _LEAST_SAVING * (total - LAUNCH_MICROSECONDS * sum(x.launches for x in launches))
    hints = _hints(chain.from_iterable(by_kernel.values()), quote)
    hints = [each for each in hints if each["saves_microseconds"] >= least]
    found = {
        "estimated_for": gpu.name,
        "estimated_microseconds": _rounded(total),
        "bound_by": parts[0]["bound_by"] if parts else "launch",
        "kernels": kernels,
        "other_work": others,
        "hints": sorted(hints, key=lambda each: -each["saves_microseconds"])[:_MOST_HINTS],
        "roofline": {
            "bytes_per_second": 1e9 * gpu.dram_gigabytes_a_second,
            "instructions": gpu.peak_instructions,
            "fp32_flops": gpu.peak_flops(on_tensor_cores=False),
            "tensor_flops": gpu.peak_flops(on_tensor_cores=True),
        },
    }
    json.dumps(found, allow_nan=False)
    return found


def _models(launches: Sequence[Launch], gpu: GpuModel) -> Iterator[LaunchModel]:
    """L2 starts empty. If all that the call touches fits there, it is fetched only once."""
    sizes = {
        each.id: footprint_of(each, each.read + each.written, is_sampled=launch.is_sampled)
        for launch in launches
        for each in launch.allocations
    }
    fits, cached = sum(sizes.values()) <= USABLE_L2 * gpu.l2_megabytes * 2**20, frozenset[int]()
    for launch in launches:
        yield LaunchModel(replace(launch, launches=1), gpu, cached)
        cached |= {each.id for each in launch.allocations if fits}
        if launch.launches > 1:
            yield LaunchModel(replace(launch, launches=launch.launches - 1), gpu, cached)


def _kernel(models: Sequence[LaunchModel]) -> Data:
    def total(amounts: Iterable[float]) -> float:
        return sum(x * each.launch.launches for x, each in zip(amounts, models, strict=True))

    main = max(models, key=lambda each: each.microseconds * each.launch.launches)
    launch, gpu, time = main.launch, main.gpu, total(each.microseconds for each in models)
    lines = defaultdict[Place, Any](Counter)
    for model in models:
        for place, counts in _counts_by_line(model).items():
            lines[place].update({name: n * model.launch.launches for name, n in counts.items()})
    sums = {name: round(sum(each[name] for each in lines.values())) for name in COUNTERS}
    l2_bytes = SECTOR_BYTES * total(sum(each.traffic.l2_sectors) for each in models)
    read = total(each.traffic.dram_read_bytes for each in models)
    resident_warps = main.resident * launch.warps / launch.blocks
    return {
        "name": launch.name,
        "symbol": launch.symbol,
        "launches": round(total(1 for _ in models)),
        "estimated_microseconds": _rounded(time),
        "bound_by": main.bound_by,
        "blocks": round(launch.blocks),
        **{x: getattr(launch, x) for x in ("threads", "registers", "shared_bytes", "spill_bytes")},
        "occupancy": round(main.occupancy[0], 3),
        "achieved_occupancy": round(resident_warps / gpu.target.warps, 3),
        "waves": _rounded(launch.blocks / gpu.multiprocessors / main.resident),
        "l1_hit_rate": round(1 - main.traffic.l1_miss_rate, 3),
        "l2_hit_rate": round(max(0, 1 - read / (l2_bytes or 1)), 3),
        "dram_bytes": round(read + total(each.traffic.dram_written_bytes for each in models)),
        "limits": {
            part: _rounded(total(x.cycles[part] for x in models) / gpu.cycles_a_microsecond)
            for part in main.cycles
        },
        "sampled": any(each.launch.is_sampled for each in models),
        "depends_on_values": any(each.launch.is_steered for each in models),
        **sums,
        "lines": [_line(place, lines[place]) for place in sorted(lines)],
    }


def _counts_by_line(model: LaunchModel) -> Mapping[Place, Mapping[str, float]]:
    lines = defaultdict[Place, Any](Counter)
    for place, own in model.launch.instructions.items():
        lines[place].update(own, warp_instructions=own["instructions"])
    for each in model.launch.accesses:
        unit = "sectors" if each.space == "global" else "wavefronts"
        counts = {f"{each.space}_requests": each.requests, f"{each.space}_{unit}": each.units}
        counts[f"ideal_{each.space}_{unit}"] = each.ideal_units
        if each.kind == "atomic":
            counts["atomic_requests"] = each.requests
            counts["atomic_conflicts"] = each.repeats - each.requests
        lines[each.place].update(counts)
    for place, share in model.shares().items():
        lines[place]["microseconds"] = share * (model.microseconds - LAUNCH_MICROSECONDS)
    return lines


def _line(place: Place, counts: Mapping[str, float]) -> Data:
    lanes = counts["thread_instructions"] / (counts["warp_instructions"] or 1)
    return {
        **place._asdict(),
        "estimated_microseconds": _rounded(max(0, counts["microseconds"])),
        "active_lanes": round(lanes or WARP, 2),
        **{name: round(counts[name]) for name in COUNTERS},
    }


def _hints(models: Iterable[LaunchModel], quote: Quote) -> list[Data]:
    """A flaw that several launches share is one hint, in the words of the first."""
    found: dict[object, Data] = {}
    for model in models:
        launch = model.launch
        for flaw in flaws_of(model, quote):
            saved = model.microseconds - replace(model, launch=flaw.mended).microseconds
            if saved < flaw.least_saving * (model.microseconds - LAUNCH_MICROSECONDS):
                continue
            place = flaw.place if flaw.place and flaw.place.line else None
            hint = {
                "kind": flaw.kind,
                "kernel": launch.name,
                **(place._asdict() if place else {"file": None, "line": None}),
                "message": f"{f'line {place.line}' if place else launch.name} {flaw.text}",
                "saves_microseconds": 0,
            }
            hint = found.setdefault((flaw.kind, place or launch.symbol, flaw.text.split()[0]), hint)
            saved = hint["saves_microseconds"] + saved * launch.launches
            hint["saves_microseconds"] = _rounded(saved)
    return list(found.values())


def _merged(others: Iterable[OtherWork]) -> list[Data]:
    by_name = defaultdict[str, list[OtherWork]](list)
    for each in others:
        by_name[each.name].append(each)
    rows = (
        vars(max(like, key=lambda each: each.estimated_microseconds))
        | {
            "count": sum(each.count for each in like),
            "estimated_microseconds": _rounded(sum(each.estimated_microseconds for each in like)),
        }
        for like in by_name.values()
    )
    return sorted(rows, key=_cost)


def _cost(part: Data) -> float:
    return -float(part["estimated_microseconds"])


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
