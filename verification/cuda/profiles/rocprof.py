"""Reads the CSV of rocprofv3: a kernel trace, counters that come one to a row, or both."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from verification.core.errors import InputError
from verification.cuda.profiles.profile import Launches, Profile, by_kernel, product, ratio, total
from verification.cuda.profiles.table import Row, Table, notes_of

NAME = "rocprofv3"
PASSES = (
    ("TCC_HIT_sum", "TCC_MISS_sum", "OccupancyPercent", "VALUBusy"),
    ("FETCH_SIZE",),
    ("WRITE_SIZE",),
    ("TOTAL_32_OPS",),
)
"""The counters to ask for. The hardware has room for one group at a time."""

_KILOBYTE, _L2_LINE_BYTES = 1024, 128
_WITH_EXPONENT = re.compile(r"(\d)[.,](\d+)[eE]\+?(\d\d?)")


def is_rocprof(table: Table) -> bool:
    return bool(table.rows) and bool({"dispatch_id", "correlation_id"} & table.rows[0].keys())


def read_rocprof(tables: Sequence[Table]) -> Profile:
    """Each pass runs the program anew, and numbers its dispatches alike."""
    dispatches: dict[tuple[str, str], dict[str, float]] = {}
    for table in tables:
        for row in table.rows:
            if not row["kernel_name"]:  # A row of units or of totals.
                continue
            number = row.get("dispatch_id") or row["correlation_id"]
            known = dispatches.setdefault((row["kernel_name"], number), {})
            found = _facts(table, row)
            if "counter_name" in row and "seconds" in known:
                del found["seconds"]  # Counting slows a kernel down.
            known |= {key: value for key, value in found.items() if value is not None}
    launches = (Launches(kernel, _figures(each)) for (kernel, _), each in dispatches.items())
    return Profile(NAME, None, by_kernel(launches), notes=notes_of(tables))


def _facts(table: Table, row: Row) -> dict[str, float | None]:
    def first(*columns: str) -> float | None:
        return next((table.number(row[x], x, is_whole=True) for x in columns if x in row), None)

    counter = row.get("counter_name", "")
    start, end = (_timestamp(table, row.get(f"{each}_timestamp", "")) for each in ("start", "end"))
    return {
        "seconds": (end - start) / 1e9 if start and end and end > start else None,
        "threads": first("workgroup_size")
        or product(*(first(f"workgroup_size_{axis}") for axis in "xyz")),
        "shared_bytes": first("lds_block_size", "group_segment_size"),
        "scratch_bytes": first("scratch_size", "private_segment_size"),
        "registers": total(first("vgpr_count"), first("accum_vgpr_count")),
        f"counter {counter}": table.number(row.get("counter_value"), counter),
    }


def _timestamp(table: Table, cell: str) -> int | None:
    """They are too long for floats."""
    if found := _WITH_EXPONENT.fullmatch(cell):
        if len(found[2]) < int(found[3]) - 1:
            raise InputError(f"a spreadsheet has rounded the timestamps in {table.name}: {cell}")
        return int(Decimal(f"{found[1]}.{found[2]}e{found[3]}"))
    digits = re.sub(r"[.,]0$|[\s.,'’]", "", cell)
    if cell and not digits.isdecimal():
        table.note("a time", f"the timestamp {cell[:40]!r} is no number")
    return int(digits) if digits.isdecimal() else None


def _figures(facts: Mapping[str, float]) -> dict[str, float | None]:
    def counter(*names: str) -> float | None:
        return next((facts[key] for name in names if (key := f"counter {name}") in facts), None)

    seconds, hits, misses = facts.get("seconds"), counter("TCC_HIT_sum"), counter("TCC_MISS_sum")
    requests = None if hits is None or misses is None else hits + misses
    read, written = counter("FETCH_SIZE", "FetchSize"), counter("WRITE_SIZE", "WriteSize")
    moved = None if read is None or written is None else (read + written) * _KILOBYTE
    hit_percent = product(ratio(hits, requests), 100)
    return {key: value for key, value in facts.items() if key != "seconds"} | {
        "microseconds": product(seconds, 1e6),
        "l2_hit_percent": counter("L2CacheHit") if hit_percent is None else hit_percent,
        "sm_percent": counter("VALUBusy"),
        "occupancy_percent": counter("OccupancyPercent"),
        "shared_percent": counter("LdsUtil"),
        "dram_bytes_per_second": ratio(moved, seconds),
        "l2_bytes_per_second": ratio(product(requests, _L2_LINE_BYTES), seconds),
        "double_flops_per_second": ratio(counter("TOTAL_64_OPS"), seconds),
        "flops_per_second": ratio(total(*(counter(f"TOTAL_{n}_OPS") for n in (16, 32))), seconds),
    }
