"""The time of one launch: what it asks of each part of a GPU, and how far those overlap."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from verification.cuda.ptx.syntax import Place
from verification.estimate.caches import Traffic, traffic_of
from verification.estimate.counts import LINE_BYTES, SECTOR_BYTES, WARP, Access, Launch, WarpPath
from verification.estimate.gpus import SCHEDULERS, GpuModel

ByLine = Mapping[Place, float]

# docs/estimates.md says which measurements these were fitted to.
LAUNCH_MICROSECONDS = 3.0
"""What an empty kernel takes."""
DRAM_EFFICIENCY = 0.9
"""The share of the data sheet's bandwidth that a plain copy reaches."""
OVERLAP = 2.5
"""The parts' times add up by this norm. 1 would be no overlap, and infinity a perfect one."""
ATOMIC_CYCLES, FLOAT_ATOMIC_CYCLES = 1.5, 3.5
"""For a slice of L2 to update a sector."""
PARTIAL_WRITE_COST = 3
"""L2 must read a sector, and its checksum, to write only a part of it."""
DISPATCH_CYCLES = 1.2
"""From the start of one block to that of the next, anywhere on the GPU."""
BLOCK_CYCLES = 400
"""From the end of a block until the next one runs in its place."""

_L1_LATENCY, _SPECIAL_LANES, _L2_BYTES_A_CYCLE = 32, 16, 64
_PARTS = (
    ("instructions", "fp32", "fp64", "special functions", "tensor cores"),
    ("L1",),
    ("L2", "DRAM", "atomics"),
    ("latency", "block launch"),
)
"""Within one of these, only the slowest counts."""


