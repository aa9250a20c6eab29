"""Reads the CSV of Nsight Compute: its raw page, details or summary, in any units and locale."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from verification.core.errors import InputError
from verification.cuda.profiles.numbers import readings_of
from verification.cuda.profiles.profile import Launches, Profile, by_kernel, product, ratio, total
from verification.cuda.profiles.table import Row, Table, key_of, notes_of

NAME = "Nsight Compute"

_OF_PEAK = "pct_of_peak_sustained_elapsed"
# Each by its metric's name, and then by its label on the details page.
_METRICS = {
    "seconds": (*(f"gpu__time_duration.{x}" for x in ("sum", "avg", "max")), "duration"),
    "l2_hit_percent": ("lts__t_sector_hit_rate.pct", "l2_hit_rate"),
    "sm_percent": (f"sm__throughput.avg.{_OF_PEAK}", "compute_(sm)_throughput"),
    "occupancy_percent": (
        "sm__warps_active.avg.pct_of_peak_sustained_active",
        "achieved_occupancy",
    ),
    "dram_percent": (f"gpu__dram_throughput.avg.{_OF_PEAK}", "dram_throughput"),
    "l2_percent": (f"lts__throughput.avg.{_OF_PEAK}", "l2_cache_throughput"),
    "shared_percent": (f"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.{_OF_PEAK}",),
    "dram_bytes_per_second": ("dram__bytes.sum.per_second", "memory_throughput"),
    "registers": ("launch__registers_per_thread", "registers_per_thread"),
    "threads": ("launch__block_size", "block_size"),
    "static_bytes": ("launch__shared_mem_per_block_static", "static_shared_memory_per_block"),
    "dynamic_bytes": ("launch__shared_mem_per_block_dynamic", "dynamic_shared_memory_per_block"),
    "instructions": ("smsp__inst_executed.sum", "executed_instructions"),
    "issued_a_cycle": ("sm__inst_executed.avg.per_cycle_elapsed", "executed_ipc_elapsed"),
}
_OF_A_LAUNCH = "id", "process_id", "kernel_name", "block_size", "grid_size", "device"
_SECTOR_BYTES, _MOST_ISSUED_A_CYCLE = 32, 4
_PREFIXES = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_PREFIXED = re.compile(r"([nuµmKMGT])(?:(?:s|sec|second)s?|byte|hz|Hz|cycle)")
_TIME_UNIT = re.compile(r"[nuµm]?(?:s|sec|second)s?")
# Nsight Compute counts these in whole numbers, so a mark before three digits can only group them.
_WHOLE_UNIT = re.compile(r"|ns|nsecond|byte(?:/block)?|inst|cycle|sector|thread|register/thread")


@dataclass
class _Metrics:
    """One launch's cells, with their units. Only those that are asked for are read."""

    table: Table
    row: Row
    cells: dict[str, tuple[str, str]] = field(default_factory=dict)

    def get(self, *names: str) -> float | None:
        """The first that has a value, in seconds, bytes and hertz."""
        return next((x for name in names if (x := self._value_of(name)) is not None), None)

    def _value_of(self, name: str) -> float | None:
        cell, unit = self.cells.get(name, ("", ""))
        if cell and "duration" in name and not _TIME_UNIT.fullmatch(unit):
            self.table.note(name, f"its unit {unit[:20]!r} is no unit of time")
            return None
        is_whole = bool(_WHOLE_UNIT.fullmatch(unit))
        return product(self.table.number(cell, name, is_whole=is_whole), _scale(unit))


def is_nsight(table: Table) -> bool:
    return bool(table.rows) and bool({"id", "invocations"} & table.rows[0].keys())


def read_nsight(tables: Sequence[Table]) -> Profile:
    launches, device = [], None
    for table in tables:
        for each in (_one_a_row if "metric_name" in table.rows[0] else _raw_page)(table):
            count = table.number(each.row.get("invocations"), "invocations", is_whole=True)
            launches.append(Launches(each.row["kernel_name"], _figures(each), int(count or 1)))
            device = each.cells.get("device__attribute_display_name", [device])[0] or device
    return Profile(NAME, device, by_kernel(launches), notes=notes_of(tables))


