"""The outside tools, and the models that they serve. A missing one raises `InputError`."""

import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from backend.training.finetune.options import Q4NX
from backend.training.recipe import missing_libraries
from verification.core.errors import InputError

LLAMA_CPP, CONVERTER = "KERNELFORGE_LLAMA_CPP", "KERNELFORGE_Q4NX_CONVERTER"
INSTALL_HINT = 'In the checkout: pip install ".[export]"'

_LIBRARIES = ("gguf", "sentencepiece")
_SCRIPT = "convert_hf_to_gguf.py"
_CONVERT = (
    "import sys; from q4nx import create_converter; "
    "create_converter(sys.argv[1], '').convert(q4nx_path=sys.argv[2], weights_type='language')"
)
CHECKED_FAMILIES = ("llama", "qwen2", "qwen3")
"""For others the converter renames or rescales tensors, so that its output cannot be compared."""

# FastFlowLM has kernels only for these models. By family, width, layers, vocabulary.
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


@dataclass(frozen=True)
class LlamaCpp:
    script: Path
    quantize: Path
    server: Path

    @classmethod
    def find(cls, folder: str | None = None) -> "LlamaCpp":
        named = folder or os.environ.get(LLAMA_CPP)
        root = Path(named).expanduser().absolute() if named else None
        folders = [root, root / "build/bin", root / "bin"] if root else []
        found = {}
        for name in (_SCRIPT, "llama-quantize", "llama-server"):
            own = (each / name for each in folders if (each / name).is_file())
            if not (path := next(own, None) or shutil.which(name)):
                raise InputError(f"llama.cpp's {name} is missing. {_how_to_get(name)}")
            found[name] = Path(path)
        return cls(*found.values())


def _how_to_get(name: str) -> str:
    if name == _SCRIPT:
        return (
            "Clone https://github.com/ggml-org/llama.cpp, and name that folder in "
            f"{LLAMA_CPP} or --llama-cpp; it need not be built"
        )
    return "Build llama.cpp, or install conda-forge's llama.cpp, and put it on the PATH"


@dataclass(frozen=True)
class Converter:
    root: Path

    @classmethod
    def if_wanted(cls, formats: str | None, folder: str | None) -> "Converter | None":
        """With no formats given, Q4NX is wanted if its converter is named."""
        is_wanted = Q4NX in formats if formats else bool(folder or os.environ.get(CONVERTER))
        return cls.find(folder) if is_wanted else None

    @classmethod
    def find(cls, folder: str | None = None) -> "Converter":
        named = folder or os.environ.get(CONVERTER)
        if not (named and Path(named).expanduser().joinpath("q4nx").is_dir()):
            raise InputError(
                f"{f'{named} is no checkout of' if named else 'Q4NX needs'} FLM_Q4NX_Converter. "
                "Clone https://github.com/FastFlowLM/FLM_Q4NX_Converter, and name that folder in "
                f"{CONVERTER} or --converter; or use --formats gguf"
            )
        return cls(Path(named).expanduser().absolute())

    @property
    def python(self) -> list[str | Path]:
        """That of its own environment, if it has one. It must run in the checkout's root."""
        own = self.root / "venv/bin/python"
        return [own if own.exists() else sys.executable, "-B"]

    def command(self, gguf: Path, out: Path) -> list[str | Path]:
        """Through its module, as its own command line ignores what it is given."""
        return [*self.python, "-c", _CONVERT, gguf, out]

    def own_type(self, family: str) -> str:
        """The one that it takes without quantizing again."""
        try:
            settings = json.loads((self.root / "configs" / f"{family}.json").read_text("utf-8"))
            return str(settings["default_tensor_type"])
        except (OSError, ValueError, KeyError):
            raise InputError(
                f"the converter has no settings for {family}; use --formats gguf"
            ) from None


def require_libraries() -> tuple[str, ...]:
    """Returns those that only exporting needs."""
    others = [name for name in _LIBRARIES if not importlib.util.find_spec(name)]
    if missing := [*missing_libraries(), *others]:
        raise InputError(f"tuning needs {', '.join(missing)}. {INSTALL_HINT}")
    return _LIBRARIES


def runs_as(base: str, family: str, shape: Sequence[int]) -> str | None:
    width, layers, vocabulary = shape
    return None if "coder" in base.lower() else _RUNNABLE.get((family, width, layers, vocabulary))


def npu_note(model: str | None) -> str:
    can = f"has kernels for this model, as {model}" if model else "lists no kernels for this model"
    return f"FastFlowLM {can}. No NPU was used in the check."
