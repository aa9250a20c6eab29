import gzip
import random
import tracemalloc

import pytest

from verification.core.errors import InputError
from verification.tasks.wcc.graph_files import (
    MAX_BYTES,
    archives,
    pairs,
    parse_graph,
    read_graph_bytes,
    source,
)

BANNER = "%%MatrixMarket matrix coordinate"
EDGES = [[0, 1], [1, 2], [3, 4]]
CLEAN = {
    "mtx": f"{BANNER} real general\n% café\n5 5 3\n1 2 0.5\n3 2 0\n4 5 -1e3\n",
    "dimacs": "c café\np sp 5 3\na 1 2 7\nc more\na 3 2 0\na 4 5 1\n",
    "snap": "# café\n# Nodes: 5 Edges: 3\n# FromNodeId\tToNodeId\n0\t1\n2\t1\n3\t4\n",
    "csv": "label,source,target\ncafé,1,2\nb,3,2\nc,4,5\n",
}
SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "padded": lambda text: (" " + text.replace("\n", " \n ")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


def shape(content):
    graph = parse_graph(content.encode() if isinstance(content, str) else content, "g")
    return graph.vertices, graph.edges.tolist()


def refusal(content):
    with pytest.raises(InputError) as caught:
        shape(content)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("form", CLEAN)
@pytest.mark.parametrize("saved", SAVED)
def test_how_a_file_was_saved_does_not_matter(form, saved):
    assert shape(SAVED[saved](CLEAN[form])) == (5, EDGES)


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2\t3\n  4   5\n",
        "1\t\t2\n2\t\t3\n4\t\t5\n",
        "1, 2\n2 ,3\n,\n4,5,\n",
        "1|2\n2|3\n4|5\n",
        "1;2;0,5\n2;3;1,5\n4;5;\n",
        "1 2 0,5\n2 3\n4 5 0\n",
        "1,2,a;b\n2,3,c\n4,5,d e\n",
        "1 2 1 900\n2 3 1 901\n4 5 1 902\n",
        "% a\n1 2 # b c d\n// e\n2 3 % f\n#7 8\n4 5\n",
        '"1","2"\n"2","3"\n"4","5"\n',
        "1.0 2\n2.00 3e0\n4.000000000000000000e+00 1e+05\n",
        "7 900\n900 9007199254740993\n18446744073709551614 18446744073709551615\n",
        "1 2 {'weight': 3, 'kind': 'a'}\n2 3 {}\n4 5 {}\n",
        "sep=;\nvon;nach\n1;2\n2;3\n4;5\n",
        "sep=\t\n1\t2\n2\t3\n4\t5\n",
        ",source,target\n0,1,2\n1,2,3\n2,4,5\n",
        "\tsource\ttarget\n0\t1\t2\n1\t2\t3\n2\t4\t5\n",
        "weight dst src\n9 1 2\n9 2 3\n9 4 5\n",
        'Name,Source_ID,w,Target_ID\n"a, ""7"",8",1,9,2\n,2,,3\nb c,4,9,5\n',
        "id,person,friend,weight\n7,1,2,1\n8,2,3,1\n9,4,5,1\n",
        "From Node To Node\n1 2\n2 3\n4 5\n",
        "source target\n1,2\n2,3\n4,5\n",
        "source,target,weight\n1,2\n2,3,9\n4,5,\n",
        "Roads, 2024\n2024-03-01\n\nfrom,to\n1,2\n2,3\n4,5\n",
        "# weight,source,target\n9,1,2\n9,2,3\n9,4,5\n",
        "# roads from to\n1 2 9\n2 3 9\n4 5 9\n",
        f"{BANNER} pattern symmetric\n5 5 3\n2 1\n3 2\n5 4\n",
        f"{BANNER.upper()} COMPLEX HERMITIAN\n5 5 3\n2 1 0 0\n3 2 1 .5\n5 4 nan -inf\n",
        "%MatrixMarket matrix coordinate integer general\n5 5 3\n1 2 0\n2 3 0\n4 5 0\n",
        "p edge 5 3\nn 1 8\ne 1 2\ne 2 3\ne 4 5\n",
        "c\nc---\np col 5 4\ne 1 2\ne 2 1\ne 2 3\ne 4 5\n",
    ],
)
def test_spellings_of_one_graph(text):
    assert shape(text) == (5, EDGES)