@dataclass(frozen=True)
class LaunchModel:
    launch: Launch
    gpu: GpuModel
    cached: Collection[int] = ()
    """The allocations that are in L2 already."""

    @cached_property
    def occupancy(self) -> tuple[float, str]:
        """The most that such blocks can reach, and what limits it."""
        launch = self.launch
        return self.gpu.target.occupancy(launch.threads, launch.registers, launch.shared_bytes)

    @cached_property
    def resident(self) -> int:
        """The blocks that are on a multiprocessor at once."""
        warps = self.occupancy[0] * self.gpu.target.warps
        return min(round(warps / math.ceil(self.launch.threads / WARP)), self._blocks_in_turn)

    @property
    def waves(self) -> float:
        return self._blocks_in_turn / self.resident

    @cached_property
    def traffic(self) -> Traffic:
        return traffic_of(self.launch, self.gpu, self.resident, self.cached)

    @cached_property
    def microseconds(self) -> float:
        cycles = sum(self.cycles[each] ** OVERLAP for each in self._slowest) ** (1 / OVERLAP)
        return float(LAUNCH_MICROSECONDS + cycles / self.gpu.cycles_a_microsecond)

    @cached_property
    def cycles(self) -> dict[str, float]:
        """What each part would take if nothing else held it up."""
        return {part: sum(lines.values()) for part, lines in self._demands.items()}

    @property
    def bound_by(self) -> str:
        part = max(self.cycles, key=self.cycles.__getitem__)
        if self.cycles[part] < LAUNCH_MICROSECONDS * self.gpu.cycles_a_microsecond / 2:
            return "launch"
        in_l1 = {x: self._l1_cycles(x) for x in ("global", "shared", "local")}
        space = max(in_l1, key=lambda each: sum(in_l1[each].values()))
        return f"{space} memory" if part == "L1" and space != "global" else part

    def shares(self) -> dict[Place, float]:
        """Each line's share of the time: of each part, as much as the line asks of it."""
        weights = {part: self.cycles[part] ** (OVERLAP - 1) for part in self._slowest}
        demands = (_scaled(self._demands[part], weights[part]) for part in weights)
        return _spread(_summed(*demands), 1)

    @property
    def _slowest(self) -> list[str]:
        return [max(parts, key=self.cycles.__getitem__) for parts in _PARTS]

    @property
    def _blocks_in_turn(self) -> int:
        """Those of the busiest multiprocessor."""
        return math.ceil(round(self.launch.blocks) / self.gpu.multiprocessors)

    @cached_property
    def _demands(self) -> dict[str, ByLine]:
        gpu, launch, busiest = self.gpu, self.launch, self._blocks_in_turn / self.launch.blocks

        def counted(name: str, a_cycle: float) -> ByLine:
            lines = launch.instructions.items()
            return {place: own.get(name, 0) * busiest / a_cycle for place, own in lines}

        saved = _by_line((x, x.issued[0] - x.requests) for x in launch.accesses if x.issued)
        spills = self._spills
        extra = _scaled(_summed(saved, spills), busiest / SCHEDULERS)
        in_l1 = _summed(*map(self._l1_cycles, ("global", "shared", "local")))
        return {
            "instructions": _summed(counted("issued", SCHEDULERS), extra),
            "fp32": counted("fp32", gpu.fp32_lanes / WARP),
            "fp64": counted("fp64", gpu.fp64_lanes / WARP),
            "special functions": counted("special", _SPECIAL_LANES / WARP),
            "tensor cores": counted("tensor_work", gpu.tensor_flop),
            "L1": _summed(
                _scaled(in_l1, busiest), counted("shuffles", gpu.load_store_lanes / WARP)
            ),
            **self._memory_demands(busiest),
            "latency": self._latency(in_l1),
            "block launch": _spread(counted("issued", 1), DISPATCH_CYCLES * launch.blocks),
        }

    def _memory_demands(self, busiest: float) -> dict[str, ByLine]:
        gpu, launch, traffic = self.gpu, self.launch, self.traffic
        sectors = _by_line(zip(launch.accesses, traffic.l2_sectors, strict=True))
        cycles_a_byte = max(gpu.gigahertz / gpu.l2_gigabytes_a_second, busiest / _L2_BYTES_A_CYCLE)
        moved = traffic.dram_read_bytes + traffic.dram_written_bytes
        from_dram = moved * gpu.gigahertz / (DRAM_EFFICIENCY * gpu.dram_gigabytes_a_second)
        in_global = [each for each in launch.accesses if each.space == "global"]
        atomics = [each for each in in_global if each.kind == "atomic"]
        update = FLOAT_ATOMIC_CYCLES if any(".f" in x.opcode for x in atomics) else ATOMIC_CYCLES
        partial = _by_line((x, x.units - x.ideal_units) for x in in_global if x.kind == "store")
        in_l2 = _summed(sectors, _scaled(partial, PARTIAL_WRITE_COST - 1))
        return {
            "L2": _scaled(in_l2, SECTOR_BYTES * cycles_a_byte),
            "DRAM": _spread(sectors, from_dram),
            "atomics": _spread(
                _by_line((x, x.repeats) for x in atomics), update * launch.hottest_slice
            ),
        }

    def _l1_cycles(self, space: str) -> ByLine:
        """A request takes the load/store unit, and each of its wavefronts takes the data path."""
        gpu = self.gpu

        def cycles(access: Access) -> float:
            requests, wavefronts = access.issued or (access.requests, access.units)
            if space == "global":  # The tags of one line are looked up at a time.
                wavefronts = max(access.lines, access.ideal_units * SECTOR_BYTES / LINE_BYTES)
            through_data_path = wavefronts * LINE_BYTES / gpu.l1_bytes_a_cycle
            return max(requests * WARP / gpu.load_store_lanes, through_data_path)

        own = _by_line((each, cycles(each)) for each in self.launch.accesses if each.space == space)
        spills = _scaled(self._spills, WARP / gpu.load_store_lanes)
        return _summed(own, spills) if space == "local" else own

    @property
    def _spills(self) -> ByLine:
        """Requests. ptxas does not say where it spills, so they go into the hottest loop."""
        place, runs = self.launch.hottest_block
        return {place: runs * self.launch.spill_bytes / 4}

    def _latency(self, in_l1: ByLine) -> ByLine:
        """A wave lasts as long as a block's slowest warp, however idle the multiprocessor is."""
        launch, gpu, traffic = self.launch, self.gpu, self.traffic
        loads = [x for x in launch.accesses if x.space == "global" and x.kind != "store"]
        together = sum(x.requests for x in loads) / (launch.warps * launch.usual_path.waits or 1)
        # Loads that are waited for together take as long as the slowest of them.
        past_l1 = min(1, max(1, together) * traffic.l1_miss_rate)
        past_l2 = min(past_l1, max(1, together) * traffic.l1_miss_rate * traffic.l2_miss_rate)
        wait = _L1_LATENCY + past_l1 * (gpu.l2_latency - _L1_LATENCY)
        wait += past_l2 * (gpu.dram_latency - gpu.l2_latency)
        own_requests = sum(in_l1.values()) / launch.warps

        def cycles(path: WarpPath) -> float:
            return path.cycles + path.waits * wait + own_requests

        earlier = (math.ceil(self.waves) - 1) * (cycles(launch.usual_path) + BLOCK_CYCLES)
        waiting = launch.usual_path.waits * wait / cycles(launch.usual_path)
        issued = {place: each.get("issued", 0) for place, each in launch.instructions.items()}
        lines = (
            _spread(_by_line((x, x.requests) for x in loads), waiting),
            _spread(issued, 1 - waiting),
        )
        return _spread(_summed(*lines), earlier + cycles(launch.longest_path))


def _scaled(lines: ByLine, factor: float) -> dict[Place, float]:
    return {place: each * factor for place, each in lines.items()}


def _spread(weights: ByLine, total: float) -> dict[Place, float]:
    return _scaled(weights, total / (sum(weights.values()) or 1))


def _by_line(amounts: Iterable[tuple[Access, float]]) -> ByLine:
    return _summed(*({access.place: amount} for access, amount in amounts))


def _summed(*parts: ByLine) -> ByLine:
    total: Any = Counter()
    for each in parts:
        total.update(each)
    return dict(total)
