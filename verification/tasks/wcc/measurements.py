"""Measurements that give no verdict: every baseline that this machine can run, and a profile."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from scipy.sparse.csgraph import connected_components

from verification.core.candidate import Candidate
from verification.core.errors import NotEvaluatedError
from verification.core.task import RejectedError, fresh_seed
from verification.core.timing import Estimate, baseline_row
from verification.cuda.call import Fault
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.profilers import ProfilerError, measure
from verification.cuda.task import Progress
from verification.sandbox import SandboxError, Tracer
from verification.tasks.wcc.case import Case
from verification.tasks.wcc.device import CudaBuilder
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.inputs import CHOSEN
from verification.tasks.wcc.levels import LEVELS, levels_for
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.own_files import chosen_graph
from verification.tasks.wcc.timing import LIBRARIES, BaselineError, Baselines

_FEWEST_REPEATS, _MOST_REPEATS, _ENOUGH_SECONDS = 7, 24, 3
_MOST_NETWORKX_EDGES = 2_000_000


def time_baselines(
    options: WccOptions, cache: Path, gpu: Gpu | None, watch: Progress
) -> dict[str, Any]:
    graph = chosen_graph(options)

    def on_gpu(way: str) -> Estimate:
        if not gpu:
            raise BaselineError("it needs a GPU")
        if way in LEVELS and way not in levels_for(gpu.architecture):
            raise BaselineError("it needs compute capability 9.0")
        baselines = Baselines(CudaBuilder(cache, options.compile_seconds), gpu, graph, fresh_seed())
        return baselines.time_preset(way) if way in LEVELS else baselines.time_library(way)

    ways: list[tuple[str, str | None, Callable[[], Estimate]]] = [
        ("SciPy", "cpu", partial(_scipy, graph)),
        ("NetworkX", "cpu", partial(_networkx, graph)),
        *(
            (title, gpu.name if gpu else None, partial(on_gpu, way))
            for way, title in (LEVELS | {library: library for library in LIBRARIES}).items()
        ),
    ]
    rows = []
    with gpu.alone() if gpu else nullcontext():
        for done, (name, device, time_it) in enumerate(ways):
            watch(f"timing {name}", done / len(ways))
            try:
                rows.append(baseline_row(name, device, time_it()))
            except (NotEvaluatedError, SandboxError) as error:
                rows.append(baseline_row(name, device, str(error)))
    return {**graph.counts, "baselines": rows}


def _scipy(graph: Graph) -> Estimate:
    matrix = graph.matrix
    return _timed(graph, lambda: connected_components(matrix, directed=False)[0])


def _networkx(graph: Graph) -> Estimate:
    import networkx

    if len(graph.edges) > _MOST_NETWORKX_EDGES:
        raise BaselineError(f"over {_MOST_NETWORKX_EDGES:,} edges would take it gigabytes")
    converted: networkx.Graph[int] = networkx.empty_graph(graph.vertices)
    converted.add_edges_from(graph.edges.tolist())
    return _timed(graph, lambda: len(list(networkx.connected_components(converted))))


def _timed(graph: Graph, count_components: Callable[[], int]) -> Estimate:
    """The library already holds the graph in its own form. The first call only warms up."""
    if count_components() != graph.components:
        raise BaselineError("it finds another number of components than the reference")
    seconds: list[float] = []
    while len(seconds) < (_MOST_REPEATS if sum(seconds) < _ENOUGH_SECONDS else _FEWEST_REPEATS):
        started = time.perf_counter()
        count_components()
        seconds.append(time.perf_counter() - started)
    return Estimate.of(1e6 * each for each in seconds)


def profile_call(candidate: Candidate, options: WccOptions, cache: Path, gpu: Gpu) -> Profile:
    def call(tracer: Tracer) -> None:
        try:
            builder = CudaBuilder(cache, options.compile_seconds)
            device = builder.on_gpu(builder.compile(candidate, gpu), gpu)
            device.runner.tracer = tracer
            with gpu.alone():
                (run,) = device.run([Case(chosen_graph(options), CHOSEN, "the ranked graph")])
        except (RejectedError, NotEvaluatedError, SandboxError) as error:
            raise ProfilerError(str(error)) from None
        if isinstance(run.result, Fault):
            raise ProfilerError(run.result.message)

    return measure(call)
