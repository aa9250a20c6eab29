"""The problem's process: it draws inputs, and runs the reference on them."""

import copy
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

import torch

from verification.tasks.operators.guest import models
from verification.tasks.operators.guest.caller import Caller
from verification.tasks.operators.guest.channel import Channel, Data
from verification.tasks.operators.guest.fake_cuda import Redirection
from verification.tasks.operators.guest.tally import Tally
from verification.tasks.operators.guest.tensors import flattened, layout_of, outline, tensors_in
from verification.tasks.operators.problem import PROBLEM_FILE


def main(orders_fd: int, arena_fd: int, device: str) -> None:
    with ExitStack() as lasting:
        Channel(orders_fd).serve(_Reference(arena_fd, device, lasting))


class _Reference(Caller):
    def __init__(self, arena_fd: int, device: str, lasting: ExitStack) -> None:
        super().__init__(arena_fd, device)
        self._lasting, self._is_redirected = lasting, False

    def measure(self, source: str) -> Data:
        """On the meta device, which allocates nothing. A step that needs values ends it early."""
        with Tally() as tally, torch.device("meta"), Redirection("meta"):
            found: Data = {}
            with suppress(Exception):
                problem = models.load(PROBLEM_FILE, "problem", source=source)
                inputs = problem.get_inputs()
                found["inputs"] = _bytes_of(inputs)
                found["input_shapes"] = [each.shape for each in tensors_in(inputs)]
                model = models.construct(problem.Model, problem, 0)
                outputs = list(flattened(model(*inputs)))
                found |= {"outputs": _bytes_of(outputs), "layouts": [*map(layout_of, outputs)]}
        return {**found, **tally.totals}

    def construct(self, source: str, seed: int, has_state: bool) -> None:
        if "cuda" in source and self.device == "cpu" and not self._is_redirected:
            self._is_redirected = bool(self._lasting.enter_context(Redirection("cpu")))
        self.models.clear()
        self.models["problem"] = problem = models.load(PROBLEM_FILE, "problem", source=source)
        model = models.construct(problem.Model, problem, seed)
        models.vary_constant_weights(model, seed)
        self.keep("eager", model.to(self.device), has_state=has_state)
        self._has_state = has_state

    def compile(self) -> None:
        self.models["compiled"] = torch.compile(self.models["eager"], dynamic=False)

    def widen(self, returns_float32: bool) -> None:
        if "exact" not in self.models:
            self.restore()
            model = copy.deepcopy(self.models["eager"]).double()
            if returns_float32:
                model.register_forward_hook(
                    lambda _, __, outputs: [*map(_single, flattened(outputs))]
                )
            self.keep("exact", model, has_state=self._has_state)

    def converted(self, tensors: list[Any]) -> list[Any] | None:
        return [*map(_doubled, tensors)] if self.model_name == "exact" else None

    def draw(self, seed: int, on_gpu: bool, signed: bool, scale: float, negative: bool) -> Data:
        models.seed_all(seed)
        self.held = []
        with torch.device("cuda") if on_gpu else nullcontext():
            arguments = outline(list(self.models["problem"].get_inputs()), self.held)
        self.held = [each.resolve_conj().resolve_neg() for each in self.held]
        for place, tensor in enumerate(self.held):
            is_varied = signed or negative or scale != 1
            if is_varied and tensor.is_floating_point() and not _is_mask(tensor):
                varied = (tensor if tensor.element_size() > 2 else tensor.float()) * scale
                varied = varied.mul_(_signs_for(tensor)) if signed else varied
                like = tensor.new_empty_strided(tensor.shape, tensor.stride())
                self.held[place] = like.copy_(varied.abs_().neg_() if negative else varied)
        return {"arguments": arguments, "layouts": [*map(layout_of, self.held)]}


def _bytes_of(value: Any) -> int:
    return sum(each.numel() * each.element_size() for each in tensors_in(value))


def _doubled(tensor: Any) -> Any:
    return tensor.double() if tensor.is_floating_point() else tensor


def _single(tensor: Any) -> Any:
    return tensor.float() if tensor.dtype == torch.float64 else tensor


def _is_mask(tensor: Any) -> bool:
    return bool(((tensor == 0) | (tensor == 1)).all())


def _signs_for(tensor: Any) -> Any:
    """A symmetric matrix stays so."""
    signs = 2 * torch.randint(2, tensor.shape, dtype=torch.int8, device=tensor.device) - 1
    is_symmetric = tensor.ndim > 1 and torch.equal(tensor, tensor.mT)
    return signs.triu() + signs.triu(1).mT if is_symmetric else signs
