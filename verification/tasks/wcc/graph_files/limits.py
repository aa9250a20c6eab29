"""How large a graph file may be."""

MAX_VERTICES = 1_000_000
MAX_EDGES = 5_000_000
MAX_BYTES = 128 * 2**20


def excess(vertices: int, edges: int) -> str | None:
    """The limit that a graph of this size breaks, in words."""
    if vertices > MAX_VERTICES:
        return f"{vertices:,} vertices are more than the {MAX_VERTICES:,} allowed"
    if edges > MAX_EDGES:
        return f"{edges:,} edges are more than the {MAX_EDGES:,} allowed"
    return None