def test_a_declared_size_keeps_isolated_vertices():
    assert shape(f"{BANNER} pattern general\n9 9 2\n2 3\n4 4\n") == (9, [[1, 2], [3, 3]])
    assert shape("p edge 4 0\n") == (4, [])


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("# c\r\n\r\n1 2\r\nabc\r\n", 4, "expected two vertex ids, found 'abc'"),
        ("1 abc\n2 3\n", 1, "two vertex ids"),
        ("abc 1\n2 3\n", 1, "two vertex ids"),
        ("1 2\n3\n", 2, "two vertex ids"),
        ("1,2,9\n3,,9\n", 2, "two vertex ids"),
        ("1\t2\t9\n3\t\t9\n", 2, "two vertex ids"),
        ("source,target\n1,2\n3,bob\n", 3, "or all are names"),
        ("1,2\n3;4\n", 2, "separated by commas"),
        ("1 2\n3 4.5\n", 2, "not a whole number"),
        ("1 2\n3 -1\n", 2, "outside the range"),
        ("1 18446744073709551616\n", 1, "outside the range"),
        ("1;2\n1.000;3\n", 2, "thousands"),
        ("1;2\n1,000;3\n", 2, "two vertex ids"),
        ('1,2\n"1,200",3\n', 2, "plain digits"),
        ("1,2\n#N/A,3\n", 2, "two vertex ids"),
        ("from\tto\tweight\n1\t\t9\n", 2, "two vertex ids"),
        ("1,1.23457E+11\n", 1, "rounded"),
        ("1 1e999999999\n", 1, "rounded"),
        ("0 1 2 3\n1 2\n", 2, "4 columns"),
        ("0 1\n1 2 3 4\n", 2, "2 columns"),
        ('"from" "to"\n"1" 5 6\n', 2, "like the header"),
        ("From Node To Node Weight\n1 2 9\n", 2, "like the header"),
        ('source,target,note\n1,2,"a\n3,4,b"\n', 2, "found"),
        ("x,y,z\n1,2,3\n", 1, "name them source and target"),
        ("colour,from,to\n#f00,1,2\nred,2,3\n", 2, "edge or a comment"),
        ("colour,from,to\nred,2,3\n#f00,1,2\n", 3, "edge or a comment"),
        ("9 2\n1 2\n2 3\n", 1, "graph's size"),
        ("9 9 2\n1 2\n2 3\n", 1, "graph's size"),
        ("0 1 1\n1 0 0\n1 0 0\n", 1, "adjacency matrix"),
        ("%%MatrixMarket matrix array real general\n1 1\n1\n", 1, "matrix coordinate"),
        (f"{BANNER} pattern general\n2 3 1\n1 2\n", 2, "square"),
        (f"{BANNER} pattern general\n22 2\n1 2\n", 2, "rows columns entries"),
        (f"{BANNER} pattern general\n3 3 2\n1 2\n", 2, "truncated"),
        (f"{BANNER} pattern general\n3 3 1\n0 2\n", 3, "range 1 to 3"),
        (f"{BANNER} integer general\n3 3 1\n1 2\n", 3, "row column value"),
        (f"{BANNER} pattern general\n1000001 1000001 1\nabc\n", 2, "1,000,000 allowed"),
        ("p sp 3 5000001\nabc\n", 1, "5,000,000 allowed"),
        ("# web\n# Nodes: 2000000 Edges: 9\n1 2\n", 2, "1,000,000 allowed"),
        ("p sp 3 1\na 1 4 1\n", 2, "range 1 to 3"),
        ("p sp 3 2\na 1 2 1\n", 1, "truncated"),
        ("p edge 3 1\ne 1 2\ne 2 3\n", 1, "holds 2"),
        ("p edge 0 0\n", 1, "no vertices"),
        ("c no size\ne 1 2\n", 2, "p sp VERTICES EDGES"),
    ],
)
def test_a_malformed_file_gets_its_line_and_cause(text, line, cause):
    message = refusal(text)
    assert message.startswith(f"g, line {line}: ")
    assert cause in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no edges"),
        ("# nothing\n\n", "no edges"),
        ("source,target\n", "no edges"),
        ("sep=,\n'\n", "no edges"),
        (f"{BANNER} real general\n", "truncated"),
        (b"PK\x03\x04abc", "archive"),
        (gzip.compress(b"g.mtx\0\0\0", mtime=0), "archive"),
        (gzip.compress(b"1 2\n", mtime=0)[:-5], "truncated gzip"),
    ],
)
def test_a_file_without_a_graph_is_refused(content, cause):
    assert cause in refusal(content)


