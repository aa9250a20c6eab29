"""The trainer's process: warm start, assessment, GRPO in chunks, and a last kernel."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import transformers
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from backend.training.exploration import is_rising
from backend.training.policy import card_of, generate, load_policy, uses_bfloat16
from backend.training.protocol import Supervisor, TrainerConfig
from backend.training.step_meter import StepMeter
from storage.records import Stage

_KL_WEIGHT = 0.01
_WARM_BATCH, _WARM_TOKENS = 4, 4096
_PROMPT_ROWS = 240


class Training:
    def __init__(self, config: TrainerConfig, supervisor: Supervisor) -> None:
        self.config, self.supervisor = config, supervisor
        self.judging_seconds = 0.0
        self._recipe, self._step = config.recipe, config.manifest.step
        transformers.set_seed(self._seed)
        self._model, self._tokenizer = load_policy(self._recipe, config.folder.latest)

    @property
    def _seed(self) -> int:
        return self.config.manifest.seed % 2**31

    def run(self) -> None:
        self.supervisor.describe(card_of(self._model))
        if self.config.folder.latest is None:
            if self.config.warm_start:
                self._warm_start()
            self._model.save_pretrained(first := self.config.folder.unfinished / "start")
            self.seal(first, 0)
        if self.config.assesses_first:
            self._assess()
            self.follow_greedy_plan(0)
        if self._step < self.config.last_step and not self.supervisor.should_end():
            self._reinforce()
        if not self.supervisor.is_stopped():
            if self._step or not self.config.assesses_first:
                self._assess()
            self.supervisor.begin(Stage.FINAL)
            self._sample(Stage.FINAL, self._step, self.config.prompts[:1])

    def follow_greedy_plan(self, step: int) -> None:
        """Code is too long to write once more at every step."""
        if self._recipe.action == "plan" and not self.supervisor.is_stopped():
            self._sample(Stage.FINAL, step, self.config.prompts[:1])

    def seal(self, written: Path, step: int) -> None:
        self.config.folder.seal(written, replace(self.config.manifest, step=step, saved_at=0))
        self._step = step
        self.supervisor.saved()

    def _warm_start(self) -> None:
        self.supervisor.begin(Stage.WARM_START)
        rows = [{"prompt": chat[:-1], "completion": chat[-1:]} for chat in self.config.warm_start]
        config = SFTConfig(
            max_steps=self._recipe.warm_steps,
            learning_rate=self._recipe.warm_learning_rate,
            warmup_steps=self._recipe.warm_steps // 10,
            max_length=_WARM_TOKENS,
            **self._common_settings(_WARM_BATCH),
        )
        self._trainer(SFTTrainer, config, rows, _Reporter(self, Stage.WARM_START)).train()

    def _reinforce(self) -> None:
        def verified_reward(completions: list[Any], **_: Any) -> list[float | None]:
            started = time.monotonic()
            rewards = self.supervisor.judge([each[-1]["content"] for each in completions])
            self.judging_seconds += time.monotonic() - started
            return rewards

        self.supervisor.begin(Stage.GRPO)
        recipe, prompts = self._recipe, islice(cycle(self.config.prompts), _PROMPT_ROWS)
        config = GRPOConfig(
            max_steps=self.config.last_step,
            learning_rate=recipe.learning_rate,
            lr_scheduler_type="constant",  # A schedule would depend on where the chunks end.
            num_generations=recipe.generations,
            max_completion_length=recipe.max_tokens,
            beta=_KL_WEIGHT,
            entropy_coef=recipe.entropy_bonus,
            top_entropy_quantile=recipe.top_entropy_quantile,
            min_p=recipe.min_p,
            **self._common_settings(recipe.generations),
        )
        rows = [{"prompt": [{"role": "user", "content": each}]} for each in prompts]
        trainer = self._trainer(
            GRPOTrainer, config, rows, _Chunks(self), reward_funcs=verified_reward
        )
        trainer.add_callback(_Exploration(trainer))
        trainer.train(resume_from_checkpoint=str(self.config.folder.latest) if self._step else None)

    def _assess(self) -> None:
        if count := self._recipe.eval_samples:
            self.supervisor.begin(Stage.ASSESSMENT)
            prompts = list(islice(cycle(self.config.prompts), count))
            self._sample(Stage.ASSESSMENT, self._step, prompts)

    def _sample(self, stage: Stage, step: int, prompts: Sequence[str]) -> None:
        started, recipe, greedy = time.monotonic(), self._recipe, stage is Stage.FINAL
        policy = self._model, self._tokenizer
        texts = generate(*policy, prompts, recipe.max_tokens, greedy=greedy, min_p=recipe.min_p)
        metrics = {"gpu_seconds": time.monotonic() - started} if recipe.on_gpu else {}
        self.supervisor.judge(texts)
        self.supervisor.record(stage, step, metrics | {"seconds": time.monotonic() - started})

    def _common_settings(self, batch: int) -> dict[str, Any]:
        """Long sequences go through one at a time, as their logits fill the memory."""
        at_once = batch if self._recipe.action == "plan" else 1
        return {
            "output_dir": str(self.config.folder.unfinished),
            "per_device_train_batch_size": at_once,
            "gradient_accumulation_steps": batch // at_once,
            "use_cpu": not self._recipe.on_gpu,
            "bf16": uses_bfloat16(self._recipe),
            "gradient_checkpointing": self._recipe.on_gpu or at_once == 1,
            "seed": self._seed,
            "logging_steps": 1,
            "save_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
        }

    def _trainer(
        self, kind: Any, config: Any, rows: list[Any], callback: StepMeter, **more: Any
    ) -> Any:
        data = {"train_dataset": Dataset.from_list(rows), "processing_class": self._tokenizer}
        trainer = kind(model=self._model, args=config, callbacks=[callback], **data, **more)
        # On a 4-bit base TRL makes the adapter bfloat16, in which steps of 1e-5 round to nothing.
        for name, weights in self._model.named_parameters():
            if "lora_" in name:
                weights.data = weights.data.float()
        return trainer


class _Reporter(StepMeter):
    def __init__(self, training: Training, stage: Stage) -> None:
        super().__init__()
        self._training, self._stage = training, stage

    def judging_seconds(self) -> float:
        seconds, self._training.judging_seconds = self._training.judging_seconds, 0
        return seconds

    def on_step(self, number: int, metrics: dict[str, float], args: Any) -> None:
        self._training.supervisor.record(self._stage, number, metrics)


class _Chunks(_Reporter):
    """A step is recorded before its checkpoint is saved, so a kill between them leaves no gap."""

    def __init__(self, training: Training) -> None:
        super().__init__(training, Stage.GRPO)

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        """A checkpoint brings its own learning rate back, but this job's is the one that counts."""
        super().on_train_begin(args, state, control)
        groups = parts["optimizer"].param_groups
        for group in groups:
            group["lr"] = group["initial_lr"] = args.learning_rate
        parts["lr_scheduler"].base_lrs = [args.learning_rate] * len(groups)

    def on_step(self, number: int, metrics: dict[str, float], args: Any) -> None:
        super().on_step(number, metrics, args)
        self._training.follow_greedy_plan(number)

    def on_log(
        self, args: Any, state: Any, control: Any, logs: Any = None, model: Any = None, **_: Any
    ) -> None:
        """The trainer logs each step, and then saves or stops if it is told to."""
        super().on_log(args, state, control, logs, model)
        config = self._training.config
        ends = self._training.supervisor.should_end() or state.global_step >= config.last_step
        control.should_training_stop = ends
        control.should_save = ends or state.global_step % config.chunk_steps == 0

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._training.seal(
            Path(args.output_dir, f"checkpoint-{state.global_step}"), state.global_step
        )


class _Exploration(transformers.TrainerCallback):  # type: ignore[misc]
    """It goes by the trainer's own log, which a checkpoint brings back."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        rewards = [each.get("reward", math.nan) for each in state.log_history]
        explores = is_rising([each for each in rewards if math.isfinite(each)])
        self._trainer.entropy_coef = args.entropy_coef if explores else 0
