"""The problem, in its own sandbox: fresh inputs, and what the reference makes of them."""

import hashlib
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

import psutil

from verification.core.errors import DeviceError, UnjudgedError
from verification.tasks.operators.arrays import Layout, Tensor
from verification.tasks.operators.compare import is_finite
from verification.tasks.operators.guest_client import GuestClient, GuestError, Inputs, layouts_in
from verification.tasks.operators.inductor_cache import InductorCache
from verification.tasks.operators.machine import grants_for
from verification.tasks.operators.problem import PROBLEM_FILE, Problem, Setup

LARGEST_SCALE = 8
_GIGABYTE = 2**30


class ProblemError(UnjudgedError):
    """The problem cannot be run here. This is never the candidate's fault."""


@dataclass(frozen=True)
class Variation:
    """How the floating-point inputs are varied."""

    signed: bool = False
    scale: float = 1
    negative: bool = False

    @classmethod
    def at_random(cls, seed: int) -> "Variation":
        chance = random.Random(seed)
        signs, scale = chance.random(), float(f"{LARGEST_SCALE ** chance.uniform(-1, 1):.2g}")
        return cls(signs < 0.5, scale, negative=signs > 0.875)

    def __str__(self) -> str:
        changes = ["with random signs"] * self.signed + ["all negative"] * self.negative
        changes += [f"times {self.scale:g}"] * (self.scale != 1)
        return ", ".join(changes) or "as the problem draws them"


@dataclass(frozen=True)
class Sample:
    variation: Variation
    inputs: Inputs
    outputs: Sequence[Tensor]


@dataclass(frozen=True)
class Footprint:
    """What the reference does at one size, as far as it can be run with no values."""

    products: int
    elements: int
    """Of all its operations' results."""
    shapes: Sequence[Sequence[int]]
    input_shapes: Sequence[Sequence[int]]
    outputs: Sequence[Layout] | None
    """None if it did not run to its end."""


def derived(seed: int, purpose: str) -> int:
    """One way only: the candidate learns its weights' seed, and nothing of its inputs'."""
    return int.from_bytes(hashlib.sha256(f"{seed} {purpose}".encode()).digest()[:7])


