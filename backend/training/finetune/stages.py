"""The stages of a tune. Each writes into the folder that it is given, and returns its facts."""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from backend.runtime.context import JobContext
from backend.runtime.errors import JobFailedError
from backend.training.finetune.folder import Finished
from backend.training.finetune.plan import ADAPTER_FILES, Plan
from backend.training.finetune.report import ADAPTER, MERGED, describe_attempt, monitor_name
from backend.training.finetune.stage_runner import StageRunner, ToolError
from backend.training.finetune.tools import npu_note, runs_as
from backend.training.recorder import Recorder
from backend.training.scorer import Scorer
from storage.records import Stage as StepKind
from verification.core.errors import InputError

Facts = dict[str, Any]

_FIRST_INPUT = "Q4_K_M"


@dataclass(frozen=True)
class Stage:
    name: str
    work: Callable[[Path], Facts]
    inputs: object
    """Its own settings, as JSON data."""
    after: str = ""
    """The stage whose files it reads."""


@dataclass
class Stages:
    context: JobContext
    plan: Plan
    runner: StageRunner
    done: Mapping[str, Finished]
    advance: Callable[[float], None]

    def all(self) -> list[Stage]:
        plan, options = self.plan, self.plan.options
        asking = plan.probes, options.probe_tokens
        stages = [
            Stage("data", self._check_data, [plan.base, plan.chats, options.max_length]),
            Stage("train", self._copy_adapter if plan.adapter else self._train, None),
            Stage("merge", self._merge, None, "train"),
            Stage("probe", self._probe, asking, "merge"),
            Stage("f16", self._convert, None, "merge"),
            Stage("quantize", self._quantize, options.quant, "f16"),
            Stage("probe_gguf", self._probe_gguf, asking, "quantize"),
        ]
        if plan.converter:
            stages.append(Stage("q4nx", self._q4nx, str(plan.converter.root), "f16"))
        return stages

    def _check_data(self, out: Path) -> Facts:
        plan, most = self.plan, self.plan.options.max_length
        chats = dict(zip(plan.places, plan.chats, strict=True))
        rows: Facts = self.runner.call("modelling:measure_rows", plan.base, chats, most)
        if not plan.adapter and len(rows["left_out"]) == rows["rows"]:
            raise JobFailedError(
                f"no row's answer begins within {most:,} tokens; set --max-length "
                f"{rows['longest_tokens']}"
            )
        if not plan.adapter:
            late = len(rows["left_out"])
            self.context.log(
                f"{rows['rows']:,} rows; {rows['cut_off']:,} are cut off at {most:,} tokens."
                + f" {late:,} are left out, as their answers begin after that." * bool(late)
                + f" {plan.excluded_rows:,} more have the weight 0." * bool(plan.excluded_rows)
            )
        return rows | {"base": self.runner.call("modelling:inspect_base", plan.base)}

    def _train(self, out: Path) -> Facts:
        plan, left_out = self.plan, set(self.done["data"].facts["left_out"])
        recorder = Recorder(self.context, monitor_name(plan.name), None)

        def watch(what: str, *told: Any) -> None:
            if what == "describe":
                return recorder.describe(*told)
            number, steps, metrics = told
            recorder.add(StepKind.WARM_START, number, metrics)
            self.advance(number / steps)
            self.context.message = f"training, step {number} of {steps}: loss {metrics['loss']:.3f}"
            return None

        chats = [chat for place, chat in enumerate(plan.chats) if place not in left_out]
        longest = self.done["data"].facts["longest_tokens"]
        request = plan.recipe, plan.options, chats, longest, out / ADAPTER
        facts: Facts = self.runner.call("modelling:train", *request, watch=watch)
        return facts

    def _copy_adapter(self, out: Path) -> Facts:
        assert self.plan.adapter
        (out / ADAPTER).mkdir()
        for name in ADAPTER_FILES:
            shutil.copyfile(self.plan.adapter / name, out / ADAPTER / name)
        return {}

    def _merge(self, out: Path) -> Facts:
        self.runner.call("modelling:merge", self.plan.base, self._file(ADAPTER), out / MERGED)
        return {}

    def _probe(self, out: Path) -> Facts:
        plan, facts = self.plan, {}
        for place, (side, model) in enumerate(
            {"base": plan.base, "tuned": self._file(MERGED)}.items()
        ):
            self.advance(place / 2)
            request = str(model), plan.probes, plan.options.probe_tokens
            facts[side] = self._judged(self.runner.call("modelling:answer", *request))
        return {"questions": [chat[-1]["content"] for chat in plan.probes], **facts}

    def _convert(self, out: Path) -> Facts:
        flags = (
            "--outtype",
            "f16",
            "--outfile",
            out / self.plan.gguf("f16"),
            "--model-name",
            self.plan.name,
        )
        command: list[Any] = [
            sys.executable,
            "-B",
            self.plan.llama_cpp.script,
            self._file(MERGED),
            *flags,
        ]
        self.runner.run("convert_hf_to_gguf", command)
        return {}

    def _quantize(self, out: Path) -> Facts:
        kind = self.plan.options.quant
        types = self.runner.call("modelling:tensor_types", self._quantized(out, kind))
        self.context.log(
            f"It holds {', '.join(f'{count} {name}' for name, count in types.items())}."
        )
        return {"type": kind, "tensor_types": types}

    def _probe_gguf(self, out: Path) -> Facts:
        plan = self.plan
        gguf = self._file(plan.gguf(plan.options.quant))
        texts = self.runner.ask_gguf(
            plan.llama_cpp.server, gguf, plan.probes, plan.options.probe_tokens
        )
        return {"gguf": self._judged(texts)}

    def _q4nx(self, out: Path) -> Facts:
        plan, base, attempts = self.plan, self.done["data"].facts["base"], []
        assert plan.converter
        own_type = plan.converter.own_type(base["family"])
        for title, make_input in {
            _FIRST_INPUT: partial(self._first_input, out),
            f"pure {own_type}": partial(self._quantized, out, own_type, "--pure"),
        }.items():
            attempt = {"input": title, **self._convert_to_q4nx(make_input(), out / "q4nx")}
            for spare in out.glob("*.gguf"):
                spare.unlink()
            attempts.append(attempt)
            self.context.log(describe_attempt(attempt))
            if attempt["passed"]:
                model = runs_as(plan.base, base["family"], base["shape"])
                self.context.log(npu_note(model))
                return {"attempts": attempts, "runs_as": model, "note": npu_note(model)}
        raise JobFailedError(" ".join(map(describe_attempt, attempts)))

    def _convert_to_q4nx(self, gguf: Path, out: Path) -> Facts:
        converter = self.plan.converter
        assert converter
        shutil.rmtree(out, ignore_errors=True)
        try:
            self.runner.run("q4nx", converter.command(gguf, out), converter.root)
        except ToolError as error:
            return {"passed": False, "error": str(error)}
        found: Facts = self.runner.call("q4nx:compare", out / "model.q4nx", self._file(MERGED))
        return found | {"passed": not (found.get("error") or found["failed"])}

    def _first_input(self, out: Path) -> Path:
        is_made = self.plan.options.quant == _FIRST_INPUT
        return (
            self._file(self.plan.gguf(_FIRST_INPUT))
            if is_made
            else self._quantized(out, _FIRST_INPUT)
        )

    def _quantized(self, out: Path, kind: str, *flags: str) -> Path:
        source, made = self._file(self.plan.gguf("f16")), out / self.plan.gguf(kind)
        self.runner.run(
            "llama-quantize", [self.plan.llama_cpp.quantize, *flags, source, made, kind]
        )
        return made

    def _judged(self, texts: Sequence[str]) -> list[Facts]:
        if not (origin := self.plan.origin):
            return [{"text": each} for each in texts]
        try:
            scores = Scorer(
                origin.task, origin.settings, origin.action, self.context.executor
            ).score(texts)
        except InputError as error:
            unjudged = {"status": "not_evaluated", "reward": None, "message": str(error)}
            return [{"text": each, **unjudged} for each in texts]
        return [
            {
                "text": each.text,
                "status": each.evaluation.verdict.status.value if each.evaluation else "no_code",
                "reward": each.reward,
                "message": each.message,
            }
            for each in scores
        ]

    def _file(self, name: str) -> Path:
        return self.plan.folder.path / name
