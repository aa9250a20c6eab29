"""The problem, in its own sandbox: fresh inputs, and what the reference makes of them."""

import hashlib
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

import psutil

from verification.core.errors import UnjudgedError
from verification.cuda.cache import CompileCache
from verification.tasks.operators.arrays import Tensor
from verification.tasks.operators.compare import is_finite
from verification.tasks.operators.guest_client import GuestClient, GuestError, Inputs, layouts_in
from verification.tasks.operators.machine import grants_for, torch_version
from verification.tasks.operators.problem import PROBLEM_FILE, Setup

LARGEST_SCALE = 8
_GIGABYTE = 2**30


class ProblemError(UnjudgedError):
    """The problem cannot be run here. This is never the candidate's fault."""


@dataclass(frozen=True)
class Variation:
    """How the floating-point inputs are varied."""

    signed: bool = False
    scale: float = 1

    @classmethod
    def at_random(cls, seed: int) -> "Variation":
        chance = random.Random(seed)
        return cls(chance.random() < 0.5, float(f"{LARGEST_SCALE ** chance.uniform(-1, 1):.2g}"))

    def __str__(self) -> str:
        changes = ["with random signs"] * self.signed + [f"times {self.scale:g}"] * (
            self.scale != 1
        )
        return ", ".join(changes) or "as the problem draws them"


@dataclass(frozen=True)
class Sample:
    variation: Variation
    inputs: Inputs
    outputs: Sequence[Tensor]


def derived(seed: int, purpose: str) -> int:
    """One way only: the candidate learns its weights' seed, and nothing of its inputs'."""
    return int.from_bytes(hashlib.sha256(f"{seed} {purpose}".encode()).digest()[:7])


class Reference:
    def __init__(self, cleanup: ExitStack, setup: Setup) -> None:
        problem, options, gpu, cache = setup
        self._problem, self._varies = problem, options.inputs == "varied"
        grants = grants_for(gpu)
        # Each problem has a folder of its own for torch.compile, and can spoil only that.
        key = ["inductor", problem.source, torch_version(), gpu and gpu.name]
        folder = CompileCache(cache).entry(key, dict)
        inductor = {
            "TORCHINDUCTOR_CACHE_DIR": str(folder),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
        }
        grants = replace(grants, writable=[folder], environment={**grants.environment, **inductor})
        files = {PROBLEM_FILE: problem.source}
        self.guest = GuestClient(cleanup, "reference", files, grants, options.call_seconds)

    def refuse_if_too_big(self) -> None:
        with self.blamed():
            sizes = self.guest.ask("measure")
        # Both models run; the judge and the arenas hold copies, and comparing needs a few more.
        moved = 4 * sizes.get("inputs", 0) + 10 * sizes.get("outputs", 0)
        needs = [("memory", moved + 2 * sizes["peak"], psutil.virtual_memory().available)]
        if sizes["gpu_bytes"]:
            needs.append(("GPU memory", 3 * sizes["peak"], sizes["gpu_bytes"]))
        for what, needed, free in needs:
            if needed > free:
                constants = (self._problem.constants | dict(self._problem.sizes)).items()
                listed = ", ".join(f"{name}={value}" for name, value in constants) or "none"
                raise ProblemError(
                    f"{self._problem.name} is too big: its tensors take "
                    f"{sizes['peak'] / _GIGABYTE:,.1f} GB, so judging needs "
                    f"{needed / _GIGABYTE:,.1f} GB of {what}, and {free / _GIGABYTE:,.1f} GB is "
                    f"free. Make it smaller with --set NAME=VALUE; its constants are: {listed}"
                )

    def construct(self, seed: int) -> None:
        with self.blamed():
            names_cuda = "cuda" in self._problem.written
            self.guest.ask("construct", seed=derived(seed, "weights"), names_cuda=names_cuda)

    def draw(self, seed: int, variation: Variation) -> Inputs:
        with self.blamed():
            answer = self.guest.ask("draw", seed=seed, **vars(variation))
            return Inputs(answer["arguments"], self.guest.take(layouts_in(answer)))

    def sample(self, seed: int, wanted: Variation) -> Sample:
        """Draw an input, with less variation if the reference would not stay finite."""
        wanted = wanted if self._varies else Variation()
        for variation in dict.fromkeys(
            [wanted, Variation(wanted.signed), Variation(scale=wanted.scale)]
        ):
            if variation != Variation():
                inputs = self.draw(seed, variation)
                with suppress(ProblemError):
                    if is_finite(outputs := self.outputs_for(inputs)):
                        return Sample(variation, inputs, outputs)
        inputs = self.draw(seed, Variation())
        return Sample(Variation(), inputs, self.outputs_for(inputs))

    def outputs_for(self, inputs: Inputs) -> list[Tensor]:
        with self.blamed():
            if not (layouts := self.guest.call("eager", inputs, "check").layouts):
                raise GuestError("its Model returns no tensor")
            return self.guest.take(layouts)

    def exact_outputs_for(self, inputs: Inputs) -> list[Tensor] | None:
        """The outputs in double precision. None if the model cannot run so."""
        with self.blamed():
            try:
                self.guest.ask("widen")
                return self.guest.take(self.guest.call("exact", inputs, "check").layouts)
            except GuestError as error:
                if error.details.get("ended"):
                    raise
                return None

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except GuestError as error:
            line = error.details.get("line")
            where = f"the problem {self._problem.name}" + (f", line {line}" if line else "")
            advice = ". Make it smaller with --set NAME=VALUE" * bool(error.details.get("timeout"))
            raise ProblemError(f"{where}: {error}{advice}") from None
