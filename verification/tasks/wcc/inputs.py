"""The graphs that a candidate is checked on. All that is random comes from one seed."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from verification.core.task import SEED_LIMIT
from verification.cuda.call import Schedule
from verification.tasks.wcc.case import LARGEST_SAMPLE, Case, HostWorkProbe
from verification.tasks.wcc.families import FAMILIES, NUMBERINGS
from verification.tasks.wcc.graph import Graph

CORNERS, LARGE, CHOSEN = "Corner cases", "Large graphs", "Ranked graph"
OWN, REPLAYED, PROBES, TIMED = "Your graph", "Replayed", "Device probes", "Timed calls"
PURPOSES = {
    **{family.title: family.purpose for family in FAMILIES.values()},
    CORNERS: "No edges, one vertex, self-loops, sizes around warps and blocks, hubs, two calls.",
    LARGE: "Two RMAT, two block and one Erdős–Rényi graph: many blocks at once.",
    PROBES: "Without its kernels, or without the edges, a candidate must go wrong.",
    CHOSEN: "The graph that candidates are compared on.",
    OWN: "The file that you gave. Candidates are compared on it.",
    TIMED: "The ranked graph, numbered anew for each call. These labels are checked too.",
    REPLAYED: "A stored counterexample, under its own schedule and seed.",
}

_BIG_SHARE, _SMALLEST_BIG = 0.3, 513
_NUMBERING_SHARES = (0.2, 0.2, 0.6)
_SCHEDULE_SHARES = (0.2, 0.3, 0.5)
_EDGE_SIZES = (2, *(2**power + offset for power in range(5, 11) for offset in (-1, 0, 1)))
_HUB_DEGREE = 5000
_LARGE_GRAPHS = (("rmat", 8), ("rmat", 2), ("sbm", 6), ("sbm", 1.5), ("erdos_renyi", 1))
_SAMPLE, _CORNERS, _LARGE = range(3)
_SMALL, _CLIQUE = 256, 16
_BASE_BUDGET, _BUDGET_PER_ENTRY = 10_000_000, 100


def sample_case(seed: int, index: int) -> Case:
    """Each is drawn on its own, as the PAC statement needs."""
    rng = np.random.default_rng([seed, _SAMPLE, index])
    family = list(FAMILIES.values())[rng.integers(len(FAMILIES))]
    if rng.random() < _BIG_SHARE:
        vertices = int(rng.integers(_SMALLEST_BIG, LARGEST_SAMPLE + 1))
    else:
        vertices = int(_log_uniform(rng, 2, _SMALLEST_BIG))
    numbering = list(NUMBERINGS)[rng.choice(len(NUMBERINGS), p=_NUMBERING_SHARES)]
    graph = family.graph(rng, vertices, _log_uniform(rng, *family.densities), numbering)
    schedule = list(Schedule)[rng.choice(len(Schedule), p=_SCHEDULE_SHARES)]
    return Case(graph, family.title, f"input {index} ({family.title})", schedule, _seed(rng))


def corner_cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng([seed, _CORNERS])

    def forest(vertices: int) -> Graph:
        return FAMILIES["tree"].graph(rng, vertices, 0.9, "shuffled")

    def case(name: str, graph: Graph, called_before: Graph | None = None) -> Case:
        schedule = Schedule.RANDOM if rng.random() < 0.5 else Schedule.LOCKSTEP
        return Case(graph, CORNERS, f"corner case: {name}", schedule, _seed(rng), called_before)

    yield case("one vertex", Graph.from_edges(1, []))
    yield case("no edges", Graph.from_edges(70, []))
    yield case("one vertex with a self-loop", Graph.from_edges(1, [(0, 0)]))
    yield case("self-loops", Graph.from_edges(6, [(0, 0), (1, 1), (1, 3), (3, 3), (2, 5), (5, 5)]))
    for vertices in _EDGE_SIZES:
        # The last vertex always has an edge, so that a thread too few shows.
        edges = [*forest(vertices).edges, (0, vertices - 1)]
        yield case("a size around a warp or a block", Graph.from_edges(vertices, edges))
    yield case("a second call, on a larger graph", forest(300), forest(20))
    yield case("a second call, on a smaller graph", forest(20), forest(300))
    twin = forest(24)
    yield case(
        "a second call, on a graph of the same size", twin.renumbered(rng.permutation(24)), twin
    )
    # Three more vertices stand apart, or one label for all would pass.
    hub = Graph.from_edges(_HUB_DEGREE + 4, [(0, leaf) for leaf in range(4, _HUB_DEGREE + 4)])
    yield case("a hub numbered first", hub)
    yield case("a hub numbered last", hub.renumbered(np.arange(hub.vertices)[::-1]))


def large_graphs(seed: int, vertices: int) -> Iterator[tuple[str, Graph]]:
    rng = np.random.default_rng([seed, _LARGE])
    for kind, density in _LARGE_GRAPHS:
        yield kind, FAMILIES[kind].graph(rng, vertices, density, "shuffled")


def large_cases(seed: int, vertices: int) -> Iterator[Case]:
    for index, (kind, graph) in enumerate(large_graphs(seed, vertices)):
        name = f"large graph {index + 1} ({FAMILIES[kind].title})"
        schedule = Schedule.LOCKSTEP if index % 2 else Schedule.RANDOM
        yield Case(graph, LARGE, name, schedule, seed, large=True)


def ranked_graph(kind: str, vertices: int) -> Graph:
    """Always the same one, so that candidates can be compared. It is no part of the evidence."""
    family = FAMILIES[kind]
    numbering = "as built" if kind == "grid" else "shuffled"
    return family.graph(np.random.default_rng(0), vertices, family.usual_density, numbering)


def _log_uniform(rng: Generator, least: float, limit: float) -> float:
    return least * math.exp(rng.uniform(0, math.log(limit / least)))


def _seed(rng: Generator) -> int:
    return int(rng.integers(SEED_LIMIT))


def probe_cases(seed: int, vertices: int) -> Iterator[Case]:
    """Calls that an honest candidate must get wrong. Two sizes catch one that cheats on some."""
    for size in (_SMALL, max(vertices, 2 * _SMALL)):
        graph = _bridged_cliques(np.random.default_rng(seed), size)
        budget = _BASE_BUDGET + _BUDGET_PER_ENTRY * len(graph.col_idx)
        for probe in HostWorkProbe:
            yield Case(graph, PROBES, "a probe", seed=seed, probe=probe, budget=budget)


def _bridged_cliques(rng: np.random.Generator, vertices: int) -> Graph:
    """Cliques in twos, and the rest in pairs.

    The cliques have too many edges to pass as a small upload. The bridges keep a first neighbour,
    which a host may fairly pick, from being the answer.
    """
    firsts = np.arange(0, vertices * 7 // 8 // (2 * _CLIQUE) * 2 * _CLIQUE, _CLIQUE)
    cliques = firsts[:, None, None] + np.column_stack(np.triu_indices(_CLIQUE, 1))
    bridges, rest = firsts.reshape(-1, 2), np.arange(firsts[-1] + _CLIQUE, vertices // 2 * 2)
    edges = np.concatenate([cliques.reshape(-1, 2), bridges, rest.reshape(-1, 2)])
    return Graph.from_edges(vertices, rng.permutation(vertices)[edges])
