"""The estimate against times that others have published, in a checkout that you name.

python -m benchmarks.published_times sgemm FOLDER        (siboehm/SGEMM_CUDA)
python -m benchmarks.published_times kernelbench FOLDER  (technoabsurdist/KernelBench)
"""

import json
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from scipy.stats import spearmanr

import kernelforge
from backend.runtime.executor import usable_cores
from storage import location
from verification.check.options import CheckOptions
from verification.check.program import read_program
from verification.check.run import check_program

_SIDE = 4096
_MAIN = f"""#include "runner.cu"
int main(int, char** arguments) {{
    const int n = {_SIDE};
    float* matrices[3];
    for (auto& each : matrices) cudaMalloc(&each, 4 * n * n), cudaMemset(each, 0, 4 * n * n);
    run_kernel(atoi(arguments[1]), n, n, n, 0.5f, matrices[0], matrices[1], 3, matrices[2], 0);
}}
"""
_NO_CUBLAS = "using cublasHandle_t = void*;\n#define cublasGemmEx(...)\n"
_A6000 = CheckOptions("sm_86", no_races=True, profile=True, estimate_for="a6000")


def compare_sgemm(folder: Path) -> None:
    rows = re.findall(
        r"^\| ([1-9]\d*): (.*?) *\| *`([\d.]+)`", (folder / "README.md").read_text(), re.M
    )
    estimated = []
    with tempfile.TemporaryDirectory() as own:
        Path(own, "main.cu").write_text(_MAIN)
        Path(own, "cublas_v2.h").write_text(_NO_CUBLAS)
        for number, title, measured in rows:
            program = read_program(
                [Path(own, "main.cu")], [Path(own), folder / "src"], (), [number]
            )
            result = check_program(program, _A6000, location.home() / "cache")
            assert result.estimate, result
            estimated.append(2e-3 * _SIDE**3 / result.estimate["estimated_microseconds"])
            print(f"{number}: {title}: {measured} GFLOP/s measured, {estimated[-1]:.0f} estimated")
    correlation = spearmanr([float(each[2]) for each in rows], estimated).statistic
    print(f"Spearman's correlation is {correlation:.2f}")


def compare_kernelbench(folder: Path) -> None:
    labels = json.loads((folder / "runs/gemini_level1_run/eval_results.json").read_text())
    entries = {key: each[0] if isinstance(each, list) else each for key, each in labels.items()}
    measured = {key: each["runtime"] for key, each in entries.items() if each["correctness"]}
    within = 0
    with ProcessPoolExecutor(usable_cores()) as processes:
        estimates = processes.map(partial(_milliseconds_on_a100, folder), measured)
        for (number, time), estimate in zip(measured.items(), estimates, strict=True):
            print(f"{number}: {time} ms measured, {estimate:.3g} estimated", flush=True)
            within += 0.5 <= estimate / time <= 2
    print(f"{within} of {len(measured)} are within a factor of 2")


def _milliseconds_on_a100(folder: Path, number: str) -> float:
    """0 if there is no estimate."""
    problem = next(folder.glob(f"KernelBench/level1/{number}_*.py"))
    solution = folder / f"runs/gemini_level1_run/level_1_problem_{number}_sample_0_kernel.py"
    verdict = kernelforge.evaluate(problem, solution, estimate_for="a100", epsilon=0.6)
    return float(verdict.metrics.get("estimated_microseconds", 0)) / 1000


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["sgemm", checkout]:
            compare_sgemm(Path(checkout))
        case ["kernelbench", checkout]:
            compare_kernelbench(Path(checkout))
        case _:
            sys.exit(__doc__)
