"""The inputs, the invariants, and the public functions that offer both."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verification.core.errors import InputError
from verification.core.pac import bound_after, samples_needed
from verification.pac_verify import generate_test_graphs, verify_wcc
from verification.tasks.wcc import inputs
from verification.tasks.wcc.counterexample import in_brief, replayed_case
from verification.tasks.wcc.graph import Graph, violations
from verification.tasks.wcc.options import GRAPH_TYPES

EDGES = [(0, 1), (2, 1), (3, 4)]
small = st.integers(0, 7)


def true_labels(edges, n):
    graph = nx.empty_graph(n)
    graph.add_edges_from(edges)
    return {v: min(component) for component in nx.connected_components(graph) for v in component}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(small, small), max_size=9), st.lists(small, min_size=8, max_size=8))
def test_each_invariant_means_what_it_says(edges, labels):
    truth, pairs = true_labels(edges, 8), [(u, v) for u in range(8) for v in range(u)]
    holds = {
        "count": len(set(labels)) == len(set(truth.values())),
        "edges": all(labels[u] == labels[v] for u, v in edges),
        "separation": all(labels[u] != labels[v] for u, v in pairs if truth[u] != truth[v]),
    }
    found = violations(Graph.from_edges(8, edges), np.array(labels))
    assert {each.invariant for each in found} == {name for name in holds if not holds[name]}
    assert verify_wcc(truth, edges, 8)[0]


def test_the_sample_is_the_documented_one():
    cases = [inputs.sample_case(7, index) for index in range(459)]
    sizes = [case.graph.vertices for case in cases]
    assert (min(sizes), 1900 < max(sizes) <= 2000) == (2, True)
    assert sum(size > 512 for size in sizes) > 459 / 5
    assert set(Counter(case.family for case in cases)) == set(GRAPH_TYPES.values())
    assert sum(case.graph.components > 1 for case in cases) > 459 / 2
    assert any(len(case.graph.edges) < case.graph.vertices / 2 for case in cases)
    for case in cases[:60]:
        matrix = case.graph.matrix
        assert matrix.has_canonical_format
        assert (matrix != matrix.T).nnz == 0


def test_the_corner_cases_hold_both_hubs():
    corners = {case.name: case.graph for case in inputs.corner_cases(1)}
    first, last = (corners[f"corner case: a hub numbered {end}"] for end in ("first", "last"))
    assert np.diff(first.row_ptr)[0] == np.diff(last.row_ptr)[-1] == 5000
    assert {1, 31, 32, 33, 255, 256, 257, 1025} <= {
        each.graph.vertices for each in inputs.corner_cases(1)
    }


@pytest.mark.parametrize("n", [1, 2, 1000])
def test_five_fresh_graphs_are_generated(n):
    graphs = generate_test_graphs(n)
    assert [kind for kind, _, _ in graphs] == ["rmat", "rmat", "sbm", "sbm", "erdos_renyi"]
    for _, edges, size in graphs:
        assert size == n
        assert verify_wcc(true_labels(edges, n), edges, n)[0]
        assert n < 1000 or not verify_wcc([0] * n, edges, n)[0]
    assert n < 1000 or graphs != generate_test_graphs(n)


@pytest.mark.parametrize(
    ("labels", "ok", "words"),
    [
        ([9, 9, 9, -1, -1, 2**70], True, "hold"),
        (dict(zip(range(5, -1, -1), "cbbaaa", strict=True)), True, "hold"),
        (np.array([0, 0, 0, 3, 3, 5]), True, "hold"),
        ([0, 0, 1, 3, 3, 5], False, "edge (1, 2)"),
        ([0, 0, 0, 3, 3, 3], False, "vertices 3 and 5 share a label"),
        ([0, 0, 0, 3, 3], False, "5 labels for 6 vertices"),
        ({0: 0, 1: 0}, False, "vertex 2 has no label"),
    ],
)
def test_labels_may_be_any_values_in_a_dict_or_a_sequence(labels, ok, words):
    found, message = verify_wcc(labels, EDGES, 6)
    assert found is ok
    assert words in message


def test_an_edge_outside_the_graph_is_the_callers_error():
    with pytest.raises(ValueError, match=r"edge \(3, 4\)"):
        verify_wcc([0] * 4, EDGES, 4)
    assert verify_wcc([], [], 0)[0]


def test_the_bound_reaches_epsilon_with_the_last_sample():
    needed = samples_needed(0.01, 0.01)
    assert bound_after(needed, 0.01) <= 0.01 < bound_after(needed - 1, 0.01) < bound_after(0, 0.01)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"0 1\n", "line 1: this is not JSON"),
        (b"[]", "is no counterexample"),
        (b'{"counterexample": null}', "is no counterexample"),
        (b'{"vertices": 2, "edges": []}', "lacks 'seed'"),
        (b'{"vertices": 2, "edges": [[0, 2]], "seed": 1}', "its edges do not lie within"),
        (b'{"vertices": 2, "edges": [], "seed": 1, "schedule": "x"}', "not a valid Schedule"),
        (b"\xff\xfe\xfd", "is no counterexample"),
    ],
)
def test_a_bad_replay_file_is_refused(content, words):
    with pytest.raises(InputError, match=words):
        replayed_case(content, "old.json")


def test_a_graph_that_would_not_shrink_stays_out_of_the_verdict():
    assert in_brief({"vertices": 50_000, "edges": [], "labels": [], "seed": 1}) == {
        "vertices": 50_000,
        "seed": 1,
    }
