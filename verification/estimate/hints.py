"""Known flaws of a launch. Each comes with the launch as it would be without it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from verification.cuda.ptx.syntax import Place
from verification.estimate.counts import LINE_BYTES, SECTOR_BYTES, WARP, Access, Launch, WarpPath
from verification.estimate.model import LAUNCH_MICROSECONDS, LaunchModel

Quote = Callable[[Place], str]
"""Gives a line of the source."""

_WASTED_SECTORS, _CONFLICTS, _COLLIDING_LANES = 3, 1.5, 4
_FEWEST_INSTRUCTIONS, _LOW_OCCUPANCY, _FEW_LANES = 48, 0.5, 16
_UNEVEN, _SHORT_LAUNCH = 2.5, 3
_SUBSCRIPT = re.compile(r"\b(\w+)(?:\[(?:[^\[\]]|\[[^\[\]]*\])*\])+")
_ASSIGNMENT = re.compile(r"\s*[-+*/|&^]?=(?!=)")
_VERBS = {"load": "reads", "store": "writes"}


class Flaw(NamedTuple):
    kind: str
    place: Place | None
    text: str
    """It follows the line's name, or else the kernel's."""
    mended: Launch
    least_saving: float = 0.03
    """A smaller share of the kernel's time, less its launch, is not worth a hint."""


def flaws_of(model: LaunchModel, quote: Quote) -> Iterator[Flaw]:
    launch, groups = model.launch, defaultdict[object, list[Access]](list)
    for each in launch.accesses:
        if each.requests and not each.is_unknown and _is_flawed(each):
            groups[each.place, each.space, each.kind].append(each)
    for group in groups.values():
        find = {"global": _uncoalesced, "shared": _bank_conflicts, "local": _local_array}
        rule = _contention if group[0].kind == "atomic" else find[group[0].space]
        yield rule(launch, group, quote(group[0].place))
    yield from _too_few_blocks(model)
    yield from _uneven_work(launch)
    yield from _low_occupancy(model)
    yield from _spills(launch)
    yield from _costly_lines(launch)


def _is_flawed(access: Access) -> bool:
    if access.kind == "atomic":
        # In shared memory, only a float's update is a loop that each lane must win in turn.
        is_slow = access.space == "global" or ".f" in access.opcode
        return is_slow and access.repeats >= _COLLIDING_LANES * access.requests
    if access.space == "global":
        wasted = (access.units - access.ideal_units) / access.requests
        return wasted >= _WASTED_SECTORS and access.units >= 2 * access.ideal_units
    return access.space == "local" or access.units >= _CONFLICTS * access.ideal_units


def _uncoalesced(launch: Launch, group: Sequence[Access], source: str) -> Flaw:
    def coalesced(access: Access) -> Access:
        lines = max(access.requests, access.ideal_units * SECTOR_BYTES / LINE_BYTES)
        fresh = min(access.first_reads, access.ideal_units)
        return replace(access, units=access.ideal_units, lines=lines, first_reads=fresh, rereads=())

    units, ideal = (_ratio(group, each, "requests") for each in ("units", "ideal_units"))
    text = (
        f"{_doing(group[0], source)} uncoalesced, with {units:.3g} sectors a request where "
        f"{ideal:.3g} would do; let neighbouring threads use neighbouring addresses"
    )
    in_order = [each._replace(reach=0) for each in launch.allocations]
    mended = replace(_mended(launch, group, coalesced), allocations=in_order)
    return Flaw("coalescing", group[0].place, text, mended)


def _bank_conflicts(launch: Launch, group: Sequence[Access], source: str) -> Flaw:
    first, remedy = group[0], "let neighbouring threads use neighbouring words, or swizzle it"
    if "tl." in source:
        remedy = "Triton lays that memory out, so try other block sizes or another num_warps"
    elif first.stride >= LINE_BYTES // 2 and not first.stride % first.bytes:
        in_elements = first.bytes in (4, 8) and first.array
        padded = first.stride + max(first.bytes, 4)
        remedy = f"pad its rows to {padded // first.bytes if in_elements else f'{padded} bytes'}"
    ways = _ratio(group, "units", "ideal_units")
    text = f"{_doing(first, source)} with {ways:.2g}-way bank conflicts; {remedy}"

    def spread(access: Access) -> Access:
        issued = access.issued and (access.issued[0], access.issued[1] / ways)
        return replace(access, units=access.ideal_units, issued=issued)

    return Flaw("bank_conflicts", first.place, text, _mended(launch, group, spread))


def _local_array(launch: Launch, group: Sequence[Access], source: str) -> Flaw:
    text = (
        f"{_doing(group[0], source)} in local memory; unroll its loops so that every index is a "
        "constant, and it can stay in registers"
    )
    mended = _mended(launch, group, lambda each: replace(each, requests=0, units=0))
    return Flaw("local_memory", group[0].place, text, mended, 0.1)


