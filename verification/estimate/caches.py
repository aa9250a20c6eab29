"""Which of a launch's sectors L1 serves, which L2, and which must come from DRAM."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache

from verification.estimate.counts import SECTOR_BYTES, Access, Allocation, Launch
from verification.estimate.gpus import GpuModel

USABLE_L2 = 0.6
"""The share of L2 that holds distinct data. The large GPUs keep a copy in each half."""


@dataclass(frozen=True)
class Traffic:
    l2_sectors: Sequence[float]
    """What each of the launch's accesses asks of L2."""
    dram_read_bytes: float
    dram_written_bytes: float
    l1_miss_rate: float
    l2_miss_rate: float
    """Of loads."""


def footprint_of(allocation: Allocation, touched: float, *, is_sampled: bool) -> float:
    """Blocks that touch more than an allocation holds must share some of it."""
    return min(touched, allocation.size if is_sampled else allocation.span)


def traffic_of(launch: Launch, gpu: GpuModel, resident: int, cached: Collection[int]) -> Traffic:
    """`resident` blocks share an L1. The `cached` allocations are in L2 from earlier launches."""
    loads = [x for x in launch.accesses if x.space == "global" and x.kind == "load"]
    at_once = min(launch.blocks, resident * gpu.multiprocessors)
    l1_bytes = 1024 * gpu.l1_kilobytes / resident - launch.shared_bytes
    l2_bytes = USABLE_L2 * gpu.l2_megabytes * 2**20
    read = written = distinct = 0.0
    for each in launch.allocations:
        own, overwritten = (
            footprint_of(each, x, is_sampled=launch.is_sampled) for x in (each.read, each.written)
        )
        distinct += own
        # What blocks share is fetched again by each wave, if they go back further than L2 holds.
        sweeps = launch.blocks / at_once if each.reach > l2_bytes else 1
        if each.id not in cached:
            read += min(each.read, own * sweeps)
            written += min(each.written, overwritten * sweeps)
    l1_bytes = math.inf if distinct <= l1_bytes * resident else l1_bytes
    unshared = distinct / (sum(each.read for each in launch.allocations) or 1)
    bytes_between = _bytes_between_reuses(launch, loads)

    def missed(access: Access, capacity: float) -> float:
        return sum(n for distance, n in access.rereads if bytes_between(distance) > capacity)

    def from_l2(access: Access) -> float:
        if access.space != "global":
            return 0
        is_cached = access.kind == "load" and not access.is_strong
        return access.first_reads + missed(access, l1_bytes) if is_cached else access.units

    share_of_l2 = l2_bytes / max(at_once * unshared, 1)
    read += unshared * SECTOR_BYTES * sum(missed(x, max(share_of_l2, l1_bytes)) for x in loads)
    asked, passed_on = sum(each.units for each in loads), sum(map(from_l2, loads))
    return Traffic(
        [*map(from_l2, launch.accesses)],
        read,
        written,
        passed_on / (asked or 1),
        min(1, read / (SECTOR_BYTES * passed_on or 1)),
    )


def _bytes_between_reuses(launch: Launch, loads: Sequence[Access]) -> Callable[[int], float]:
    """How much else a block reads while its warps run so many instructions.

    This is Eklöv and Hagersten's StatStack: a read counts unless its sector is read again in that
    time. A cache that holds this much still has the sector.
    """
    reuses = defaultdict[float, float](float)
    for each in loads:
        reuses[math.inf] += each.first_reads
        for distance, count in each.rereads:
            reuses[distance] += count
    lifetime = launch.total("instructions") / launch.warps

    @cache
    def bytes_in(window: int) -> float:
        reads = sum(count * min(distance, window, lifetime) for distance, count in reuses.items())
        return SECTOR_BYTES * reads / lifetime / launch.blocks

    return bytes_in
