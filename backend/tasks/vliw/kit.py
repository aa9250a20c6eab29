"""The `vliw` task's plans, and how its programs are written out."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from backend.tasks.kit import Exporter, ReadArtifact, Space, TaskKit
from backend.tasks.vliw.compiler.ir import CompileError
from backend.tasks.vliw.compiler.lifting.steps import NotLiftableError, bundles_of_steps
from backend.tasks.vliw.compiler.pipeline import compile_kernel
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.improvements import IMPROVEMENT_FILE, Improvement, Improvements, source_name
from backend.tasks.vliw.plans import PLAN_FILE, VliwPlans
from backend.tasks.vliw.prompt import VliwCoach
from backend.tasks.vliw.tree_walk import tree_walk
from verification.core.candidate import Candidate, clean_code
from verification.core.errors import InputError
from verification.core.local_imports import main_file, read_with_local_imports
from verification.core.task import RejectedError, StageLog
from verification.core.verdict import Status, Verdict
from verification.sandbox import SandboxError
from verification.tasks.vliw.build import opening_bracket, parse_json, parse_program
from verification.tasks.vliw.options import VliwOptions
from verification.tasks.vliw.scoring import Progress
from verification.tasks.vliw.shape import Shape
from verification.tasks.vliw.task import PROGRAM_ARTIFACT, VliwTask

_STANDALONE_BUILDER = '''\
"""Compiled by KernelForge for height {0.height}, batch {0.batch} and {0.rounds} rounds.

The challenge's authors ask that solutions not be published.
"""

from problem import DebugInfo


class KernelBuilder:
    def __init__(self):
        self.instrs = []

    def debug_info(self):
        return DebugInfo(scratch_map={{}})

    def build_kernel(self, forest_height, n_nodes, batch_size, rounds):
        if (forest_height, batch_size, rounds) != ({0.height}, {0.batch}, {0.rounds}):
            raise ValueError("this program was compiled for the shape {0}")
        self.instrs = PROGRAM


PROGRAM = [
{1}]
'''


class VliwKit(TaskKit):
    task: VliwTask
    plans = VliwPlans()
    subject = "vliw"
    uploads = "A builder with the modules that it imports, a program or a plan"

    def __init__(self, options: VliwOptions) -> None:
        self.task = VliwTask(options)
        self.coach = VliwCoach(self.task)
        self._options, self._shape = options, options.shape

    @property
    def exporters(self) -> Mapping[str, Exporter]:
        return {"program.json": self._as_json, "perf_takehome.py": self._as_builder}

    def starters(self) -> Mapping[str, Candidate]:
        return {**self.task.starters(), "Compiler plan (all off)": self.plans.candidate_with({})}

    def read(self, path: Path) -> Candidate:
        candidate = read_with_local_imports(path, provided={"problem"})
        if (source := source_name(candidate)) and source != path.name:
            files = read_with_local_imports(path.with_name(source), provided={"problem"}).files
            return Candidate(candidate.entry, {**files, **candidate.files})
        return candidate

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        files = {name: text for name, text in files.items() if name != "problem.py"}
        if not files:
            message = "problem.py is supplied by KernelForge; upload the file with your builder"
            raise InputError(message)
        return Candidate(IMPROVEMENT_FILE if IMPROVEMENT_FILE in files else main_file(files), files)

    def name_for(self, text: str) -> str:
        names = {"[": PROGRAM_ARTIFACT, "{": PLAN_FILE, "": "perf_takehome.py"}
        return names[opening_bracket(clean_code(text))]

    def spaces(self, given: Candidate | None) -> Sequence[Space]:
        return [self.plans.space_from(given)]

    def spaces_around(self, given: Candidate, read: ReadArtifact) -> Sequence[Space]:
        if self.plans.is_plan(given):
            return ()
        try:
            bundles_of_steps(parse_program(read(PROGRAM_ARTIFACT).decode(), given.entry))
        except NotLiftableError as error:
            raise InputError(f"{given.entry} is left as it is: it {error}.") from None
        return [Improvements(given)]

    def lower(self, candidate: Candidate) -> Candidate | Verdict:
        if opening_bracket(candidate.code) != "{":
            return candidate
        log, progress = StageLog(), Progress.NOTHING
        model: type[Plan | Improvement] = Plan if self.plans.is_plan(candidate) else Improvement
        try:
            fields = parse_json(candidate.code, candidate.entry)
            progress = Progress.PARSES
            orders = model.model_validate(fields)
            progress = Progress.DEFINES_BUILDER
            if isinstance(orders, Improvement):
                program = orders.program(candidate, self._options)
            else:
                program = compile_kernel(
                    tree_walk(self._shape, with_indices=self._options.with_indices), orders
                )
            return Candidate.of(PROGRAM_ARTIFACT, json.dumps(program, separators=(",", ":")))
        except SandboxError as error:
            return self.task.not_evaluated(str(error))
        except NotLiftableError as error:
            rejection = RejectedError(
                Status.BUILD_ERROR, f"the program cannot be improved: it {error}"
            )
        except RejectedError as error:
            rejection = error
        except ValidationError as error:
            rejection = RejectedError(Status.BUILD_ERROR, _explain(error, candidate.entry, model))
        except CompileError as error:
            rejection = RejectedError(Status.BUILD_ERROR, f"this plan does not compile: {error}")
        return self.task.rejected(rejection, progress, log)

    def levels(self) -> Mapping[str, Space]:
        return self.plans.levels()

    def warm_up(self) -> None:
        VliwTask(VliwOptions(shape=Shape(0, 1, 1))).evaluate(Candidate.of(PROGRAM_ARTIFACT, "[]"))

    def _as_json(self, read: ReadArtifact) -> bytes:
        bundles = json.loads(read(PROGRAM_ARTIFACT))
        return ("[\n" + ",\n".join(map(json.dumps, bundles)) + "\n]\n").encode()

    def _as_builder(self, read: ReadArtifact) -> bytes:
        lines = "".join(
            f"    {_with_tuples(bundle)!a},\n" for bundle in json.loads(read(PROGRAM_ARTIFACT))
        )
        return _STANDALONE_BUILDER.format(self._shape, lines).encode()


def _explain(error: ValidationError, file: str, model: type[BaseModel]) -> str:
    first = error.errors()[0]
    name = first["loc"][0] if first["loc"] else ""
    if first["type"] == "extra_forbidden":
        subject = "a plan" if model is Plan else "an improvement"
        return f"{file}: {subject} has no {name!a}; it has {', '.join(model.model_fields)}"
    return f"{file}: {name}: {first['msg']}"


def _with_tuples(bundle: dict[str, object]) -> dict[str, object]:
    return {
        engine: [tuple(slot) if isinstance(slot, list) else slot for slot in slots]
        if isinstance(slots, list)
        else slots
        for engine, slots in bundle.items()
    }
