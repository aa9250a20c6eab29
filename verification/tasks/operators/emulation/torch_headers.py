"""Makes an extension's source fit tensors that stay on the CPU, and picks the headers for it."""

import re
from pathlib import Path

from verification.tasks.operators.machine import package_folder

CUDA_HEADERS, LIGHT_HEADERS = "cuda_headers", "light_headers"

_HERE = Path(__file__).parent
_MEMBER = r"(?:(?<=\.)|(?<=->))"
# In this order. No tensor is ever on XLA, so that stands for the CPU.
_ON_THE_CPU = {
    rf"{_MEMBER}is_cpu(?=\s*\(\s*\))": "is_xla",
    r"(?<=[=!]=)(\s*(?:\w+::)*k?)CPU\b": r"\1XLA",
    rf"{_MEMBER}is_cuda(?=\s*\(\s*\))": "is_cpu",
    rf"{_MEMBER}cuda(?=\s*\(\s*\))": "cpu",
    r"(\bk|DeviceType::|DispatchKey::|TORCH_LIBRARY_IMPL\(\s*\w+\s*,\s*)CUDA\b": r"\1CPU",
    r'(?i:(?<=device\()|(?<=\.to\())"cuda(?::\d)?"': '"cpu"',
    rf"{_MEMBER}(get_device\(\)|device\(\)\.index\(\))": r"\1*0",  # The CPU's index is -1.
}
_BY_WORD = {
    r"TORCH_LIBRARY": "torch/library.h",
    r"\btensor\s*\(": "kernelforge_tensor.h",
    r"indexing|\bindex(?:_put_)?\(": "ATen/TensorIndexing.h",
    r"device_of|DeviceGuard": "ATen/DeviceGuard.h",
    r"GradGuard": "ATen/core/grad_mode.h",
}
_BINDS = re.compile(r"PYBIND11|\bpy::|pybind11")
_PLAINLY_BOUND = {"Tensor", "IntArrayRef", "optional", "nullopt", "wrap_pybind_function"}
# Every operator's header includes these, which double its compile time and are seldom needed.
_SELDOM_NEEDED = ("Context", "DeviceGuard", "TensorUtils", "TracerMode")
# These would compile with the light headers, and then behave otherwise.
_NEEDS_FULL_HEADERS = re.compile(r"requires_grad|from_blob")
_TORCH_INCLUDE = re.compile(r"#\s*include\s*[<\"]((?:torch|ATen)/(?!cuda/)[^>\"]+)")


def with_tensors_on_the_cpu(source: str) -> str:
    """A CPU build of PyTorch cannot make CUDA tensors, so the source takes ours for such."""
    for pattern, replacement in _ON_THE_CPU.items():
        source = re.sub(pattern, replacement, source)
    return source


def headers_in(folder: str) -> dict[str, str]:
    paths = sorted((_HERE / folder).rglob("*.h"))
    return {str(each.relative_to(_HERE)): each.read_text("utf-8") for each in paths}


def light_headers_for(source: str) -> dict[str, str] | None:
    """None if it is plain that they will not do."""
    light = headers_in(LIGHT_HEADERS)
    included = (f"{LIGHT_HEADERS}/{each}" for each in _TORCH_INCLUDE.findall(source))
    if _NEEDS_FULL_HEADERS.search(source) or not all(map(light.__contains__, included)):
        return None
    names = set(re.findall(r"\b(?:at|c10|torch)::(\w+)", source))
    operators = (f"ATen/ops/{x.removesuffix('_out')}.h" for x in sorted(names - {"tensor"}))
    named = [each for each in operators if (package_folder("torch") / "include" / each).exists()]
    heavy = [header for word, header in _BY_WORD.items() if re.search(word, source)]
    if _BINDS.search(source) and names <= _PLAINLY_BOUND and "using namespace" not in source:
        named.append("kernelforge_binding.h")
    elif _BINDS.search(source):
        heavy.append("torch/csrc/Exceptions.h")
    emptied = {f"{LIGHT_HEADERS}/ATen/{each}.h": "" for each in _SELDOM_NEEDED if not heavy}
    text = "".join(f"#include <{each}>\n" for each in ("ATen/TensorOperators.h", *named, *heavy))
    return light | emptied | {f"{LIGHT_HEADERS}/kernelforge_named.h": text}
