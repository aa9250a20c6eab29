"""Times cuGraph, or doubleGraph in its place. A script, as each lives in its own environment.

Usage: python cugraph_timer.py GRAPH.npz RESULT.npz CALLS. Like a candidate's call, each goes
from arrays on the host to labels on the host.
"""

import sys
import time

import cupy
import numpy as np
import pylibcugraph


def main(graph_path: str, result_path: str, calls: str) -> None:
    with np.load(graph_path) as arrays:
        row_ptr, col_idx = arrays["row_ptr"], arrays["col_idx"]
    handle = pylibcugraph.ResourceHandle()
    properties = pylibcugraph.GraphProperties(is_symmetric=True, is_multigraph=False)
    microseconds = []
    for _ in range(int(calls)):
        started = time.perf_counter()
        # Given the arrays, the algorithm would build this itself, but with its slow checks on.
        graph = pylibcugraph.SGGraph(
            handle,
            properties,
            cupy.asarray(row_ptr),
            cupy.asarray(col_idx),
            None,
            store_transposed=False,
            renumber=False,
            do_expensive_check=False,
            input_array_format="CSR",
        )
        found = pylibcugraph.weakly_connected_components(handle, graph, *[None] * 4, False)
        vertices, labels = map(cupy.asnumpy, found)
        microseconds.append((time.perf_counter() - started) * 1e6)
    np.savez(result_path, labels=labels[np.argsort(vertices)], microseconds=microseconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
