"""Pajek's networks. NetworkX's reader merges vertices that share a label, and reads one section."""

import re
from dataclasses import replace

import numpy as np

from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.pairs import NUMBER, Pairs, Rows, read_pairs
from verification.tasks.wcc.graph_files.source import IGNORED_LINE, Source

_SECTION = re.compile(r'(?m)^[ \t]*"?\*([A-Za-z]+)(.*)\n')
_GAP = r"[ \t,;]++"
_ABOUT_THE_VERTICES = ("partition", "vector", "cluster", "permutation", "hierarchy")


def is_pajek(source: Source) -> bool:
    line = source.next_line(0)
    return bool(line and re.match(r'(?i)"?\*(?:vertices|network)\b', line.text))


def parse_pajek(source: Source) -> Graph:
    sections, vertices, found = (
        list(_SECTION.finditer(source.text)),
        0,
        [np.empty((0, 2), np.uint64)],
    )
    ends = [*(each.start() for each in sections[1:]), len(source.text)]
    for section, end in zip(sections, ends, strict=False):
        kind, body = section[1].lower(), replace(source, text=source.text[:end])
        if kind in _ABOUT_THE_VERTICES:
            break
        if kind == "vertices" and not vertices and (count := re.search(r"\d{1,30}", section[2])):
            source.check_size(section.start(), vertices := int(count[0]), 0)
        elif kind in ("edges", "arcs", "edgeslist", "arcslist") and vertices:
            read = _lists if kind.endswith("list") else _pairs
            found.append(read(body, section.end(), range(1, vertices + 1)))
            source.check_size(section.start(), vertices, sum(map(len, found)))
        elif kind != "network" or vertices:
            wanted = "*Edges or *Arcs, of one network" if vertices else "*Vertices and their number"
            raise source.error(section.start(), f"expected {wanted}, found *{section[1][:30]}")
    if len(found) == 1:
        raise source.error(len(source.text) - 1, "it has no *Edges or *Arcs; is it truncated?")
    return Graph.from_edges(vertices, np.concatenate(found) - 1)


def _pairs(body: Source, start: int, ids: range) -> Pairs:
    edge = rf"[ \t]*+({NUMBER}){_GAP}({NUMBER})(?>{_GAP}.*+)?+"
    return read_pairs(
        body, start, Rows(edge, lambda x: f"expected two vertex ids, found {x}", ids=ids)
    )


def _lists(body: Source, start: int, ids: range) -> Pairs:
    pairs: list[tuple[int, int]] = []
    for line in (x for x in body.lines(start) if not re.fullmatch(IGNORED_LINE, x.text)):
        fields = re.split(_GAP, line.text.rstrip(",;"))
        if not all(x.isdecimal() and len(x) < 10 and int(x) in ids for x in fields):
            raise body.error(line.start, f"expected vertex ids from 1 to {ids[-1]:,}, found {line}")
        pairs += ((int(fields[0]), int(other)) for other in fields[1:])
        body.check_size(line.start, 0, len(pairs))
    return np.array(pairs, np.uint64).reshape(-1, 2)
