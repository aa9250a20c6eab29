"""Who may ask for what. The admin, at a command line, may ask for anything."""

from collections.abc import Collection
from dataclasses import dataclass

from backend.catalog import task_named
from backend.service.access import PASSWORD, READ_ONLY, has_password, is_read_only
from verification.sandbox import confinement

# The job kinds that a visitor may ask for, with the options that they may set beside the task's.
# Nothing here can send a key to a URL, upload a model, run code unconfined or spend money.
_ALLOWED = {
    "evaluate": "seed author",
    "agent": "author",
    "optimize": """proposer seconds only_given provider base_url model adapter request_seconds
        retries max_attempts samples target_speedup temperature max_tokens token_budget prompt
        profile patience no_memory author""",
    "baselines": "",
    "profile": "candidate csv",
    "explore": "arch stage_seconds onnx problem_file set",
    "check": "arch no_races profile estimate_for seed seconds",
    "dataset": "count",
    "train": """name action model preset chunk_steps auto_continue max_steps minutes target_cycles
        warm_start data warm_steps generations learning_rate max_tokens quantization lora_rank
        lora_alpha eval_samples seed""",
    "tune": """name base data adapter epochs probe formats quant lora_rank lora_alpha learning_rate
        accumulation max_length probe_tokens""",
}


@dataclass(frozen=True)
class Visitor:
    """Somebody who asks through a page or a server."""

    is_remote: bool
    knows_password: bool = False
    can_write_store: bool = True

    @property
    def refusal(self) -> str | None:
        """Why they can only look. Running a kernel is running code."""
        if not self.can_write_store:
            return "Read-only: the store cannot be written. This shows it as it was at the start."
        if is_read_only():
            return "Read-only: this dashboard starts and stops nothing."
        if self.is_remote and not confinement().active:
            return "Read-only: this machine has no sandbox, so only its own browser can run jobs."
        if has_password() and not self.knows_password:
            return "Read-only until you give the operator's password."
        if self.is_remote and not has_password():
            return f"Read-only: only a browser at 127.0.0.1 can run jobs, unless {PASSWORD} is set."
        return None


@dataclass(frozen=True)
class Agent(Visitor):
    """The admin started its server, so it needs no password. Otherwise it counts as remote."""

    is_remote: bool = True

    @property
    def refusal(self) -> str | None:
        if is_read_only():
            return f"nothing can be run, as {READ_ONLY} is set"
        return None if confinement().active else "an agent's code runs only in a sandbox"


def allowed_options(kind: str, task: str) -> Collection[str] | None:
    """The options that a visitor may set. None if they may not ask for this kind of job."""
    if kind not in _ALLOWED:
        return None
    return {*_ALLOWED[kind].split(), *(option.name for option in task_named(task).options)}
