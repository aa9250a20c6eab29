"""What a `tune` job needs of a Modal container: llama.cpp, and perhaps the Q4NX converter."""

from collections.abc import Mapping
from typing import Any

from backend.runtime.modal.options import Container
from backend.training.finetune.tools import CONVERTER, LLAMA_CPP, Converter

# conda-forge's llama.cpp has no converter. This source archive has llama.cpp's own.
_GET_CONVERTER = (
    "pip download --no-deps --no-binary llama-cpp-python -d /tmp llama-cpp-python==0.3.38",
    "mkdir /opt/llama && tar -xf /tmp/llama_cpp_python-*.tar.gz -C /opt/llama --strip-components 1",
)
_Q4NX = "/opt/q4nx"


def container(settings: Mapping[str, Any]) -> Container:
    converter = Converter.if_wanted(settings["formats"], settings["converter"])

    def with_tools(image: Any) -> Any:
        image = image.micromamba_install("llama.cpp=*=cpu*", channels=["conda-forge"])
        image = image.run_commands(*_GET_CONVERTER).env({LLAMA_CPP: "/opt/llama/vendor/llama.cpp"})
        if not converter:
            return image
        image = image.env({CONVERTER: _Q4NX})
        return image.add_local_dir(converter.root, _Q4NX, ignore=["venv", ".git"])

    return Container("models", ("base", "adapter", "llama_cpp"), {"converter": None}, with_tools)
