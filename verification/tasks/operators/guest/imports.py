"""Runs functions around the candidate's import of a package, if it ever makes one."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType


def around_import(package: str, before: Callable[[], object], after: Callable[[], None]) -> None:
    class Finder:
        @staticmethod
        def find_spec(name: str, *_: object) -> ModuleSpec | None:
            if name != package:
                return None
            # PyTorch may only be asking whether it is installed, so this finder stays.
            sys.meta_path.remove(Finder)
            spec = importlib.util.find_spec(name)
            sys.meta_path.insert(0, Finder)
            if spec and spec.loader:
                execute = spec.loader.exec_module

                def execute_and_call(module: ModuleType) -> None:
                    before()
                    execute(module)
                    after()

                spec.loader.exec_module = execute_and_call  # type: ignore[method-assign]
            return spec

    if package in sys.modules:
        after()
    else:
        sys.meta_path.insert(0, Finder)
