"""Each format, as its own tools write it and as people save it again."""

import bz2
import gzip
import io
import json
import lzma
import random
import tarfile
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy

from tests.verification.tasks.wcc.test_graph_files import SAVED
from verification.core.errors import InputError
from verification.tasks.wcc.graph_files import reading_of

CUBE = "8 12 0\n2 3 5\n1 4 6\n1 4 7\n2 3 8\n1 6 7\n2 5 8\n3 5 8\n4 6 7\n"
RING = "4 4\n2 4\n1 3\n2 4\n1 3\n"
MATRIX = "%%MatrixMarket matrix coordinate pattern general\n5 5 2\n1 2\n4 5\n"
# The format, and the vertices, edges and components.
FILES = {
    CUBE: ("metis", 8, 12, 1),
    "6 7\n2 6\n1 3 5\n2 4\n3 5\n2 4 6\n1 5\n": ("metis", 6, 7, 1),
    "% café\n3 2 011 2\n7 7 2 9\n8 8 1 9 3 4\n9 9 2 4\n": ("metis", 3, 2, 1),
    "% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 2\n": ("bipartite", 4, 3, 1),
    "% sym positive\n3 2 1 900\n1 2 1 901\n4 5 1 902\n": ("edge_list", 5, 3, 2),
    "c café\np tw 6 3\n1 2\nc more\n2 3\n4 5\n": ("pace", 6, 3, 3),
    "p ocr 2 3 2\n1 3\n2 5\n": ("pace", 5, 2, 3),
    '*Vertices 6\n1 "é"\n2 "é"\n*Arcs\n1 2 1.0 c Red\n*Edgeslist\n3 4 5\n': ("pajek", 6, 3, 3),
    ",0,1\n0,10,20\n1,20,30\n2,70,80\n": ("edge_list", 5, 3, 2),
    "0 1 3 1 5 6 7\n1 2 4 0 6 7 5\n": ("edge_index", 8, 6, 3),
    "tensor([[0, 1, 3],\n  [1, 2, 4]])\n": ("edge_index", 5, 3, 2),
    'source,target\nJosé,Josè\n"Lee, A",José\n7,x\n': ("edge_list", 5, 3, 2),
    "ann bob {'weight': 1}\nbob cy {}\n10.0.0.1 10.0.0.2 {}\n": ("edge_list", 5, 3, 2),
    "user,item\nu1,5\nu2,5\nu3,6\nuser,6\n": ("edge_list", 7, 5, 2),
}


def read(content, name="g", format="auto"):
    reading = reading_of(content.encode() if isinstance(content, str) else content, name, format)
    return reading.format, *reading.graph.counts.values()


@pytest.mark.parametrize("text", FILES)
def test_a_format_is_read_however_it_was_saved(text):
    assert {how: read(save(text)) for how, save in SAVED.items()} == dict.fromkeys(
        SAVED, FILES[text]
    )


@pytest.mark.parametrize("text", FILES)
def test_a_title_a_total_or_another_separator_changes_nothing_or_is_named(text):
    separated = (text.replace(" ", each) for each in "\t,;" if "," not in text and "{" not in text)
    for changed in (f"My graph\n{text}", f"{text}Total,3\n", f"{text}Total 3\n", *separated):
        try:
            outcome = read(changed)[1:]
        except InputError as error:
            outcome = str(error)
        assert outcome == FILES[text][1:] or outcome[0] == "g", changed


@pytest.mark.parametrize(
    ("text", "readings", "name", "format", "expected"),
    [
        (RING, "METIS, or an edge list", "g.graph", "metis", (4, 4, 1)),
        (
            "0 1 3 1\n1 2 4 0\n",
            "two edges .* or an edge_index",
            "edge_index.txt",
            "edge_index",
            (5, 3, 2),
        ),
        ("0 1 2\n1 3\n4 5\n", "weights, or each vertex", "g.adjlist", "adjacency_list", (6, 4, 2)),
        ("0 1 2\n1 0 2\n2 0 1\n", "weights, or each vertex", "g.adj", "adjacency_list", (3, 3, 1)),
        ("5\t3\n110\t230\n230\t470\n900\t910\n", "line 1: .* size", None, "edge_list", (7, 4, 3)),
        ("person,friend\nann,bob\nbob,cy\n", "a header or an edge", None, "edge_list", (5, 3, 2)),
    ],
)
def test_two_plausible_readings_are_named_unless_the_name_or_the_flag_decides(
    text, readings, name, format, expected
):
    with pytest.raises(InputError, match=readings):
        read(text)
    assert read(text, format=format) == (format, *expected)
    assert not name or read(text, name) == (format, *expected)