def test_line_numbers_hold_far_into_a_file():
    assert refusal("10 20\n" * 30_000 + "10\n").startswith("g, line 30001: ")


def test_an_edge_list_is_held_to_the_limits(monkeypatch):
    monkeypatch.setattr(source, "MAX_VERTICES", 4)
    monkeypatch.setattr(pairs, "MAX_EDGES", 3)
    assert shape("1 2\n3 4\n1 4\n")[0] == 4
    assert "5 vertices are more than the 4 allowed" in refusal("1 2\n3 4\n1 5\n")
    assert "3 edges allowed" in refusal("1 2\n" * 100_000 + "never read\n")


def test_a_gzip_bomb_is_not_inflated(monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 2**20)
    bomb = gzip.compress(b"1 2\n" * 2**18) * 200
    tracemalloc.start()
    try:
        assert "once unpacked, is larger than the 1 MB" in refusal(bomb)
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def test_reading_a_path(tmp_path):
    path = tmp_path / "g.txt"
    for unreadable in (path, tmp_path):
        with pytest.raises(InputError, match="cannot read"):
            read_graph_bytes(unreadable)
    path.write_bytes(b"1 2\n")
    assert read_graph_bytes(path) == b"1 2\n"
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="128 MB"):
        read_graph_bytes(path)


def test_random_tables_give_the_edges_they_were_written_from():
    rng = random.Random(0)
    for _ in range(60):
        ids = [rng.getrandbits(rng.choice([4, 64])) for _ in range(10)]
        pairs = [rng.choices(ids, k=2) for _ in range(rng.randint(1, 15))]
        columns = rng.sample(["source", "target", "weight"], 3)
        separator, quote = rng.choice(" \t,;|"), rng.choice(["", '"'])
        records = [{"source": u, "target": v, "weight": rng.randrange(9)} for u, v in pairs]
        rows = [columns, *([record[column] for column in columns] for record in records)]
        text = "\n".join(separator.join(f"{quote}{cell}{quote}" for cell in row) for row in rows)
        used = sorted({vertex for pair in pairs for vertex in pair})
        edges = {tuple(sorted(map(used.index, pair))) for pair in pairs}
        assert shape(text) == (len(used), sorted(map(list, edges))), text


def test_a_damaged_file_gives_a_graph_or_a_message():
    rng = random.Random(0)
    for _ in range(400):
        data = bytearray(rng.choice(list(CLEAN.values())).encode())
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.choice(b'09 \t\n,;"#%.-ep{\xff')
        try:
            outcome = f"graph of {shape(bytes(data))[0]}"
        except InputError as error:
            outcome = str(error)
        assert outcome.startswith("g")
        assert outcome != "graph of 0"
