"""The `vliw` task's files and search, and how its programs are written out."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from backend.tasks.kit import Prompter, ReadArtifact, Search, Space, TaskKit
from backend.tasks.vliw import variant_in_words
from backend.tasks.vliw.compiler.lifting.steps import NotLiftableError, bundles_of_steps
from backend.tasks.vliw.compiling import CompilingTask
from backend.tasks.vliw.improvements import IMPROVEMENT_FILE, Improvements, source_name
from backend.tasks.vliw.plans import PLAN_FILE, VliwPlans
from backend.tasks.vliw.prompt import prompter_for
from backend.tasks.vliw.superoptimizing import superoptimize_plan
from verification.core.candidate import Candidate, clean_code
from verification.core.errors import InputError
from verification.core.local_files import main_module, read_with_local_imports
from verification.tasks.vliw.build import opening_bracket, parse_program
from verification.tasks.vliw.options import VliwOptions
from verification.tasks.vliw.shape import Shape
from verification.tasks.vliw.task import PROGRAM_ARTIFACT, VliwTask, starters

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


class _Search(Search):
    plans: VliwPlans = VliwPlans()

    def __init__(self, options: VliwOptions) -> None:
        self.superoptimize = partial(superoptimize_plan, options)

    def levels(self) -> Mapping[str, Space]:
        return self.plans.levels()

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


class VliwKit(TaskKit):
    task: VliwTask
    uploads = "A builder with the modules that it imports, a program or a plan"

    def __init__(self, options: VliwOptions) -> None:
        self.task, self.search = CompilingTask(options), _Search(options)
        self.exporters = {"program.json": _as_json, "perf_takehome.py": self._as_builder}

    @cached_property
    def prompter(self) -> Prompter:
        return prompter_for(self.task)

    @property
    def workload(self) -> str:
        return variant_in_words(self.task.variant)

    def starters(self) -> Mapping[str, Candidate]:
        return {**starters(), "Compiler plan (all off)": VliwPlans().candidate_with({})}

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
        if IMPROVEMENT_FILE in files:
            return Candidate(IMPROVEMENT_FILE, files)
        return Candidate(main_module(files, "KernelBuilder"), files)

    def name_for(self, text: str) -> str:
        names = {"[": PROGRAM_ARTIFACT, "{": PLAN_FILE, "": "perf_takehome.py"}
        return names[opening_bracket(clean_code(text))]

    def warm_up(self) -> None:
        VliwTask(VliwOptions(shape=Shape(0, 1, 1))).evaluate(Candidate.of(PROGRAM_ARTIFACT, "[]"))

    def compile_ahead(self) -> None:
        plan = Candidate.of(PLAN_FILE, '{"schedule": true, "repack": true}')
        CompilingTask(VliwOptions(shape=Shape(1, 2, 2))).evaluate(plan)

    def _as_builder(self, read: ReadArtifact) -> bytes:
        lines = "".join(
            f"    {_with_tuples(bundle)!a},\n" for bundle in json.loads(read(PROGRAM_ARTIFACT))
        )
        return _STANDALONE_BUILDER.format(self.task.options.shape, lines).encode()


def _as_json(read: ReadArtifact) -> bytes:
    bundles = json.loads(read(PROGRAM_ARTIFACT))
    return ("[\n" + ",\n".join(map(json.dumps, bundles)) + "\n]\n").encode()


def _with_tuples(bundle: dict[str, object]) -> dict[str, object]:
    return {
        engine: [tuple(slot) if isinstance(slot, list) else slot for slot in slots]
        if isinstance(slots, list)
        else slots
        for engine, slots in bundle.items()
    }