def _raw_page(table: Table) -> Iterator[_Metrics]:
    units: Row = {}
    for row in table.rows:
        if row["kernel_name"] and not units:
            raise InputError(f"{table.name} lacks the row of units that follows the header")
        if row["kernel_name"]:
            yield _Metrics(table, row, {name: (x, units.get(name, "")) for name, x in row.items()})
        elif not any(map(readings_of, row.values())):  # Otherwise it holds totals.
            units = row


def _one_a_row(table: Table) -> Iterable[_Metrics]:
    """The details page, and the summary for each kernel."""
    launches: dict[tuple[str | None, ...], _Metrics] = {}
    for row in (each for each in table.rows if each["kernel_name"]):
        launch = launches.setdefault(tuple(map(row.get, _OF_A_LAUNCH)), _Metrics(table, row))
        name, unit = key_of(row["metric_name"]), row.get("metric_unit", "")
        # One label serves for both a share of the peak and bytes a second.
        if (name, unit) != ("memory_throughput", "%"):
            launch.cells[name] = row.get("metric_value") or row.get("average", ""), unit
    return launches.values()


def _scale(unit: str) -> float:
    """The factor that converts this unit to seconds, bytes and hertz."""
    above, below = (_PREFIXED.fullmatch(each) for each in unit.partition("/")[::2])
    return (_PREFIXES[above[1]] if above else 1) / (_PREFIXES[below[1]] if below else 1)


def _figures(metrics: _Metrics) -> dict[str, float | None]:
    found = {key: metrics.get(*names) for key, names in _METRICS.items()}
    seconds, bandwidth = found.pop("seconds"), found["dram_bytes_per_second"]
    if bandwidth is None:
        bandwidth = found["dram_bytes_per_second"] = _dram_rate(metrics, seconds)
    issue_rate = ratio(found.pop("instructions"), seconds)
    issue_share = ratio(found.pop("issued_a_cycle"), _MOST_ISSUED_A_CYCLE)
    shared_bytes = total(found.pop("static_bytes"), found.pop("dynamic_bytes"))
    peak_bandwidth = product(
        metrics.get("dram__bytes.sum.peak_sustained"),
        metrics.get("dram__cycles_elapsed.avg.per_second"),
    )
    local = (metrics.get(f"smsp__sass_inst_executed_op_local_{way}.sum") for way in ("ld", "st"))
    sectors = ratio(metrics.get("lts__t_sectors.sum"), seconds)
    (flops, peak_flops), (doubles, peak_doubles) = (_flops(metrics, kind) for kind in "fd")
    return found | {
        "microseconds": product(seconds, 1e6),
        "shared_bytes": shared_bytes,
        "local_accesses": total(*local),
        "l2_bytes_per_second": product(sectors, _SECTOR_BYTES),
        "peak_dram_bytes_per_second": peak_bandwidth
        or ratio(bandwidth, ratio(found["dram_percent"], 100)),
        "instructions_per_second": issue_rate,
        "peak_instructions_per_second": ratio(issue_rate, issue_share),
        "flops_per_second": flops,
        "peak_flops_per_second": peak_flops,
        "double_flops_per_second": doubles,
        "peak_double_flops_per_second": peak_doubles,
    }


def _dram_rate(metrics: _Metrics, seconds: float | None) -> float | None:
    """From the bytes in all, or from those read and those written."""
    whole, read, written = (
        metrics.get(f"dram__{name}.sum.per_second")
        or ratio(metrics.get(f"dram__{name}.sum"), seconds)
        for name in ("bytes", "bytes_read", "bytes_write")
    )
    if whole is None and (read is None) != (written is None):
        metrics.table.note("the DRAM traffic", "it has only one of the bytes read and written")
    return whole if read is None or written is None else read + written


def _flops(metrics: _Metrics, precision: str) -> tuple[float | None, float | None]:
    """The achieved and peak rates, for precision `f` or `d`. A fused multiply-add counts twice."""
    counted = f"sass_thread_inst_executed_op_{precision}"
    operations = ("add", "mul", "fma", "fma")
    a_cycle = (
        metrics.get(f"smsp__{counted}{op}_pred_on.sum.per_cycle_elapsed") for op in operations
    )
    hertz = metrics.get("sm__cycles_elapsed.avg.per_second")
    peak = metrics.get(f"sm__{counted}fma_pred_on.sum.peak_sustained")
    return product(total(*a_cycle), hertz), product(peak, 2, hertz)
