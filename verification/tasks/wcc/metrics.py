"""The verdict's metrics, and each group of them in words."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from verification.cuda.reports import Resources
from verification.tasks.wcc.graph import Graph

Metrics = dict[str, Any]

_COUNTERS = (
    *("modelled_cost", "thread_instructions", "warp_instructions", "memory_requests"),
    *("memory_sectors", "atomics", "launches", "copied_bytes"),
)


def of_graph(graph: Graph) -> Metrics:
    return {"vertices": graph.vertices, "edges": len(graph.edges), "components": graph.components}


def of_kernels(kernels: Sequence[Resources]) -> Metrics:
    return {
        "kernels": [{"name": each.name, **asdict(each)} for each in kernels],
        "registers": max((each.registers for each in kernels), default=0),
        "shared_bytes": max((each.shared_bytes for each in kernels), default=0),
        "spill_bytes": sum(each.spill_store_bytes for each in kernels),
    }


def of_counters(counters: Mapping[str, int]) -> Metrics:
    """Divergence is the share of lanes that sat idle while their warp ran an instruction."""
    lanes = 32 * counters["warp_instructions"]
    divergence = 1 - counters["thread_instructions"] / lanes if lanes else 0.0
    return {**{name: counters[name] for name in _COUNTERS}, "divergence": round(divergence, 4)}


def describe_kernels(metrics: Metrics) -> str:
    return (
        f"at most {metrics['registers']} registers and {metrics['shared_bytes']:,} bytes of shared "
        f"memory a kernel; {metrics['spill_bytes']:,} bytes spilled"
    )


def describe_cost(metrics: Metrics) -> str:
    if "modelled_cost" not in metrics:
        return "No modelled cost, as the ranked graph is past the budget"
    return f"A modelled cost of {metrics['modelled_cost']:,} on the ranked graph"