class Reference:
    def __init__(self, cleanup: ExitStack, setup: Setup) -> None:
        problem, options, gpu, _ = setup
        self._problem, self._varies = problem, options.inputs == "varied"
        self._allows_tf32, self._seed, self._peak_bytes = options.allow_tf32, 0, 0
        self._constructed: set[str] = set()
        self.has_gpu, self.has_state, self._draws_on_gpu = bool(gpu), False, False
        self.written_inputs: list[int] = []
        grants = grants_for(gpu)
        self.inductor_cache = inductor = InductorCache(cleanup, setup)
        environment = {**grants.environment, **inductor.environment}
        grants = replace(grants, writable=[inductor.folder], environment=environment)
        files = {PROBLEM_FILE: problem.source}
        self.guest = GuestClient(cleanup, "reference", files, grants, options.call_seconds)

    def footprint(self, problem: Problem) -> Footprint:
        with self.blamed():
            found = self.guest.ask("measure", source=problem.source)
            outputs = layouts_in(found) if "layouts" in found else None
        shapes = found["shapes"], found.get("input_shapes", [])
        return Footprint(found["products"], found["elements"], *shapes, outputs)

    def refuse_if_too_big(self, problem: Problem) -> None:
        with self.blamed():
            sizes = self.guest.ask("measure", source=problem.source)
        self._peak_bytes = peak = sizes["peak"]
        self._draws_on_gpu = self.has_gpu and "inputs" in sizes
        inputs, outputs = sizes.get("inputs", 0), sizes.get("outputs", 0)
        # The judge holds the inputs and two or three sets of outputs, and an arena one more set.
        needed = inputs + 2 * outputs + max(inputs, outputs)
        needed += 0 if self.has_gpu else 2 * (peak + max(inputs, outputs))
        self._require("memory", needed, psutil.virtual_memory().available)

    def open_gpu(self) -> None:
        """Call it with the GPU's lock. Raises `DeviceError`."""
        try:
            free = self.guest.ask("open_gpu")["free_bytes"]
        except GuestError as error:
            raise DeviceError(f"PyTorch cannot open the GPU: {error}") from None
        self._require("GPU memory", 4 * self._peak_bytes, free)

    def begin(self, seed: int) -> None:
        """The seed makes the weights."""
        self._seed = seed
        if self._allows_tf32:
            self.allow_tf32(in_products=True)

    def allow_tf32(self, *, in_products: bool) -> None:
        with self.blamed():
            self.guest.ask("allow_tf32", in_products=in_products)

    def select(self, problem: Problem) -> None:
        """What follows is at this size."""
        key = problem.size_key
        with self.blamed():
            if key != self._problem.size_key:
                self.guest.ask("select", size=key)
            self._problem = problem
            if key not in self._constructed:
                settings = {"seed": derived(self._seed, "weights"), "has_state": self.has_state}
                self.guest.ask("construct", source=problem.source, **settings)
                self._constructed.add(key)

    def keep_state(self) -> None:
        """From now on each input meets the model as it was made, and is given to it twice."""
        self.has_state = True
        self._constructed.clear()
        self.select(self._problem)

    def find_written_inputs(self, seed: int) -> None:
        written = set()
        for variation in (Variation(), Variation(signed=self._varies)):
            inputs = self.draw(seed, variation)
            try:
                with self.blamed():
                    written.update(self.guest.call("eager", inputs, "inspect").answer["changed"])
            except ProblemError:
                if not variation.signed or self.guest.has_ended:
                    raise
            del inputs  # Two at once would double the memory.
        self.written_inputs = sorted(written)

    def draw(self, seed: int, variation: Variation, *, once: bool = False) -> Inputs:
        with self.blamed():
            answer = self.guest.ask("draw", seed=seed, on_gpu=self._draws_on_gpu, **vars(variation))
            tensors = self.guest.take(layouts_in(answer))
        calls_twice = self.has_state and not once
        return Inputs(answer["arguments"], tensors, self.written_inputs, calls_twice)

    def sample(self, seed: int, wanted: Variation, *, once: bool = False) -> Sample:
        """Draw an input, with less variation if the reference would not stay finite."""
        wanted = wanted if self._varies else Variation()
        for variation in dict.fromkeys(
            [wanted, Variation(wanted.signed), Variation(scale=wanted.scale)]
        ):
            if variation != Variation():
                inputs = self.draw(seed, variation, once=once)
                with suppress(ProblemError):
                    if is_finite(outputs := self.outputs_for(inputs)):
                        return Sample(variation, inputs, outputs)
                    del outputs
                del inputs
        inputs = self.draw(seed, Variation(), once=once)
        return Sample(Variation(), inputs, self.outputs_for(inputs))

    def outputs_for(self, inputs: Inputs) -> list[Tensor]:
        with self.blamed():
            if not (layouts := self.guest.call("eager", inputs, "check").layouts):
                raise GuestError("its Model returns no tensor")
            return self.guest.take(layouts)

    def exact_outputs_for(self, sample: Sample) -> list[Tensor] | None:
        """The outputs as computed in double precision. None if the model cannot run so."""
        is_narrow = all(each.layout.dtype != "float64" for each in sample.outputs)
        with self.blamed():
            try:
                self.guest.ask("widen", returns_float32=is_narrow)
                return self.guest.take(self.guest.call("exact", sample.inputs, "check").layouts)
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

    def _require(self, what: str, needed: int, free: int) -> None:
        if needed > free:
            constants = (self._problem.constants | dict(self._problem.sizes)).items()
            listed = ", ".join(f"{name}={value}" for name, value in constants) or "none"
            raise ProblemError(
                f"{self._problem.name} is too big: its tensors take "
                f"{self._peak_bytes / _GIGABYTE:,.1f} GB, so judging needs "
                f"{needed / _GIGABYTE:,.1f} GB of {what}, and {free / _GIGABYTE:,.1f} GB is "
                f"free. Make it smaller with --set NAME=VALUE; its constants are: {listed}"
            )