def _contention(launch: Launch, group: Sequence[Access], _: str) -> Flaw:
    lanes = _ratio(group, "repeats", "requests")
    text = (
        f"has contention: {lanes:.0f} lanes of a warp update one address atomically; add up within "
        "the block first, by shuffles or in shared memory, and update it once"
    )
    mended = _mended(launch, group, lambda each: replace(each, units=each.requests))
    hottest = min(launch.hottest_slice, launch.blocks)
    return Flaw("contention", group[0].place, text, replace(mended, hottest_slice=hottest))


def _too_few_blocks(model: LaunchModel) -> Iterator[Flaw]:
    launch, gpu = model.launch, model.gpu
    room = gpu.multiprocessors * gpu.target.warps / launch.warps
    factor = min(room, launch.total("instructions") / launch.warps / _FEWEST_INSTRUCTIONS)
    is_short = model.microseconds < _SHORT_LAUNCH * LAUNCH_MICROSECONDS
    if launch.blocks < gpu.multiprocessors and factor > 1 and not is_short:
        path = WarpPath(*(each / factor for each in launch.usual_path))
        longest = launch.longest_path if _imbalance(launch) > _UNEVEN else path
        mended = replace(
            launch, blocks=launch.blocks * factor, usual_path=path, longest_path=longest
        )
        text = (
            f"has too few blocks: {launch.blocks:,.0f} for the {gpu.multiprocessors} "
            "multiprocessors; spread its work over more of them"
        )
        yield Flaw("too_few_blocks", None, text, mended, 0.3)


def _uneven_work(launch: Launch) -> Iterator[Flaw]:
    if (ratio := _imbalance(launch)) > _UNEVEN:
        text = (
            f"waits for one block, which runs {ratio:.0f} times as long as the usual one; share "
            "the largest pieces of work among more threads"
        )
        yield Flaw("imbalance", None, text, replace(launch, longest_path=launch.usual_path), 0.3)


def _imbalance(launch: Launch) -> float:
    return launch.longest_path.cycles / launch.usual_path.cycles


def _low_occupancy(model: LaunchModel) -> Iterator[Flaw]:
    launch, (share, limit) = model.launch, model.occupancy
    remedies = {
        "registers": f"use fewer than its {launch.registers} registers, as with smaller tiles",
        "shared memory": f"use less than its {launch.shared_bytes:,} bytes of shared memory",
        "block size": f"give its blocks more than {launch.threads} threads",
    }
    if share <= _LOW_OCCUPANCY and model.waves > 1 and model.bound_by == "latency":
        mended = replace(
            launch, registers=launch.registers // 2, shared_bytes=launch.shared_bytes // 2
        )
        if limit == "block size":
            mended = replace(launch, threads=2 * launch.threads, blocks=launch.blocks / 2)
        text = f"cannot hide its latency at {share:.0%} occupancy; {remedies[limit]}"
        yield Flaw("occupancy", None, text, mended, 0.1)


def _spills(launch: Launch) -> Iterator[Flaw]:
    if launch.spill_bytes:
        text = f"spills {launch.spill_bytes:,} bytes; use smaller tiles, or more warps for each"
        yield Flaw("spills", None, text, replace(launch, spill_bytes=0))


def _costly_lines(launch: Launch) -> Iterator[Flaw]:
    def with_line(place: Place, counts: dict[str, float]) -> Launch:
        return replace(launch, instructions={**launch.instructions, place: counts})

    for place, own in launch.instructions.items():
        lanes = own["thread_instructions"] / own["instructions"]
        if lanes < _FEW_LANES <= launch.threads and not launch.is_steered:
            text = (
                f"diverges: {lanes:.2g} of {WARP} lanes are active; give a warp's lanes like work"
            )
            packed = {name: count * lanes / WARP for name, count in own.items()}
            yield Flaw("divergence", place, text, with_line(place, packed), 0.1)
        if own.get("fp64"):
            text = "computes in double; if float will do, write 1.0f for 1.0, and expf for exp"
            yield Flaw("fp64", place, text, with_line(place, {**own, "fp64": 0}), 0.1)


def _doing(access: Access, source: str) -> str:
    """As in "reads `tile[x][y]`", if the line leaves no doubt which is meant."""
    found = [
        each[0]
        for each in _SUBSCRIPT.finditer(source)
        if bool(_ASSIGNMENT.match(source, each.end())) == (access.kind == "store")
        and access.array in ("", each[1])
    ]
    memory = f"`{access.array}`" if access.array else f"{access.space} memory"
    what = (
        f"`{found[0]}`" if len({*found}) == 1 else "an array" if access.space == "local" else memory
    )
    return f"{_VERBS[access.kind]} {what}"


def _ratio(group: Sequence[Access], above: str, below: str) -> float:
    first, second = (sum(getattr(each, name) for each in group) for name in (above, below))
    return float(first / second)


def _mended(launch: Launch, group: Sequence[Access], mend: Callable[[Access], Access]) -> Launch:
    flawed = {*map(id, group)}
    return replace(launch, accesses=[mend(x) if id(x) in flawed else x for x in launch.accesses])
