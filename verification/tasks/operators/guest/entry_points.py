"""Wraps every way into a built extension, so that a call of a candidate's kernel is seen."""

import ctypes
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from verification.tasks.operators.guest.channel import Data
from verification.tasks.operators.guest.extensions import load_built

Watch = Callable[..., Any]
"""It is called with a kernel and its arguments, and calls the kernel."""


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
