"""The `llm` proposer's options. They are stored with the job, so none of them may hold a key."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from verification.core.errors import InputError
from verification.core.options import choice, file_option, option, switch

PROVIDERS = {
    "auto": "As configured",
    "openai": "OpenAI-compatible",
    "anthropic": "Anthropic",
    "local": "Local Hugging Face model",
}
ADMIN_URL = "operators_url"


def plain_url(text: str) -> str:
    """Its messages never repeat the text, which could hold a password."""
    try:
        parts = urlsplit(text)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not text.isprintable() or " " in text:
        raise InputError("the base URL must look like http://127.0.0.1:8080/v1")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise InputError("the base URL may hold no password or query; keys go in the environment")
    return text.rstrip("/")


@dataclass(frozen=True)
class ModelOptions:
    provider: str = choice("auto", "How the model is reached.", PROVIDERS)
    base_url: str | None = option(None, "The model's endpoint.", parse=plain_url, metavar="URL")
    model: str | None = option(
        None, "The model's name; for a local one, its name or folder.", parse=str, metavar="NAME"
    )
    adapter: str | None = option(
        None, "A LoRA adapter for a local model.", parse=str, metavar="FOLDER"
    )
    request_seconds: float = option(600.0, "How long a reply may take.", above=0, below=86_400)
    retries: int = option(4, "How often a failed request is made again.", above=-1, below=101)
    operators_url: str | None = option(
        None,
        "The base URL, if it came from a command line. It may get a key.",
        parse=plain_url,
        has_flag=False,
    )


@dataclass(frozen=True)
class LoopOptions:
    max_attempts: int = option(3, "How often the model is asked.", above=0, below=10_001)
    samples: int = option(3, "Replies for each attempt.", above=0, below=65)
    target_speedup: float | None = option(
        None, "Stop at this speedup. The default is the task's own target.", parse=float, above=0
    )
    temperature: float = option(0.1, "Of an attempt's first sample; each further one adds 0.1.")
    max_tokens: int = option(8192, "The longest reply.", above=0, below=10**7)
    token_budget: int | None = option(
        None, "Start no attempt once this many tokens are used.", parse=int, above=0
    )
    prompt: Path | None = file_option(
        "Text to use in place of the task's prompt.", "backend.optimize.llm.prompt:read_prompt"
    )
    patience: int = option(
        2, "After so many attempts with no gain, go on from an earlier correct candidate.", above=0
    )
    no_memory: bool = switch("Leave the mistakes of earlier candidates out of the prompts.")
    profile: bool = switch("Run the GPU's profiler on the best code, and pass on what it finds.")

    def __post_init__(self) -> None:
        if not 0 <= self.temperature <= 2:
            raise InputError(f"temperature must be from 0 to 2, not {self.temperature:g}")

    def temperature_of(self, sample: int) -> float:
        """It rises no further than 1, past which most models write noise."""
        return round(min(self.temperature + 0.1 * (sample - 1), max(self.temperature, 1)), 6)
