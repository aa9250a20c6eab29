"""The problem's process: it draws inputs, and runs the reference on them."""

import copy
import weakref
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from verification.tasks.operators.guest import models
from verification.tasks.operators.guest.caller import Caller
from verification.tasks.operators.guest.channel import Channel, Data
from verification.tasks.operators.guest.fake_cuda import Redirection
from verification.tasks.operators.guest.tensors import DispatchMode, layout_of, outline, tensors_in
from verification.tasks.operators.problem import PROBLEM_FILE


def main(orders_fd: int, arena_fd: int, device: str) -> None:
    with ExitStack() as lasting:
        Channel(orders_fd).serve(_Reference(arena_fd, device, lasting))


class _Reference(Caller):
    def __init__(self, arena_fd: int, device: str, lasting: ExitStack) -> None:
        super().__init__(arena_fd, device)
        self._lasting = lasting

    def measure(self) -> Data:
        """On the meta device, which allocates nothing. A step that needs values ends it early."""
        with _Tally() as tally, torch.device("meta"), Redirection("meta"):
            sizes = {}
            with suppress(Exception):
                problem = models.load(PROBLEM_FILE, "problem")
                inputs = problem.get_inputs()
                sizes["inputs"] = _bytes_of(inputs)
                model = models.construct(problem.Model, problem, 0)
                sizes["outputs"] = _bytes_of(model(*inputs))
        gpu_bytes = torch.cuda.mem_get_info()[0] if self.device == "cuda" else None
        return sizes | {"peak": tally.peak, "gpu_bytes": gpu_bytes}

    def construct(self, seed: int, names_cuda: bool) -> None:
        if names_cuda and self.device == "cpu":
            self._lasting.enter_context(Redirection("cpu"))
        self._problem = models.load(PROBLEM_FILE, "problem")
        model = models.construct(self._problem.Model, self._problem, seed)
        models.vary_constant_weights(model, seed)
        self.models["eager"] = model.to(self.device)

    def compile(self) -> None:
        self.models["compiled"] = torch.compile(self.models["eager"], dynamic=False)

    def widen(self) -> None:
        if "exact" not in self.models:
            model = copy.deepcopy(self.models["eager"]).double()
            self.models["exact"] = lambda *arguments: model(
                *tree_map_only(torch.Tensor, _doubled, arguments)
            )

    def draw(self, seed: int, signed: bool, scale: float) -> Data:
        models.seed_all(seed)
        self.held = []
        arguments = outline(list(self._problem.get_inputs()), self.held)
        for place, tensor in enumerate(self.held):
            if tensor.is_floating_point() and (signed or scale != 1) and not _is_mask(tensor):
                varied = tensor.double() * scale * (_signs_for(tensor) if signed else 1)
                self.held[place] = torch.empty_like(tensor).copy_(varied)
        return {"arguments": arguments, "layouts": [*map(layout_of, self.held)]}


class _Tally(DispatchMode):
    """The most bytes that tensors held at one time."""

    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self._live: weakref.WeakSet[Any] = weakref.WeakSet()

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        self._live.update(each.untyped_storage() for each in tensors_in(result))
        self.peak = max(self.peak, sum(each.nbytes() for each in self._live))
        return result


def _bytes_of(value: Any) -> int:
    return sum(each.numel() * each.element_size() for each in tensors_in(value))


def _doubled(tensor: Any) -> Any:
    return tensor.double() if tensor.is_floating_point() else tensor


def _is_mask(tensor: Any) -> bool:
    return bool(((tensor == 0) | (tensor == 1)).all())


def _signs_for(tensor: Any) -> Any:
    """A symmetric matrix stays so."""
    signs = 2 * torch.randint(2, tensor.shape, device=tensor.device) - 1
    is_symmetric = tensor.ndim > 1 and torch.equal(tensor, tensor.mT)
    return signs.triu() + signs.triu(1).mT if is_symmetric else signs
