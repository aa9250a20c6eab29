"""The `vliw` task with the compiler in front of it, so that a plan is a candidate too."""

import json

from pydantic import BaseModel, ValidationError

from backend.tasks.vliw.compiler.ir import CompileError
from backend.tasks.vliw.compiler.lifting.steps import NotLiftableError
from backend.tasks.vliw.compiler.pipeline import compile_kernel
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.improvements import Improvement
from backend.tasks.vliw.plans import VliwPlans
from backend.tasks.vliw.tree_walk import tree_walk
from verification.core.candidate import Candidate
from verification.core.task import Findings, RejectedError
from verification.core.verdict import Status
from verification.tasks.vliw.build import opening_bracket, parse_json
from verification.tasks.vliw.isa import Program
from verification.tasks.vliw.shape import Progress
from verification.tasks.vliw.task import PROGRAM_ARTIFACT, VliwTask


class CompilingTask(VliwTask):
    def examine(self, candidate: Candidate, findings: Findings) -> tuple[str, float]:
        if opening_bracket(candidate.code) == "{":
            program = json.dumps(self._compile(candidate, findings), separators=(",", ":"))
            candidate = Candidate.of(PROGRAM_ARTIFACT, program)
        return super().examine(candidate, findings)

    def _compile(self, candidate: Candidate, findings: Findings) -> Program:
        options = self.options
        model: type[Plan | Improvement] = Plan if VliwPlans().is_plan(candidate) else Improvement
        try:
            fields = parse_json(candidate.code, candidate.entry)
            findings.fault_reward = Progress.PARSES.value
            plan = model.model_validate(fields)
            findings.fault_reward = Progress.DEFINES_BUILDER.value
            if isinstance(plan, Improvement):
                return plan.program(candidate, options)
            return compile_kernel(tree_walk(options.shape, with_indices=options.with_indices), plan)
        except NotLiftableError as error:
            message = f"the program cannot be improved: it {error}"
        except ValidationError as error:
            message = _explain(error, candidate.entry, model)
        except CompileError as error:
            message = f"this plan does not compile: {error}"
        raise RejectedError(Status.BUILD_ERROR, message)


def _explain(error: ValidationError, file: str, model: type[BaseModel]) -> str:
    first = error.errors()[0]
    name = ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden" and not first["loc"][1:]:
        subject = "a plan" if model is Plan else "an improvement"
        return f"{file}: {subject} has no {name!a}; it has {', '.join(model.model_fields)}"
    return f"{file}: {name}: {first['msg']}"
