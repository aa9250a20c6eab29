"""Reads the CSV of Nsight Compute: its raw page or its details page, in any units."""

import re
from collections.abc import Iterable, Iterator, Mapping

from verification.core.errors import InputError
from verification.cuda.profiles.profile import Profile, by_kernel, product, ratio, total
from verification.cuda.profiles.table import Row, Table, key_of

NAME = "Nsight Compute"

_OF_PEAK = "pct_of_peak_sustained_elapsed"
# Each by its metric's name, and then by its label on the details page.
_METRICS = {
    "seconds": ("gpu__time_duration.sum", "duration"),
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
_SECTOR_BYTES, _MOST_ISSUED_A_CYCLE = 32, 4
_PREFIXES = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_PREFIXED = re.compile(r"([nuµmKMGT])(?:s|second|byte|hz|Hz|cycle)")


def is_nsight(table: Table) -> bool:
    return bool(table.rows) and "id" in table.rows[0]


def read_nsight(tables: Iterable[Table]) -> Profile:
    launches, device = [], None
    for table in tables:
        read = _details_page if "metric_name" in table.rows[0] else _raw_page
        for row, metrics in read(table):
            launches.append((row["kernel_name"], _figures(metrics)))
            device = row.get("device__attribute_display_name") or device
    return Profile(NAME, device, by_kernel(launches))


def _raw_page(table: Table) -> Iterator[tuple[Row, dict[str, float]]]:
    units: Row = {}
    for row in table.rows:
        if not row["kernel_name"]:
            units = row
            continue
        if not units:
            raise InputError(f"{table.name} lacks the row of units that follows the header")
        values = {name: table.number(cell) for name, cell in row.items()}
        known = ((name, value) for name, value in values.items() if value is not None)
        yield row, {name: value * _scale(units[name]) for name, value in known}


def _details_page(table: Table) -> Iterator[tuple[Row, dict[str, float]]]:
    launches: dict[tuple[str | None, ...], tuple[Row, dict[str, float]]] = {}
    for row in table.rows:
        launch = row["id"], row.get("process_id"), row["kernel_name"]
        _, metrics = launches.setdefault(launch, (row, {}))
        name, unit = key_of(row["metric_name"]), row.get("metric_unit", "")
        value = table.number(row.get("metric_value"))
        # One label serves for both a share of the peak and bytes a second.
        if value is not None and (name, unit) != ("memory_throughput", "%"):
            metrics[name] = value * _scale(unit)
    yield from launches.values()


def _scale(unit: str) -> float:
    """The factor that converts this unit to seconds, bytes and hertz."""
    above, below = (_PREFIXED.fullmatch(each) for each in unit.partition("/")[::2])
    return (_PREFIXES[above[1]] if above else 1) / (_PREFIXES[below[1]] if below else 1)


def _figures(metrics: Mapping[str, float]) -> dict[str, float | None]:
    found = {
        key: next((metrics[name] for name in names if name in metrics), None)
        for key, names in _METRICS.items()
    }
    seconds, bandwidth = found.pop("seconds"), found["dram_bytes_per_second"]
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


def _flops(metrics: Mapping[str, float], precision: str) -> tuple[float | None, float | None]:
    """The achieved and peak rates, for precision `f` or `d`. A fused multiply-add counts twice."""
    counted = f"sass_thread_inst_executed_op_{precision}"
    operations = ("add", "mul", "fma", "fma")
    a_cycle = (
        metrics.get(f"smsp__{counted}{op}_pred_on.sum.per_cycle_elapsed") for op in operations
    )
    hertz = metrics.get("sm__cycles_elapsed.avg.per_second")
    peak = metrics.get(f"sm__{counted}fma_pred_on.sum.peak_sustained")
    return product(total(*a_cycle), hertz), product(peak, 2, hertz)