def test_metis_keeps_a_vertex_with_no_neighbour_and_refuses_damage():
    assert read("4 1\n\n3\n2\n\n") == read("4 1\n\n3\n2\n") == ("metis", 4, 1, 3)
    assert read("1 2\n2 3\n", "edges.graph") == ("edge_list", 3, 2, 1)
    for damaged in (CUBE[:-12], CUBE.replace("4 6 7", "4 6 9"), CUBE.replace("12", "13")):
        with pytest.raises(InputError, match=r"g\.graph, line"):
            read(damaged, "g.graph")


@pytest.mark.parametrize(
    ("format", "lines_of"),
    [
        ("GML", nx.generate_gml),
        ("GraphML", nx.generate_graphml),
        ("GEXF", nx.generate_gexf),
        ("JSON", lambda graph: [json.dumps(nx.node_link_data(graph), indent=2)]),
        ("DOT", lambda graph: ["graph g {", *(f"{u} -- {v}" for u, v in graph.edges), "}"]),
    ],
)
def test_a_format_that_is_not_read_is_named(format, lines_of):
    with pytest.raises(InputError, match=f"is {format}, which is not read"):
        read("\n".join(lines_of(nx.path_graph(20))))


def test_what_libraries_write_is_read_back():
    chance = random.Random(0)
    for _ in range(20):
        graph = nx.gnm_random_graph(chance.randint(12, 30), chance.randint(10, 30), chance)
        joined = graph.edge_subgraph(graph.edges)
        named, edges = nx.relabel_nodes(graph, "v{}".format), np.array(graph.edges)
        matrix = scipy.sparse.coo_array(nx.to_numpy_array(graph, dtype=np.uint32))
        writers = [
            (graph, lambda file, graph=graph: nx.write_adjlist(graph, file)),
            (graph, lambda file, named=named: nx.write_adjlist(named, file)),
            (graph, lambda file, named=named: nx.write_pajek(named, file)),
            (graph, lambda file, matrix=matrix: scipy.io.mmwrite(file, matrix)),
            (joined, lambda file, graph=graph: nx.write_edgelist(graph, file, data=False)),
            (joined, lambda file, named=named: nx.to_pandas_edgelist(named).to_csv(file)),
            (joined, lambda file, edges=edges: pd.DataFrame(edges).to_csv(file, sep="\t")),
        ]
        for wanted, write in writers:
            write(file := io.BytesIO())
            counts = len(wanted), len(wanted.edges), nx.number_connected_components(wanted)
            assert read(file.getvalue())[1:] == counts, file.getvalue()


def tar(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def test_archives_are_read_as_collections_ship_them():
    suite_sparse = gzip.compress(
        tar({"m/m_coord.mtx": "x", "m/m.mtx": MATRIX, "m/m_name.txt": "x"})
    )
    repository = zipped({"readme.html": "x", "m.mtx": MATRIX, "__MACOSX/._m.mtx": "x"})
    for packed in (suite_sparse, repository, lzma.compress(MATRIX.encode())):
        assert read(packed) == ("matrix_market", 5, 2, 3)
        with pytest.raises(InputError, match="damaged or truncated"):
            read(packed[:-30])
    konect = tar({"k/README.k": "x", "k/meta.k": "x", "k/out.k": "% bip\n1 1\n"})
    assert read(bz2.compress(konect)) == ("bipartite", 2, 1, 1)
    assert read(bz2.compress(RING.encode()), "ring.graph.bz2") == ("metis", 4, 4, 1)
    for files, words in (
        ({"a.mtx": "", "b.mtx": ""}, "a.mtx, b.mtx"),
        ({"mimetype": ""}, "workbook"),
    ):
        with pytest.raises(InputError, match=words):
            read(zipped(files))


def test_damage_gives_a_graph_or_a_message():
    chance, refused = random.Random(0), 0
    for _ in range(1500):
        data = bytearray(chance.choice(list(FILES)).encode())
        for _ in range(2):
            data[chance.randrange(len(data))] = chance.choice(b'09 \t\n,;"#%.-ep{*[\xff')
        try:
            assert read(bytes(data))[1] > 0
        except InputError:
            refused += 1
    assert 500 < refused < 1500
