"""Counts, against the textbook's and against Nsight Compute's on an H100."""

import csv
import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
TYPES = {"4": "unsigned", "8": "uint2", "16": "uint4"}


def test_each_pattern_of_lanes_costs_what_it_did_on_an_h100(check, tmp_path):
    """The file has the element that lane i accesses, or -1; then wavefronts, or sectors."""
    rows = list(csv.DictReader((HERE / "patterns.h100.csv").read_text().splitlines()))
    _, *kernels = rows[0]
    source = "extern __shared__ uint4 memory[];\n"
    for name in kernels:
        space, kind, size = name.split("_")
        kind_of = TYPES[size]
        element = f"{f'(({kind_of}*)memory)' if space == 'shared' else 'in'}[at]"
        access = f"{element} = own;" if kind == "store" else f"out[i] = {element};"
        source += (
            f"__global__ void {name}(const {kind_of}* in, {kind_of}* out, const int* at_of) {{"
        )
        source += f" {kind_of} own = out[0]; int i = threadIdx.x;\n"
        for number in range(len(rows)):
            source += (
                f"if (int at = at_of[{32 * number} + i]; at >= 0) {{ {access} }} __syncwarp();\n"
            )
        source += "}\n"
    table = ", ".join(x["element"].replace("i", str(i)) for x in rows for i in range(32))
    launches = (f"{x}<<<1, 32, 32768>>>(({TYPES[x.split('_')[2]]}*)in, " for x in kernels)
    launches = (
        f"{x}({TYPES[y.split('_')[2]]}*)out, at);" for x, y in zip(launches, kernels, strict=True)
    )
    (tmp_path / "patterns.cu").write_text(
        f"{source}int main() {{ int table[] = {{{table}}}, *at; char *in, *out;"
        "cudaMalloc(&in, 32768), cudaMalloc(&out, 512), cudaMalloc(&at, sizeof table);"
        f"cudaMemcpy(at, table, sizeof table, cudaMemcpyDefault); {' '.join(launches)} }}"
    )
    result = check(tmp_path / "patterns.cu", profile=True, no_races=True)
    assert len(result.estimate["kernels"]) == len(kernels)
    for kernel in result.estimate["kernels"]:
        name, lines = (
            kernel["name"],
            [x for x in kernel["lines"] if x["global_requests"]][-len(rows) :],
        )
        counted = [each["shared_wavefronts"] for each in lines]
        if name.startswith("global"):
            twin = next(
                x
                for x in result.estimate["kernels"]
                if x["name"] == name.replace("global", "shared")
            )
            others = [x for x in twin["lines"] if x["global_requests"]][-len(rows) :]
            counted = [
                x["global_sectors"] - y["global_sectors"]
                for x, y in zip(lines, others, strict=True)
            ]
        assert counted == [int(each[name]) for each in rows], name


def test_the_command_gives_the_textbook_counts_by_line(kernelforge, warm_home):
    found = json.loads(kernelforge("check", HERE / "tiles.cu", "--profile", "--json").stdout)
    kernels = {each["name"]: each for each in found["kernels"]}
    assert (found["status"], found["estimated_for"]) == ("clean", "H100")

    def counts(name, line, *wanted):
        (own,) = (each for each in kernels[name]["lines"] if each["line"] == line)
        assert own["file"].endswith("tiles.cu")
        return [own[each] for each in wanted]

    shared = "shared_requests", "shared_wavefronts", "ideal_shared_wavefronts"
    assert counts("plain", 10, *shared, "global_requests", "global_sectors") == [
        32,
        1024,
        32,
        32,
        128,
    ]
    assert counts("padded", 10, *shared) == counts("swizzled", 10, *shared) == [32, 32, 32]
    assert counts("plain", 9, "barriers") == [32]
    assert counts("vectors", 20, *shared, "global_sectors") == [1, 4, 4, 16]
    # 31 trips of 16 lanes on average, with a load and a store each, in each of two launches.
    assert counts("diverges", 27, "global_requests", "active_lanes", "flop") == [124, 16, 992]
    assert kernels["diverges"]["launches"] == 2
    assert counts("collides", 30, "atomic_requests", "atomic_conflicts") == [1, 7]
    assert kernels["padded"]["estimated_microseconds"] < kernels["plain"]["estimated_microseconds"]

    printed = kernelforge("check", HERE / "tiles.cu", "--profile", "--estimate-for", "t4").stdout
    assert "on the T4" in printed
    assert (
        "line 10 reads `tile[x][y ^ x * swizzle]` with 32-way bank conflicts; pad its rows to 33"
        in printed
    )
