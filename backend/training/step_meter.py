"""The base of our trainer callbacks: it measures each step, and hands the figures on."""

import time
from collections.abc import Mapping
from typing import Any

from transformers import TrainerCallback

from backend.training.policy import peak_memory_bytes

_LOGGED = {"loss": "loss", "kl": "kl", "entropy": "entropy", "completions/mean_length": "length"}


class StepMeter(TrainerCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        self._since = time.monotonic()
        self._tokens_before: float | None = None

    def judging_seconds(self) -> float:
        """Since the last step. The model was idle then."""
        return 0

    def figures_in(self, logs: Mapping[str, Any]) -> dict[str, float]:
        return {_LOGGED[key]: float(logs[key]) for key in _LOGGED if logs.get(key) is not None}

    def on_step(self, number: int, metrics: dict[str, float], args: Any) -> None:
        raise NotImplementedError

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._since, self._tokens_before = time.monotonic(), state.num_input_tokens_seen

    def on_log(
        self, args: Any, state: Any, control: Any, logs: Any = None, model: Any = None, **_: Any
    ) -> None:
        if "loss" not in logs:  # An evaluation, or the closing summary.
            return
        metrics = self.figures_in(logs)
        seconds = time.monotonic() - self._since
        working = max(seconds - self.judging_seconds(), 1e-6)
        metrics |= {"seconds": seconds, "peak_memory_bytes": peak_memory_bytes(model)}
        if model.device.type == "cuda":
            metrics["gpu_seconds"] = working
        if tokens := logs.get("num_tokens"):
            metrics["tokens_per_second"] = (tokens - (self._tokens_before or 0)) / working
            self._tokens_before = tokens
        self.on_step(state.global_step, metrics, args)
        self._since = time.monotonic()
