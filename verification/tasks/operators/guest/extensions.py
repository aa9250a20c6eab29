"""`load_inline`, as a candidate gets it. The judge builds elsewhere, and each call is watched."""

import ctypes
import functools
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from verification.tasks.operators.guest.channel import Data, UnsupportedError

_POSITIONAL = ("name", "cpp_sources", "cuda_sources", "sycl_sources", "functions", "extra_cflags")
_WITHOUT_EFFECT = ("verbose", "build_directory", "keep_intermediates", "use_pch")
Watch = Callable[..., Any]
"""It is called with a kernel and its arguments, and calls the kernel."""


def replace_load_inline(build: Callable[[Data], object]) -> None:
    """The real module is slow to import, and is loaded only if something else of it is used."""

    loaded: dict[str, object] = {}  # The candidate's file is run once for each size.

    def load_inline(*args: Any, **kwargs: Any) -> object:
        given = dict(zip(_POSITIONAL, args, strict=False)) | kwargs
        request = {key: given[key] for key in given if key not in _WITHOUT_EFFECT}
        if repr(request) not in loaded:
            loaded[repr(request)] = build({"build": request})
        return loaded[repr(request)]

    def from_the_real_one(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "load":
            raise UnsupportedError("only load_inline can build an extension here, and not load")
        assert spec
        assert spec.loader
        del stand_in.__getattr__
        spec.loader.exec_module(stand_in)
        vars(stand_in)["load_inline"] = load_inline
        return getattr(stand_in, name)

    spec = importlib.util.find_spec("torch.utils.cpp_extension")
    assert spec
    stand_in = sys.modules[spec.name] = torch.utils.cpp_extension = importlib.util.module_from_spec(
        spec
    )
    vars(stand_in).update(load_inline=load_inline, __getattr__=from_the_real_one)


def load_built(answer: Data) -> object:
    """A module; or for a library that is none, its path."""
    if "library" not in answer:
        return _Unrunnable()
    if not answer["is_module"]:
        torch.ops.load_library(answer["library"])
        return answer["library"]
    spec = importlib.util.spec_from_file_location(answer["name"], answer["library"])
    assert spec
    assert spec.loader
    module: ModuleType = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _Unrunnable:
    """An extension for a GPU that is not here. Loading goes on, as more of them may follow."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        def refuse(*_: object, **__: object) -> None:
            raise UnsupportedError(f"{name} needs a GPU")

        return refuse


def load_watched(answer: Data, watch: Watch) -> object:
    known = set(torch._C._dispatch_get_all_op_names())
    built = load_built(answer)
    if new := {
        name.partition(".")[0] for name in set(torch._C._dispatch_get_all_op_names()) - known
    }:
        _watch_operators(new, watch)
    if isinstance(built, ModuleType):
        _watch_members(built, watch)
    if "library" in answer:
        _watch_ctypes(answer["library"], watch)
    return built


def _watch_members(owner: object, watch: Watch) -> None:
    for name, member in list(vars(owner).items()):
        if isinstance(member, type):
            _watch_members(member, watch)
        elif callable(member) and (name == "__call__" or not name.startswith("_")):
            is_method = isinstance(owner, type) and not isinstance(member, staticmethod)
            wrap = functools.partialmethod if is_method else functools.partial
            setattr(
                owner,
                name,
                wrap(lambda *args, kernel=member, **kwargs: watch(kernel, *args, **kwargs)),
            )


def _watch_operators(names: set[str], watch: Watch) -> None:
    def watched(call: Any, name_of: Callable[[Any], str]) -> Any:
        return lambda op, /, *args, **kwargs: (
            watch(call, op, *args, **kwargs) if name_of(op) in names else call(op, *args, **kwargs)
        )

    packet, overload = torch._ops.OpOverloadPacket, torch._ops.OpOverload
    packet.__call__ = watched(packet.__call__, lambda op: op._qualified_op_name)
    overload.__call__ = watched(overload.__call__, lambda op: op._schema.name)


def _watch_ctypes(path: str, watch: Watch) -> None:
    def opened(library: Any, name: Any, *args: Any, **kwargs: Any) -> None:
        plain(library, name, *args, **kwargs)
        if str(name) == path:
            call = library._FuncPtr.__call__
            library._FuncPtr.__call__ = lambda *arguments: watch(call, *arguments)

    plain = ctypes.CDLL.__init__
    ctypes.CDLL.__init__ = opened  # type: ignore[method-assign, assignment]
