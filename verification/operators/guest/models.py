"""Loads a problem and a candidate as KernelBench does, and gives both models the same weights."""

import random
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

_VARIATION = 0.25


def load(file: str, name: str, problem: ModuleType | None = None) -> ModuleType:
    """A candidate starts with the problem's names."""
    path, module = Path(file).absolute(), ModuleType(name)
    given = vars(problem) if problem else {}
    vars(module).update({key: each for key, each in given.items() if not key.startswith("__")})
    vars(module).pop("ModelNew", None)
    module.__file__, sys.modules[name] = str(path), module
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    exec(compile(path.read_text("utf-8"), path, "exec", dont_inherit=True), vars(module))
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
    return model


def vary_constant_weights(model: Any, seed: int) -> None:
    """A scale of ones or a bias of zeros could be left out unnoticed."""
    chance = torch.Generator().manual_seed(seed)
    for weights in model.parameters():
        if weights.is_floating_point() and weights.numel() and weights.min() == weights.max():
            size = weights.abs().max().item() or 1
            noise = 2 * torch.rand(weights.shape, generator=chance) - 1
            weights.add_((_VARIATION * size * noise).to(weights))


def adopt_weights(model: Any, reference: Any, seed: int) -> None:
    """Each goes by its name, or else to one that the same seed has made equal to it."""
    own, pairs = model.state_dict(), []
    theirs = reference.state_dict()
    unnamed = [name for name in own if name not in theirs]
    for name, weights in theirs.items():
        equal = (each for each in unnamed if _same(own[each], weights, values=True))
        if name in own and _same(own[name], weights):
            pairs.append((own[name], weights))
        elif twin := next(equal, None):
            unnamed.remove(twin)
            pairs.append((own[twin], weights))
    vary_constant_weights(reference, seed)
    for target, weights in pairs:
        target.copy_(weights)


def _same(first: Any, second: Any, *, values: bool = False) -> bool:
    if first.shape != second.shape:
        return False
    return not values or torch.equal(first.to(second), second)
