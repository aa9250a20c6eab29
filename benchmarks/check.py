"""How quickly `kernelforge check` runs a kernel, and answers."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figure import Figure
from benchmarks.product import KERNELFORGE, environment_for

_HERE = Path(__file__).parent
_PROGRAM = _HERE.parent / "examples/reduction.cu"
_REPEATS = 5
_TOUCHES = """#include <sys/resource.h>
#include <cstdio>
__global__ void fill(float* x) { x[blockIdx.x * 256 + threadIdx.x] = 1; }
int main(int, char** arguments) {
    float* x;
    cudaMalloc(&x, 2ull << 30), fill<<<atoi(arguments[1]) * 1024, 256>>>(x), cudaFree(x);
    rusage used;
    getrusage(RUSAGE_SELF, &used), printf("%ld", used.ru_maxrss);
}"""


def measure_check(folder: Path) -> Iterator[Figure]:
    def check(*arguments: object) -> tuple[dict[str, Any], float]:
        command, started = [KERNELFORGE, "check", "--json", *map(str, arguments)], time.monotonic()
        ran = subprocess.run(command, env=environment_for(folder / "home"), capture_output=True)
        return json.loads(ran.stdout), time.monotonic() - started

    def seconds_of_kernel(*flags: str) -> float:
        result, _ = check(_HERE / "tiled_product.cu", *flags)
        assert (result["status"], result["exit_code"]) == ("clean", 0), result
        return float(result["output"])

    yield Figure("The first check, which also builds the emulator", check(_PROGRAM)[1], None)
    new, again = [], []
    for number in range(_REPEATS):
        (path := folder / "new.cu").write_text(
            _PROGRAM.read_text().replace("256", f"{32 << number}")
        )
        path.write_text(f"// Version {number}\n{path.read_text()}")
        new.append(check(path)[1])
        again.append(check(path)[1])
    yield Figure("Check a new file of 100 lines", statistics.median(new), 5)
    yield Figure("Check it again, unchanged", statistics.median(again), 1.5)

    plain = folder / "plain"
    subprocess.run(["g++", "-O2", _HERE / "plain_product.cpp", "-o", plain], check=True)
    for tile in (16, 32):
        for title, flags, limit in (("every check", (), 20), ("--no-races", ("--no-races",), 6)):
            ratios = [
                seconds_of_kernel(f"-DTILE={tile}", *flags) / float(subprocess.check_output(plain))
                for _ in range(_REPEATS)
            ]
            name = f"A 512³ product in tiles of {tile}, with {title}, against plain loops"
            yield Figure(name, statistics.median(ratios), limit, "×")

    (path := folder / "touches.cu").write_text(_TOUCHES)
    little, much = (int(check(path, "--", each)[0]["output"]) / 1024 for each in (64, 192))
    yield Figure("Memory for each byte that a kernel writes", (much - little) / 128, None, "bytes")
