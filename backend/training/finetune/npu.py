"""Which models FastFlowLM runs. It has kernels for certain models only, and not for families."""

from collections.abc import Sequence

CHECKED_FAMILIES = ("llama", "qwen2", "qwen3")
"""For others the converter renames or rescales tensors, so that its output cannot be compared."""

# By family, width, layers and vocabulary.
_RUNNABLE = {
    ("llama", 2048, 16, 128_256): "Llama 3.2 1B",
    ("llama", 3072, 28, 128_256): "Llama 3.2 3B",
    ("llama", 4096, 32, 128_256): "Llama 3.1 8B",
    ("qwen2", 2048, 36, 151_936): "Qwen2.5 3B",
    ("qwen3", 1024, 28, 151_936): "Qwen3 0.6B",
    ("qwen3", 2048, 28, 151_936): "Qwen3 1.7B",
    ("qwen3", 2560, 36, 151_936): "Qwen3 4B",
    ("qwen3", 4096, 36, 151_936): "Qwen3 8B",
}


def runs_as(base: str, family: str, shape: Sequence[int]) -> str | None:
    width, layers, vocabulary = shape
    return None if "coder" in base.lower() else _RUNNABLE.get((family, width, layers, vocabulary))


def statement(model: str | None) -> str:
    can = f"has kernels for this model, as {model}" if model else "lists no kernels for this model"
    return f"FastFlowLM {can}. No NPU was used in the check."
