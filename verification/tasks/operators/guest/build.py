"""Builds one extension with PyTorch's own `load_inline`."""

import json
import os
import sys
from pathlib import Path

from torch.utils import cpp_extension


def main(request_file: str, broken_code: int) -> None:
    request = json.loads(Path(request_file).read_text("utf-8"))
    (folder := Path("built")).mkdir()
    request["extra_include_paths"] = [*(request.get("extra_include_paths") or ()), os.getcwd()]  # noqa: PTH109
    _name_libraries_for_the_linker(Path("libraries").absolute())
    # It is loaded where it runs.
    cpp_extension._import_module_from_library = lambda *_: None
    try:
        cpp_extension.load_inline(**request, build_directory=str(folder.absolute()))
    except Exception as error:
        Path("build.log").write_text(f"{error}".replace(f"{folder.absolute()}/", ""), "utf-8")
        is_the_codes = "FAILED:" in f"{error}" or isinstance(error, TypeError | ValueError)
        sys.exit(1 if is_the_codes else broken_code)


def _name_libraries_for_the_linker(folder: Path) -> None:
    """`-lcudart` looks for libcudart.so, and NVIDIA's wheels have only libcudart.so.13."""
    folder.mkdir()
    toolkit = Path(os.environ.get("CUDA_HOME", folder))
    for name, library in {x.name.partition(".")[0]: x for x in toolkit.glob("lib/*.so.*")}.items():
        (folder / f"{name}.so").symlink_to(library)
    os.environ["LIBRARY_PATH"] = str(folder)
