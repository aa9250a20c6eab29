"""The stages' tools that are Python packages."""

import sys
from importlib import metadata

from verification.cuda.steps import Tool
from verification.cuda.toolchain import ToolchainError
from verification.sandbox import python_paths

_PACKAGES = ("torch", "onnx", "onnxscript", "iree-base-compiler")
INSTALL_HINT = 'In the checkout: pip install ".[explore]"'


def versions_of(*packages: str) -> dict[str, str | None]:
    def version(package: str) -> str | None:
        try:
            return metadata.version(package)
        except metadata.PackageNotFoundError:
            return None

    return {package: version(package) for package in packages}


def missing_packages() -> list[str]:
    return [name for name, version in versions_of(*_PACKAGES).items() if not version]


def python_with(*packages: str) -> Tool:
    versions = versions_of(*packages)
    if missing := [name for name, version in versions.items() if not version]:
        raise ToolchainError(f"this needs {', '.join(missing)}. {INSTALL_HINT}")
    return Tool([sys.executable], versions, python_paths(), {"PYTHONUTF8": "1"})
