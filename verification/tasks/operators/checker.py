"""Checks a candidate's outputs at one size, and that its own kernels are what makes them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, cycle, islice

import numpy as np

from verification.core.errors import UnjudgedError
from verification.core.pac import FEWEST_SAMPLES, MAX_SAMPLES, samples_needed
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.tasks.operators.arrays import Tensor, chunks_of
from verification.tasks.operators.candidate_process import CandidateProcess, is_out_of_memory
from verification.tasks.operators.compare import FEW_VALUES, Comparison, is_finite, mismatch_in_form
from verification.tasks.operators.emulation.reports import described
from verification.tasks.operators.guest_client import TIMED, Call, Purpose
from verification.tasks.operators.options import USUAL_EPSILON, ProblemOptions
from verification.tasks.operators.problem import Problem
from verification.tasks.operators.reference import (
    LARGEST_SCALE,
    ProblemError,
    Reference,
    Sample,
    Variation,
    derived,
)

SIGNED = Variation(signed=True)

_CORNERS = (
    Variation(),
    SIGNED,
    Variation(True, LARGEST_SCALE),
    Variation(True, 1 / LARGEST_SCALE),
    Variation(negative=True),
)
# Rounding differs too much out here to compare values, but an overflow shows.
_HUGE = Variation(True, 100)
_CORRUPTION_TRIALS, _SCALE_DRAWS = 12, 8
_PATIENCE_SECONDS = 30
_OWN_KERNEL = "Write one in Triton, or in CUDA, HIP or C++ with load_inline"
_TRIALS_REMEDY = (
    "An autotuner's trial launches write too, so an argument that a kernel updates belongs in "
    "reset_to_zero or restore_value"
)
_TF32_REMEDY = (
    "The error is that of TF32, which its matrix products use. Give tl.dot "
    'input_precision="ieee", or permit TF32 on both sides with --allow-tf32'
)


class WrongValuesError(RejectedError):
    def __init__(self, message: str, facts: dict[str, object], variation: Variation) -> None:
        super().__init__(Status.INCORRECT, message, facts | {"inputs": str(variation)})
        self.variation = variation


class Checker:
    def __init__(
        self, reference: Reference, candidate: CandidateProcess, options: ProblemOptions, seed: int
    ) -> None:
        self.reference, self.candidate = reference, candidate
        self._options, self._seed = options, seed
        self.comparison = self._timed_comparison = self._new_comparison()
        self.warnings: list[str] = []
        self.calls = 0
        self._needs_no_work = self._knows_problem = self._knows_weights = False

    def select(self, problem: Problem) -> None:
        """The checks that follow are at this size."""
        self.reference.select(problem)
        if not self._knows_problem:
            self._examine_problem()
        self.candidate.has_state = self.reference.has_state
        self.candidate.select(problem)
        if not self._knows_weights:
            self._settle_weights(problem)

    def check_corners(self) -> None:
        for variation in _CORNERS:
            self.check_one(variation, "inspect")
        huge = self._draw("huge", _HUGE)
        outputs = self._outputs_for(huge)
        if is_finite(huge.outputs) and not is_finite(outputs):
            self.comparison.mismatch(outputs, huge.outputs)
            message = f"unlike the reference it gives NaN or infinity, on inputs {huge.variation}"
            raise WrongValuesError(message, {}, huge.variation)

    def check_one(self, variation: Variation, purpose: Purpose = "check") -> None:
        self.check(self._draw(f"call {self.calls}", variation), purpose)

    def check_at_random(
        self, watch: Callable[[int], None], check: Callable[[int, Variation], None] | None = None
    ) -> int:
        """Returns how many passed. `check` may stand in for one at the selected size."""
        options, started = self._options, time.monotonic()
        wanted = samples_needed(options.epsilon or USUAL_EPSILON, options.delta)
        for number in count(1):
            variation = Variation.at_random(derived(self._seed, f"variation {number}"))
            check(number, variation) if check else self.check_one(variation)
            watch(number)
            spent = time.monotonic() - started
            is_late = not options.epsilon and spent > max(_PATIENCE_SECONDS, options.verify_seconds)
            needed = FEWEST_SAMPLES if is_late else max(wanted, FEWEST_SAMPLES)
            if number >= (MAX_SAMPLES if spent < options.verify_seconds else needed):
                break
        return number

    def check_own_work(self) -> None:
        """The output must go wrong when its kernels' writes become noise. Noise can be lucky.

        A kernel that writes zeros throughout is not spoilt, so larger inputs are tried too.
        """
        variations, is_flat = cycle((SIGNED, Variation(True, LARGEST_SCALE), _HUGE)), True
        for variation in islice(variations, 0 if self._needs_no_work else _CORRUPTION_TRIALS):
            sample = self._draw(f"sabotage {self.calls}", variation)
            is_flat = is_flat and all(map(_is_one_value, sample.outputs))
            if self._fails_when_spoilt(sample, variation):
                return
            del sample  # Two at once would double the memory.
        if is_flat and not self._needs_no_work:
            self._warn("The problem's output is one value throughout, so passing says little")
        elif not self._needs_no_work:
            message = (
                "its output does not depend on what its own kernels write: it stays right when "
                "that is spoilt. Copies, constants, and calls of PyTorch from C++ do not count"
            )
            raise RejectedError(Status.INCORRECT, message)

    def check(self, sample: Sample, purpose: Purpose = "check") -> Call:
        call = self._call(sample, purpose)
        outputs = self.candidate.outputs_of(call, sample.outputs)
        if purpose not in TIMED:
            self.candidate.guest.go_on()  # Its compiler may be at work.
        comparison = self._timed_comparison if purpose in TIMED else self.comparison
        mismatch = comparison.mismatch(outputs, sample.outputs)
        if mismatch and not self._is_excused(outputs, sample):
            when = "in a timed call" if purpose in TIMED else f"on inputs {sample.variation}"
            message = ". ".join([f"{when}, {mismatch.message}", *self._causes(outputs, sample)])
            raise WrongValuesError(message, mismatch.facts | {"call": self.calls}, sample.variation)
        if not call.answer.get("launches"):
            message = f"it ran no kernel of its own, on inputs {sample.variation}. {_OWN_KERNEL}"
            raise RejectedError(Status.INCORRECT, message)
        self._note_side_effects(call, sample)
        return call

    def allow_tf32_for_timing(self) -> str:
        """KernelBench's baseline has cuDNN's TF32 on. Returns where TF32 is now in use."""
        sample = self._draw("tf32", Variation())
        in_products = self._options.allow_tf32 or self.candidate.builds.uses_tf32
        self.reference.allow_tf32(in_products=in_products)
        self.candidate.allow_tf32_in_convolutions()
        rounded = zip(self.reference.outputs_for(sample.inputs), sample.outputs, strict=True)
        if self._options.allow_tf32 or any(x.digest != y.digest for x, y in rounded):
            self._options = replace(self._options, allow_tf32=True)
            self._timed_comparison = self._new_comparison()
            return "convolutions and matrix products" if in_products else "convolutions"
        return ""

    def _fails_when_spoilt(self, sample: Sample, variation: Variation) -> bool:
        if variation is _HUGE and self._is_wrong(self._outputs_for(sample), sample):
            return False  # Rounding alone would make it differ.
        try:
            outputs = self._outputs_for(sample, "corrupt")
        except (RejectedError, UnjudgedError) as error:
            if not self.candidate.guest.is_running or is_out_of_memory(error):
                raise UnjudgedError(f"it ended when its writes were spoilt: {error}") from None
            return True
        return self._is_wrong(outputs, sample)

    def _causes(self, outputs: Sequence[Tensor], sample: Sample) -> list[str]:
        if self.candidate.lacks_dropout:
            raise UnjudgedError(
                "its values differ, but the problem has dropout. That is off in the reference, "
                "and cannot be turned off in a kernel of its own"
            )
        loose = Comparison(self._options.rtol, self._options.atol, allows_tf32=True)
        if self.candidate.builds.uses_tf32 and not loose.mismatch(outputs, sample.outputs):
            return [_TF32_REMEDY]
        seen = self.candidate.observed
        hazards = (each for each in seen.hazards if each.severity == "error")
        causes = [f"In that call, {described(each)}" for each in islice(hazards, 1)]
        causes += (f"{name} ran with {chosen}" for name, (_, chosen) in seen.tuners.items())
        return causes + [_TRIALS_REMEDY] * bool(seen.tuners)

    def _note_side_effects(self, call: Call, sample: Sample) -> None:
        changed = call.answer.get("changed")
        for place in range(len(sample.inputs.tensors)) if isinstance(changed, list) else ():
            if place in (changed or ()) and place not in sample.inputs.written:
                self._warn(f"It overwrites input {place}, which the reference leaves alone")
        if call.answer.get("tf32") and self.reference.has_gpu:
            self.candidate.builds.uses_tf32 = True
        elif call.answer.get("tf32") and not self._options.allow_tf32:
            self._warn("It turns on TF32 for PyTorch's own products, which ran without it here")

    def _is_wrong(self, outputs: Sequence[Tensor], sample: Sample) -> bool:
        return self._differ(outputs, sample) and not self._is_excused(outputs, sample)

    def _is_excused(self, outputs: Sequence[Tensor], sample: Sample) -> bool:
        """The reference rounds too, and a kernel is not to blame for being more exact."""
        exact = self.reference.exact_outputs_for(sample) or sample.outputs
        if [each.layout.shape for each in exact] != [each.layout.shape for each in outputs]:
            return False
        has_few = any(each.layout.elements <= FEW_VALUES for each in outputs)
        others = [
            self._draw(f"scale {n}", sample.variation).outputs
            for n in range(_SCALE_DRAWS * has_few)
        ]
        with np.errstate(all="ignore"):
            return self._new_comparison().is_near_exact(outputs, sample.outputs, exact, others)

    def _settle_weights(self, problem: Problem) -> None:
        """Weights of the same name may be laid out otherwise on purpose, as by a transpose."""
        candidate = self.candidate
        if candidate.has_replaced_weights:
            sample = self._draw("weights", Variation())
            for replaces in (False, True):
                if not self._is_wrong(self._outputs_for(sample), sample):
                    break
                candidate.replaces_weights = replaces
                candidate.select(problem)
        self._knows_weights = True

    def _examine_problem(self) -> None:
        reference = self.reference
        reference.find_written_inputs(derived(self._seed, "written"))
        while (first := self._repeatable_outputs()) is None:
            if reference.has_state:
                raise ProblemError(
                    "the problem's Model gives different outputs for the same inputs and state; "
                    "take its dropout or other chance out"
                )
            reference.keep_state()
        others = (self._draw(f"other {each}", each) for each in _CORNERS[1:3])
        is_constant = not any(map(partial(self._differ, first), others))
        if is_constant:
            self._warn("The problem's output ignores its input, so passing says little")
        if not is_finite(first):
            self._warn("The problem's own output is not finite")
        del first
        is_copy = _is_copy(self._draw(f"other {SIGNED}", SIGNED))
        self._needs_no_work, self._knows_problem = is_constant or is_copy, True

    def _repeatable_outputs(self) -> Sequence[Tensor] | None:
        sample = self._draw("first", Variation())
        differs = self._differ(self.reference.outputs_for(sample.inputs), sample)
        return None if differs else sample.outputs

    def _warn(self, warning: str) -> None:
        self.warnings += [warning] * (warning not in self.warnings)

    def _differ(self, outputs: Sequence[Tensor], sample: Sample) -> bool:
        """It adds nothing to the figures."""
        forms = ([each.layout for each in side] for side in (outputs, sample.outputs))
        comparison = self._new_comparison()
        return bool(mismatch_in_form(*forms) or comparison.mismatch(outputs, sample.outputs))

    def _new_comparison(self) -> Comparison:
        options = self._options
        return Comparison(options.rtol, options.atol, allows_tf32=options.allow_tf32)

    def _outputs_for(self, sample: Sample, purpose: Purpose = "check") -> list[Tensor]:
        return self.candidate.outputs_of(self._call(sample, purpose), sample.outputs)

    def _call(self, sample: Sample, purpose: Purpose) -> Call:
        self.calls += 1
        return self.candidate.call(sample.inputs, purpose)

    def _draw(self, name: str, variation: Variation) -> Sample:
        return self.reference.sample(derived(self._seed, name), variation)


def _is_one_value(tensor: Tensor) -> bool:
    is_same = ((chunk == tensor.values.flat[0]).all() for (chunk,) in chunks_of(tensor))
    return tensor.layout.elements > 1 and all(is_same)


def _is_copy(sample: Sample) -> bool:
    given = [each.content for each in sample.inputs.tensors]
    return sample.variation.signed and all(each.content in given for each in sample.outputs)
