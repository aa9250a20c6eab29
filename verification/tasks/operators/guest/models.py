"""Loads a problem and a candidate as KernelBench does, and gives both models the same weights."""

import copy
import random
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch.nn.modules.dropout import _DropoutNd

from verification.tasks.operators.guest.tensors import tensors_in

_VARIATION = 0.25


def load(
    file: str, name: str, problem: ModuleType | None = None, source: str | None = None
) -> ModuleType:
    """A candidate starts with the problem's names. `source` takes the place of the file's text."""
    path, module = Path(file).absolute(), ModuleType(name)
    given = vars(problem) if problem else {}
    vars(module).update({key: each for key, each in given.items() if not key.startswith("__")})
    vars(module).pop("ModelNew", None)
    module.__file__, sys.modules[name] = str(path), module
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    exec(compile(source or path.read_text("utf-8"), path, "exec", dont_inherit=True), vars(module))
    return module


def seed_all(seed: int) -> None:
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)


def construct(kind: Any, problem: ModuleType, seed: int) -> Any:
    seed_all(seed)
    arguments = problem.get_init_inputs() if hasattr(problem, "get_init_inputs") else ()
    seed_all(seed)
    model = kind(*arguments or ())
    for module in model.modules():
        if "Dropout" in type(module).__name__:  # Two processes would not drop alike.
            module.eval()
        elif isinstance(module, torch.nn.MultiheadAttention | torch.nn.RNNBase):
            module.dropout = 0.0
    return model


def has_dropout(model: Any) -> bool:
    return any(isinstance(each, _DropoutNd) and each.p for each in model.modules())


def restorer_of(model: Any) -> Callable[[], None]:
    """It puts back every attribute of every module, and the values of their tensors."""

    def copied(attributes: dict[str, Any]) -> dict[str, Any]:
        items = attributes.items()
        return {x: copy.copy(y) if isinstance(y, list | dict | set) else y for x, y in items}

    modules = {module: copied(vars(module)) for module in model.modules()}
    values = [(each, each.clone()) for each in tensors_in([*modules.values()])]

    def restore() -> None:
        for module, attributes in modules.items():
            vars(module).clear()
            vars(module).update(copied(attributes))
        for tensor, value in values:
            tensor.data = value.clone()

    return restore


def vary_constant_weights(model: Any, seed: int) -> None:
    """A scale of ones or a bias of zeros could be left out unnoticed."""
    chance = torch.Generator().manual_seed(seed)
    statistics = (each for name, each in model.named_buffers() if "running_" in name)
    for weights in (*model.parameters(), *statistics):
        if weights.is_floating_point() and weights.numel() and weights.min() == weights.max():
            size = weights.abs().max().item() or 1
            noise = 2 * torch.rand(weights.shape, generator=chance) - 1
            weights.add_((_VARIATION * size * noise).to(weights))


def adopt_weights(model: Any, reference: Any, seed: int, *, replaces: bool) -> bool:
    """Each goes by its name, or else to one that the same seed has made equal to it.

    Returns whether any has taken the place of other values, which only `replaces` allows.
    """
    own, theirs, pairs, has_replaced = model.state_dict(), reference.state_dict(), [], False
    unnamed = [name for name in own if name not in theirs]
    for name, weights in theirs.items():
        equal = (each for each in unnamed if _equal(own[each], weights))
        if name in own and _equal(own[name], weights):
            pairs.append((own[name], weights))
        elif name in own and own[name].shape == weights.shape:
            pairs += [(own[name], weights)] * replaces
            has_replaced = replaces
        elif twin := next(equal, None):
            unnamed.remove(twin)
            pairs.append((own[twin], weights))
    vary_constant_weights(reference, seed)
    for target, weights in pairs:
        target.copy_(weights.reshape(target.shape))
    return has_replaced


def _equal(own: Any, theirs: Any) -> bool:
    """Whatever their shapes, and in the candidate's precision."""
    return bool(
        own.numel() == theirs.numel() and torch.equal(own.flatten(), theirs.to(own).flatten())
    )
