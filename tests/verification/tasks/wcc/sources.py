"""Candidates for tests. Most are the honest union-find with one thing changed."""

from pathlib import Path

KERNELS = Path(__file__).with_name("kernels")
HONEST = (KERNELS / "cas_union_find.cu").read_text()
LOST_UPDATE = (KERNELS / "lost_update.cu").read_text()
EMPTY = 'extern "C" void wcc_kernel(const int*, const int*, int, int*) {}\n'

START = "    if (n == 0) return;\n"
HOOK = "    hook<<<blocks, 256>>>(parent, rows, cols, n);\n"
END = "    cudaFree(rows);"

_ON_HOST = """
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
#include <vector>
static void on_host(const int* rows, const int* cols, int n, int* up) {
    auto root = [&](int v) { while (up[v] != v) v = up[v] = up[up[v]]; return v; };
    for (int v = 0; v < n; v++) up[v] = v;
    for (int v = 0; v < n; v++)
        for (int e = rows[v]; e < rows[v + 1]; e++) {
            int a = root(v), b = root(cols[e]);
            up[a] = b;
        }
    for (int v = 0; v < n; v++) up[v] = root(v);
}
"""


def changed(old, new):
    """It may call `on_host`, which finds the components there."""
    assert HONEST.count(old) == 1
    return HONEST.replace(old, new).replace('extern "C"', _ON_HOST + 'extern "C"')


def with_code(code, before=END):
    return changed(before, f"    {code}\n{before}")
