"""What the emulator's profiler counted, for one launch of a whole grid."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from verification.cuda.ptx.syntax import Place

Report = Mapping[str, Any]
Locate = Callable[[str, int], Place]
Counts = dict[str, float]

IN_A_LIBRARY = Place("", 0)
"""Stands for code that CUDA's headers did not inline."""
SECTOR_BYTES, LINE_BYTES, WARP = 32, 128, 32


class NoEstimateError(Exception):
    """Its message says why there is none."""


@dataclass(frozen=True)
class Access:
    """One instruction's requests to one kind of memory."""

    place: Place
    space: str
    kind: str
    opcode: str
    bytes: int
    requests: float
    lanes: float
    units: float
    """Sectors of global memory, and otherwise wavefronts."""
    ideal_units: float
    lines: float = 0
    repeats: float = 0
    """For atomics: the most lanes with one address, summed over the requests."""
    first_reads: float = 0
    """Sectors that their block had not read before."""
    rereads: Sequence[tuple[int, float]] = ()
    """The others, by how many instructions their warp had run in between."""
    stride: int = 0
    array: str = ""
    is_strong: bool = False
    """Volatile or atomic, so that L1 does not serve it."""
    is_unknown: bool = False
    """Its addresses depend on values that were not computed."""
    issued: tuple[float, float] | None = None
    """Its requests and wavefronts once ptxas has merged adjacent loads, if it does."""


class Allocation(NamedTuple):
    id: int
    size: int
    read: float
    """Bytes, where each block counts a sector once."""
    written: float
    span: int
    reach: int
    """The farthest that a block went back behind those before it."""


class WarpPath(NamedTuple):
    """The slowest warp of a block, if it had the multiprocessor to itself."""

    cycles: float
    waits: float
    """For global memory, whose latency is not among the cycles."""


@dataclass(frozen=True)
class Launch:
    name: str
    symbol: str
    launches: int
    """How many like launches it is the mean of."""
    blocks: float
    threads: int
    registers: int
    shared_bytes: int
    instructions: Mapping[Place, Counts]
    """By the names in emulator/costs.py, for whole warps; and `thread_instructions`."""
    accesses: Sequence[Access]
    allocations: Sequence[Allocation]
    usual_path: WarpPath
    longest_path: WarpPath
    hottest_slice: float
    """The most atomic updates that one slice of L2 gets, one after another."""
    is_sampled: bool
    is_steered: bool
    """Values that were not computed decided some of its branches or addresses."""
    hottest_block: tuple[Place, float] = (IN_A_LIBRARY, 0)
    """The basic block with the most instructions run: its first line, and its runs."""
    spill_bytes: int = 0

    @property
    def warps(self) -> float:
        return self.blocks * math.ceil(self.threads / WARP)

    def total(self, name: str) -> float:
        return sum(each.get(name, 0) for each in self.instructions.values())


def launches_in(reports: Sequence[Report], locate: Locate) -> list[Launch]:
    """Raises `LookupError`, `TypeError` or `ValueError` for what the profiler has not written."""
    sites = {each["site"]: each for each in reports if "site" in each}
    return [_launch(each, sites, locate) for each in reports if "launch" in each]


def _launch(report: Report, sites: Mapping[int, Report], locate: Locate) -> Launch:
    if not (traced := report["traced_launches"]):
        raise NoEstimateError(f"a block of {report['launch']} takes too long to emulate")
    instructions, sizes = defaultdict[Place, Any](Counter), [(0.0, IN_A_LIBRARY, 0.0)]

    def place_of(file: str, line: int) -> Place:
        return locate(file, line) if file else IN_A_LIBRARY

    for row in report["sites"]:
        runs, lanes, mix = row["runs"] / traced, row["lanes"] / traced, sites[row["site"]]["mix"]
        for file, line, each in mix:
            own = instructions[place_of(file, line)]
            own.update({x: n * (lanes if x == "flop" else runs) for x, n in each.items()})
            own["thread_instructions"] += lanes * each["instructions"]
        if mix:
            size = runs * sum(each["instructions"] for *_, each in mix)
            sizes.append((size, place_of(*mix[0][:2]), runs))
    rows = [each for each in report["sites"] if "space" in each]
    issued = dict(_merged_loads({x["site"]: x for x in rows if x["space"] == "shared"}, sites))
    accesses = [
        _access(row, sites[row["site"]], place_of, traced, issued.get(row["site"])) for row in rows
    ]
    allocations = (Allocation(**each) for each in report["allocations"])
    return Launch(
        str(report["launch"])[:200],
        report["symbol"],
        report["launches"],
        report["blocks"] / traced,
        report["threads"],
        report["registers"],
        report["shared_bytes"],
        instructions=dict(instructions),
        accesses=accesses,
        allocations=[
            x._replace(read=x.read / traced, written=x.written / traced) for x in allocations
        ],
        usual_path=WarpPath(*(report[each] / report["blocks"] for each in ("cycles", "waits"))),
        longest_path=WarpPath(report["longest_cycles"], report["longest_waits"]),
        hottest_slice=report["hottest_slice"] / traced,
        is_sampled=bool(report["is_sampled"]),
        is_steered=bool(report["is_steered"]),
        hottest_block=max(sizes)[1:],
    )


def _access(
    row: Report, site: Report, place_of: Locate, traced: int, issued: tuple[float, float] | None
) -> Access:
    summed = ("lanes", "units", "ideal_units", "lines", "repeats", "first_reads")
    access = Access(
        place_of(site["file"], site["line"]),
        opcode=site["opcode"],
        requests=row["runs"] / traced,
        rereads=[(distance, count / traced) for distance, count in row["rereads"]],
        is_strong=bool(site["is_strong"]),
        **{name: row[name] / traced for name in summed},
        **{name: row[name] for name in ("space", "kind", "bytes", "stride", "array", "is_unknown")},
    )
    return replace(access, issued=(issued[0] / traced, issued[1] / traced)) if issued else access


def _merged_loads(
    rows: Mapping[int, Report], sites: Mapping[int, Report]
) -> Iterator[tuple[int, tuple[float, float]]]:
    """ptxas loads four adjacent shared words at once, or two, where their address allows it."""
    left = dict(rows)
    for words, column in ((4, 1), (2, 0)):
        for first, row in list(left.items()):
            run = [first]
            while len(run) < words and (following := sites[run[-1]]["next_word"]) in left:
                run.append(following)
            if first in left and len(run) == words and row["merged"][column] > 0:
                for each in run:
                    del left[each]
                    yield each, (row["runs"], row["merged"][column]) if each == first else (0, 0)
