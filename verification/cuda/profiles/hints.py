"""What a profile suggests, in words for a person or a language model."""

from collections.abc import Iterator

from verification.cuda.device_code.names import short_name
from verification.cuda.profiles.profile import Figures, Profile

_LOW_OCCUPANCY_PERCENT, _BUSY_PERCENT = 50, 80
_MUCH_SHARED_BYTES, _SMALL_BLOCK = 48 * 1024, 64
_SMALL_SHARE = 0.1
_MOST_KERNELS = 5


def hints_from(profile: Profile, call_microseconds: float | None = None) -> Iterator[str]:
    """`call_microseconds` is the time of the whole call, if it is of the same device."""
    whole = profile.microseconds
    for kernel in profile.kernels[:_MOST_KERNELS]:
        name = short_name(kernel.name)
        share = kernel.figures.get("microseconds", whole) / whole if whole else 1
        if share < _SMALL_SHARE:
            yield f"{name} is only {share:.1%} of the kernels' time. Fuse it, or look elsewhere."
        yield from (f"{name} {hint}" for hint in _hints_on(kernel.figures))
    if whole and call_microseconds and whole < call_microseconds / 2:
        yield (
            f"The kernels are only {whole / call_microseconds:.0%} of the call. The rest is "
            "launches, copies and host code."
        )


def _hints_on(figures: Figures) -> Iterator[str]:
    if scratch := figures.get("scratch_bytes"):
        yield f"spills to {scratch:,.0f} bytes of scratch memory a thread. Keep fewer values live."
    if accesses := figures.get("local_accesses"):
        yield f"spills, or indexes a local array: {accesses:,.0f} accesses. Keep fewer values live."
    if (occupancy := figures.get("occupancy_percent", 100)) < _LOW_OCCUPANCY_PERCENT:
        yield (
            f"has low occupancy, {occupancy:.0f}%. Launch more blocks, or use fewer registers and "
            "less shared memory."
        )
    if (shared := figures.get("shared_bytes", 0)) > _MUCH_SHARED_BYTES:
        yield f"takes {shared / 1024:.0f} KB of shared memory, over 48 KB. Try smaller tiles."
    if 0 < (threads := figures.get("threads", 0)) <= _SMALL_BLOCK:
        yield f"has small workgroups, of {threads:.0f} threads. Try 128 or 256."
    if (dram := figures.get("dram_percent", 0)) > _BUSY_PERCENT:
        yield f"is bound by DRAM, at {dram:.0f}% of its peak. Only moving fewer bytes will help."
