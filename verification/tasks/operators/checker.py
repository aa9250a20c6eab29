"""Checks a candidate's outputs, and that its own kernels are what makes them."""

import time
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from verification.core.errors import UnjudgedError
from verification.core.pac import FEWEST_SAMPLES, MAX_SAMPLES, samples_needed
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.tasks.operators.arrays import Tensor
from verification.tasks.operators.candidate_process import CandidateProcess
from verification.tasks.operators.compare import FEW_VALUES, Comparison, is_finite, mismatch_in_form
from verification.tasks.operators.guest_client import Call, Purpose
from verification.tasks.operators.options import ProblemOptions
from verification.tasks.operators.reference import (
    LARGEST_SCALE,
    ProblemError,
    Reference,
    Sample,
    Variation,
    derived,
)

_SIGNED = Variation(signed=True)
_CORNERS = (
    Variation(),
    _SIGNED,
    Variation(True, LARGEST_SCALE),
    Variation(True, 1 / LARGEST_SCALE),
)
# Rounding differs too much out here to compare values, but an overflow shows.
_HUGE = Variation(True, 100)
_CORRUPTION_TRIALS, _SCALE_DRAWS = 12, 8
_OWN_KERNEL = "Write one in Triton, or in CUDA, HIP or C++ with load_inline"


class Checker:
    def __init__(
        self,
        reference: Reference,
        candidate_process: CandidateProcess,
        options: ProblemOptions,
        seed: int,
    ) -> None:
        self._reference, self._candidate_process = reference, candidate_process
        self._options, self._seed = options, seed
        self.comparison = Comparison(options.rtol, options.atol)
        self.warnings: list[str] = []
        self.calls = 0
        self._needs_no_work = False

    def check_corners(self) -> None:
        samples = [self._draw(f"corner {each}", each) for each in _CORNERS[:2]]
        self._examine_problem(*samples)
        self._settle_weights(samples[0])
        for sample in samples:
            self.check(sample)
        for variation in _CORNERS[2:]:
            self.check(self._draw(f"corner {variation}", variation))
        huge = self._draw("huge", _HUGE)
        outputs = self._candidate_process.outputs_of(self._call(huge, "check"), huge.outputs)
        if is_finite(huge.outputs) and not is_finite(outputs):
            self.comparison.mismatch(outputs, huge.outputs)
            message = f"unlike the reference it gives NaN or infinity, on inputs {huge.variation}"
            raise RejectedError(Status.INCORRECT, message, {"inputs": str(huge.variation)})

    def check_at_random(self, watch: Callable[[int], None]) -> int:
        """Returns how many passed."""
        options = self._options
        asked = samples_needed(options.epsilon, options.delta) if options.epsilon else 0
        deadline = time.monotonic() + options.verify_seconds
        for number in count(1):
            variation = Variation.at_random(derived(self._seed, f"variation {number}"))
            self.check(self._draw(f"sample {number}", variation))
            watch(number)
            if number >= (
                MAX_SAMPLES if time.monotonic() < deadline else max(asked, FEWEST_SAMPLES)
            ):
                break
        return number

    def check_own_work(self) -> None:
        """The output must go wrong when its kernels' writes become noise. Noise can be lucky."""
        for trial in range(0 if self._needs_no_work else _CORRUPTION_TRIALS):
            sample = self._draw(f"sabotage {trial}", _SIGNED)
            try:
                outputs = self._candidate_process.outputs_of(
                    self._call(sample, "corrupt"), sample.outputs
                )
            except RejectedError as error:
                if not self._candidate_process.guest.is_running:
                    raise UnjudgedError(f"it ended when its writes were spoilt: {error}") from None
                return
            if self._differ(outputs, sample) and not self._is_excused(outputs, sample):
                return
        if not self._needs_no_work:
            message = (
                "its output does not depend on what its own kernels write: it stays right when "
                "that is spoilt. Copies, constants, and calls of PyTorch from C++ do not count"
            )
            raise RejectedError(Status.INCORRECT, message)

    def check(self, sample: Sample, purpose: Purpose = "check") -> Call:
        call = self._call(sample, purpose)
        outputs = self._candidate_process.outputs_of(call, sample.outputs)
        if purpose != "time":
            self._candidate_process.guest.go_on()  # Its compiler may be at work.
        mismatch = self.comparison.mismatch(outputs, sample.outputs)
        if mismatch and not self._is_excused(outputs, sample):
            when = "in a timed call" if purpose == "time" else f"on inputs {sample.variation}"
            facts = mismatch.facts | {"call": self.calls, "inputs": str(sample.variation)}
            raise RejectedError(Status.INCORRECT, f"{when}, {mismatch.message}", facts)
        if not call.answer.get("launches"):
            message = f"it ran no kernel of its own, on inputs {sample.variation}. {_OWN_KERNEL}"
            raise RejectedError(Status.INCORRECT, message)
        return call

    def _is_excused(self, outputs: Sequence[Tensor], sample: Sample) -> bool:
        """The reference rounds too, and a kernel is not to blame for being more exact."""
        exact = self._reference.exact_outputs_for(sample.inputs) or sample.outputs
        if [each.layout.shape for each in exact] != [each.layout.shape for each in outputs]:
            return False
        has_few = any(each.layout.elements <= FEW_VALUES for each in outputs)
        others = [
            self._draw(f"scale {n}", sample.variation).outputs
            for n in range(_SCALE_DRAWS * has_few)
        ]
        with np.errstate(all="ignore"):
            return self._apart().is_near_exact(outputs, sample.outputs, exact, others)

    def _settle_weights(self, sample: Sample) -> None:
        """Weights of the same name may be laid out otherwise on purpose, as by a transpose."""
        if self._candidate_process.has_replaced_weights:
            outputs = self._candidate_process.outputs_of(
                self._call(sample, "check"), sample.outputs
            )
            if self._differ(outputs, sample) and not self._is_excused(outputs, sample):
                self._candidate_process.construct(self._seed, replaces=False)
                outputs = self._candidate_process.outputs_of(
                    self._call(sample, "check"), sample.outputs
                )
                if self._differ(outputs, sample) and not self._is_excused(outputs, sample):
                    self._candidate_process.construct(self._seed)

    def _examine_problem(self, first: Sample, second: Sample) -> None:
        if self._differ(self._reference.outputs_for(first.inputs), first):
            raise ProblemError(
                "the problem's Model gives different outputs for the same inputs; "
                "take its dropout or other chance out"
            )
        others = (second, self._draw("another", _CORNERS[2]))
        is_constant = not any(self._differ(first.outputs, each) for each in others)
        if is_constant:
            self.warnings.append("The problem's output ignores its input, so passing says little")
        given = [each.content for each in second.inputs.tensors]
        is_copy = second.variation.signed and all(each.content in given for each in second.outputs)
        self._needs_no_work = is_constant or is_copy
        if not is_finite(first.outputs):
            self.warnings.append("The problem's own output is not finite")

    def _differ(self, outputs: Sequence[Tensor], sample: Sample) -> bool:
        forms = ([each.layout for each in side] for side in (outputs, sample.outputs))
        return bool(mismatch_in_form(*forms) or self._apart().mismatch(outputs, sample.outputs))

    def _apart(self) -> Comparison:
        """One that adds nothing to the figures."""
        return Comparison(self._options.rtol, self._options.atol)

    def _call(self, sample: Sample, purpose: Purpose) -> Call:
        self.calls += 1
        return self._candidate_process.call(sample.inputs, purpose)

    def _draw(self, name: str, variation: Variation) -> Sample:
        return self._reference.sample(derived(self._seed, name), variation)
