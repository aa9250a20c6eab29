"""Why a GPU runs below its clock, by NVML's bits."""

# The first bit, idleness, holds nothing back.
REASONS = {
    0x2: "set clocks",
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x10: "sync boost",
    0x20: "heat (software)",
    0x40: "heat (hardware)",
    0x80: "power brake",
    0x100: "display clocks",
}
TROUBLE = 0x4 | 0x8 | 0x20 | 0x40 | 0x80
"""The others are somebody's choice."""


def reasons_in(bits: float | None) -> list[str]:
    return [reason for bit, reason in REASONS.items() if int(bits or 0) & bit]
