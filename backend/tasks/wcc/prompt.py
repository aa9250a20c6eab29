"""What a language model is told about the `wcc` task, and about its own kernels."""

import re
from collections.abc import Iterable, Iterator

from backend.tasks.kit import Prompter
from backend.tasks.languages import CUDA_DEFINITION, Language, quoted_lines, trim_cuda
from backend.tasks.wcc import counters_of
from verification.core.candidate import Candidate
from verification.core.verdict import Status, Verdict
from verification.cuda.compile import DEFAULT_ARCHITECTURE
from verification.cuda.reports import errors_in
from verification.estimate.gpus import GPUS
from verification.estimate.words import feedback_on
from verification.tasks.wcc.levels import preset
from verification.tasks.wcc.options import GRAPH_TYPES
from verification.tasks.wcc.races import racing_lines
from verification.tasks.wcc.task import WccTask

_FURTHER_ERRORS, _LARGEST_SHOWN = 3, 64
_DIVERGENT, _SCATTERED, _MANY_LAUNCHES, _MANY_REGISTERS, _MANY_ATOMICS = 0.5, 8, 8, 64, 2

_PROMPT = """\
Write CUDA that finds the weakly connected components of a graph as fast as possible.

## The file
One .cu file, which nvcc compiles as C++17 for sm_{architecture}, with no main(). It must define:
```cuda
extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int num_vertices, int* labels)
```
All pointers are host pointers. The graph is symmetric CSR with sorted rows. It has at least one \
vertex, and may have self-loops or no edges. On return, two vertices must have the same label \
exactly if they are connected. Any label values will do.

## Rules
- Device code must find the components. Only CUDA's runtime is linked.
- Every launch must succeed, and one with an empty grid does not.
- It is checked on hundreds of random graphs, paths and hubs among them, with threads interleaved \
at every memory access. A race that can lose a link, an access out of bounds or a fixed number of \
rounds will be found.

## What counts
{measure} on {graph}.
"""
_TIME = "The time of the whole call, with its allocations and copies, on a {device},"
_ESTIMATE = "An estimate of the whole call's time on the {}, with its allocations and copies,"
_COST = "A modelled cost (launches, warp instructions, memory sectors, atomics, the slowest warp)"


_PROGRAM = """\
#include <cuda_runtime.h>

__global__ void {name}(int* out, int n) {{
    {body}
}}

extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int n, int* labels) {{
    int* out;
    cudaMalloc(&out, n * sizeof(int));
    {name}<<<{launch}>>>(out, n);
    cudaMemcpy(labels, out, n * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(out);
}}
"""
_FORMAT_EXAMPLES = tuple(
    _PROGRAM.format(name=name, launch=launch, body=body)
    for name, launch, body in (
        (
            "number",
            "(n + 255) / 256, 256",
            "int v = blockIdx.x * 256 + threadIdx.x;\n    if (v < n) out[v] = v;",
        ),
        ("clear", "1, 128", "for (int v = threadIdx.x; v < n; v += blockDim.x) out[v] = 0;"),
        ("halve", "n, 1", "atomicExch(&out[blockIdx.x], blockIdx.x / 2);"),
        (
            "share",
            "1, 32",
            "int all = __shfl_sync(~0u, n, 0);\n    if (threadIdx.x < n) out[threadIdx.x] = all;",
        ),
    )
)

_LANGUAGE = Language(
    "cuda", re.compile(r"\bvoid\s+wcc_kernel\s*\([^;{]*\{"), trim_cuda, CUDA_DEFINITION
)


def prompter_for(task: WccTask) -> Prompter:
    gpu, options, model = task.gpu, task.options, GPUS.get(task.options.estimate_for)
    drawn = f"a graph of {options.graph_size:,} vertices ({GRAPH_TYPES[options.graph_type]})"
    statement = _PROMPT.format(
        architecture=gpu.architecture if gpu else DEFAULT_ARCHITECTURE,
        measure=_TIME.format(device=gpu.name)
        if gpu
        else _ESTIMATE.format(model.name)
        if model
        else _COST,
        graph="the user's own graph" if options.graph else drawn,
    )
    return Prompter(statement, _LANGUAGE, preset("baseline"), _FORMAT_EXAMPLES, _explain)


def _explain(candidate: Candidate, verdict: Verdict) -> Iterable[str]:
    if not verdict.correct:
        return _evidence(candidate, verdict)
    build, *_, measured = (stage.detail for stage in verdict.stages)
    counted = f"Counted: {counters}. " if (counters := str(counters_of(verdict))) else ""
    races = racing_lines(verdict.metrics.get("races", ()), candidate.entry)
    racing = [f"Racing, though no result was wrong: {races}."] if races else []
    hints = [*feedback_on(verdict.metrics), *_hints(verdict)]
    return [f"{measured}. {counted}Resources: {build}.", *hints, *racing]


def _hints(verdict: Verdict) -> Iterator[str]:
    metrics = verdict.metrics
    if (divergence := metrics.get("divergence", 0)) > _DIVERGENT:
        yield (
            f"Divergence: {divergence:.0%} of lanes are idle. Give a vertex of high degree a "
            "whole warp, or split the work by edge."
        )
    sectors = metrics.get("memory_sectors", 0) / (metrics.get("memory_requests") or 1)
    if sectors > _SCATTERED:
        yield (
            f"Uncoalesced access: {sectors:.1f} sectors a request, where 4 would do. Let "
            "neighbouring lanes read neighbouring entries of col_idx."
        )
    for kernel in metrics["kernels"]:
        if spilled := kernel["spill_store_bytes"]:
            yield f"Spills: {kernel['name']} spills {spilled} bytes. Keep fewer values live."
        elif kernel["registers"] > _MANY_REGISTERS:
            yield f"{kernel['name']} needs {kernel['registers']} registers: low occupancy."
    if (launches := metrics.get("launches", 0)) > _MANY_LAUNCHES:
        yield f"{launches:,} launches. A lock-free union-find needs one pass over the edges."
    if (atomics := metrics.get("atomics", 0) / metrics["vertices"]) > _MANY_ATOMICS:
        yield f"{atomics:.1f} atomics a vertex. Link two roots only if they differ."
    if metrics.get("kernel_microseconds", 1) < metrics.get("call_microseconds", 0) / 2:
        yield "Most of the call is outside the kernels. Allocate once, and copy less."


def _evidence(candidate: Candidate, verdict: Verdict) -> Iterator[str]:
    if verdict.status is Status.BUILD_ERROR:
        for place, text in errors_in(verdict.output, "", candidate.entry)[1 : 1 + _FURTHER_ERRORS]:
            yield f"{place.file}, line {place.line}: {text}" if place else text
            yield quoted_lines(candidate, *place, around=0) if place else ""
    found = verdict.counterexample or {}
    if "edges" in found and max(found["vertices"], len(found["edges"])) <= _LARGEST_SHOWN:
        yield f"Counterexample: {found['vertices']} vertices, edges {found['edges']}."
        if "labels" in found:
            yield f"Your labels: {found['labels']}. True components: {found['components']}."
    places = (each for race in found.get("races", ()) for each in race["places"])
    for file, line in sorted({(each["file"], each["line"]) for each in places}):
        yield quoted_lines(candidate, file, line, around=0)
