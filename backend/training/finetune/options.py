"""The options of the `tune` job."""

import re
from dataclasses import dataclass
from pathlib import Path

from backend.training.options import run_name
from verification.core.errors import InputError
from verification.core.options import choice, file_option, option

DEFAULT_BASE = "unsloth/Llama-3.2-1B-Instruct"
GGUF, Q4NX = "gguf", "q4nx"

# Those that llama-quantize makes without an importance matrix.
_TYPES = "Q4_K_M Q4_K_S Q4_0 Q4_1 Q5_K_M Q5_K_S Q5_0 Q5_1 Q6_K Q8_0 Q3_K_L Q3_K_M Q2_K IQ4_XS"


def _formats(text: str) -> str:
    asked = set(re.findall(r"[^\s,;]+", text.lower()))
    if not asked or asked - {GGUF, Q4NX}:
        raise InputError(f"formats must be {GGUF} or {GGUF},{Q4NX}, not {text!r}")
    return ",".join(sorted(asked | {GGUF}))  # Q4NX is made from a GGUF.


@dataclass(frozen=True)
class TuneOptions:
    name: str | None = option(None, "Of the tuned model.", parse=run_name, metavar="NAME")
    base: str | None = option(
        None,
        f"The base model's name or folder. Default: {DEFAULT_BASE}.",
        parse=str,
        metavar="MODEL",
    )
    data: Path | None = file_option(
        "JSONL rows with `messages`.", "backend.training.chat_data:read_chats"
    )
    adapter: str | None = option(
        None,
        "A run of `train`, or an adapter's folder: export it, and skip training.",
        parse=str,
        metavar="RUN|FOLDER",
    )
    epochs: int = option(3, "Passes over the data.", above=0, below=10_001)
    probe: str | None = option(
        None,
        "A question to ask before and after. Default: the data's first.",
        parse=str,
        metavar="TEXT",
    )
    formats: str | None = option(
        None,
        "Default: gguf, and q4nx too if its converter is named.",
        parse=_formats,
        metavar="gguf,q4nx",
    )
    quant: str = choice("Q4_K_M", "The quantized GGUF's type.", {x: x for x in _TYPES.split()})
    lora_rank: int = option(16, "LoRA's r.", above=0, below=1025)
    lora_alpha: int = option(32, "LoRA's alpha.", above=0)
    learning_rate: float = option(2e-4, "At its peak.", above=0, below=1)
    accumulation: int = option(8, "Rows for each step.", above=0, below=4097)
    max_length: int = option(1024, "Tokens of a row. The rest is cut off.", above=7)
    probe_tokens: int = option(256, "The longest answer to a probe.", above=0, below=32_769)


@dataclass(frozen=True)
class ToolOptions:
    """Their code runs unconfined, so only a command line or the environment names them."""

    llama_cpp: str | None = option(None, "A checkout of llama.cpp.", parse=str, metavar="FOLDER")
    converter: str | None = option(
        None, "A checkout of FLM_Q4NX_Converter.", parse=str, metavar="FOLDER"
    )
