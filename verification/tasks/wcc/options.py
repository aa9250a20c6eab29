"""The `wcc` task's options. They stand apart so that the command line loads them quickly."""

from dataclasses import dataclass
from pathlib import Path

from verification.core.options import choice, file_option, option
from verification.core.pac import PacOptions
from verification.estimate.gpus import estimate_option
from verification.tasks.wcc.levels import LEVELS

EMULATOR = "emulator"
GRAPH_TYPES = {
    "rmat": "RMAT",
    "sbm": "Stochastic block",
    "erdos_renyi": "Erdős–Rényi",
    "grid": "Grid",
    "tree": "Tree",
    "path": "Path",
}
GRAPH_FORMATS = {
    "auto": "As the file tells",
    "edge_list": "an edge list",
    "bipartite": "a bipartite edge list",
    "matrix_market": "Matrix Market",
    "dimacs": "DIMACS",
    "pace": "PACE",
    "metis": "METIS",
    "pajek": "Pajek",
    "adjacency_list": "an adjacency list",
    "edge_index": "an edge_index",
}
_DEVICES = {"auto": "GPU if there is one", "gpu": "GPU", EMULATOR: "Emulator"}
_LEVELS = {level: f"{number}. {LEVELS[level]}" for number, level in enumerate(LEVELS, 1)}


@dataclass(frozen=True)
class WccOptions(PacOptions):
    graph_type: str = choice("rmat", "The graph that candidates are ranked on.", GRAPH_TYPES)
    graph_size: int = option(
        10_000, "Vertices of that graph, and of the five large ones.", above=999, below=100_001
    )
    level: str = choice("full_h100", "The last level that the search tries.", _LEVELS)
    device: str = choice("auto", "Where the kernels run.", _DEVICES)
    estimate_for: str = estimate_option()
    compile_seconds: float = option(180.0, "How long nvcc may run.", above=0, below=86_400)
    graph: Path | None = file_option(
        "A graph of your own, to check and rank on.", "verification.tasks.wcc.own_files:read_graph"
    )
    graph_format: str = choice("auto", "The format of that graph's file.", GRAPH_FORMATS)
    replay: Path | None = file_option(
        "A counterexample, to run before all else.",
        "verification.tasks.wcc.own_files:read_counterexample",
    )
