"""The hardware check of training: the GPU preset, on a model that is made on the spot."""

import importlib.util
import math
import pkgutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from backend.training.checkpoints import Manifest, RunFolder
from backend.training.recipe import GPU_PRESET, Recipe, missing_libraries
from benchmarks.gpu_check.row import NO_GPU, NOT_INSTALLED, NamedChecks, Row
from verification.cuda.gpu import Gpu

_PROMPT = "Write a plan."


def training_checks(gpu: Gpu | None) -> NamedChecks:
    def check() -> Row:
        if not gpu or set(missing_libraries()) - {"trl"}:
            return Row("", NOT_INSTALLED if gpu else NO_GPU, True)
        with gpu.alone(), redirect_stdout(sys.stderr):
            return Row("", check_training(on_gpu=True), True)

    yield "a tiny model", check


def check_training(*, on_gpu: bool) -> str:
    """Returns what ran, and raises if any of it fails."""
    import torch

    from backend.training.policy import card_of, generate, load_policy, peak_memory_bytes

    has = {name: bool(importlib.util.find_spec(name)) for name in ("bitsandbytes", "trl")}
    with tempfile.TemporaryDirectory() as folder:
        base = pkgutil.resolve_name("tests.tiny_model:make_untrained_model")(Path(folder, "base"))
        quantization = "nf4" if has["bitsandbytes"] else "none"
        recipe = replace(
            GPU_PRESET, on_gpu=on_gpu, model=str(base), quantization=quantization, max_tokens=16
        )
        model, tokenizer = load_policy(recipe, None)
        generate(model, tokenizer, [_PROMPT] * 4, 16)
        tokens = tokenizer([_PROMPT], return_tensors="pt")["input_ids"].to(model.device)
        optimizer, losses = (
            torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], 1e-2),
            [],
        )
        for _ in range(10):
            (loss := model(tokens, labels=tokens).loss).backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
        if not losses[-1] < losses[0]:
            raise AssertionError(f"the loss does not fall: {losses}")
        card, peak = card_of(model), peak_memory_bytes(model) / 2**20
        grpo = _two_chunks(recipe, RunFolder(Path(folder, "run"))) if has["trl"] else "no TRL"
    return f"{card['precision']} on {card['device']}: LoRA learns, {peak:,.0f} MB; {grpo}"


def _two_chunks(recipe: Recipe, folder: RunFolder) -> str:
    from backend.training.protocol import TrainerConfig
    from backend.training.trainer import Training

    for last_step in (1, 2):
        manifest = folder.manifest or Manifest(recipe.model, "", "code", seed=0)
        Training(
            TrainerConfig(recipe, folder, manifest, [_PROMPT], [], 1, last_step, False), _ByLength()
        ).run()
    weights = {path.read_bytes() for path in folder.path.glob("step-*/adapter_model.safetensors")}
    if len(weights) < 2:
        raise AssertionError("GRPO leaves the weights as they were")
    return f"GRPO saves and resumes, to step {folder.manifest and folder.manifest.step}"


class _ByLength:
    """Stands in for the job. The reward only has to differ within a group."""

    def judge(self, completions: Sequence[str]) -> list[float | None]:
        return [float(len(each)) for each in completions]

    def record(self, stage: Any, number: int, metrics: Mapping[str, float]) -> None:
        if not all(map(math.isfinite, metrics.values())):
            raise AssertionError(f"step {number} is not finite: {metrics}")

    def __getattr__(self, method: str) -> Any:
        return lambda *_: None
