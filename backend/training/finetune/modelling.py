"""The stages that need PyTorch. They run in a process of their own."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from gguf import GGUFReader
from peft import PeftModel, get_peft_model_state_dict, load_peft_weights

from backend.runtime.errors import JobFailedError
from backend.training.chat_data import Chat
from backend.training.finetune.options import TuneOptions
from backend.training.policy import card_of, generate, load_policy, uses_bfloat16
from backend.training.recipe import Recipe
from backend.training.step_meter import StepMeter

Report = Callable[..., None]

_SEED, _TOKENS_AT_ONCE = 0, 1024


def inspect_base(base: str) -> dict[str, Any]:
    """From its configuration alone, so that no weights are fetched."""
    config = _loaded(transformers.AutoConfig, base)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    sizes = ("hidden_size", "num_hidden_layers", "vocab_size")
    return {
        "family": config.model_type,
        "parameters": model.num_parameters(),
        "shape": [getattr(config, name, 0) for name in sizes],
    }


def measure_rows(base: str, chats: Mapping[str, Chat], max_length: int) -> dict[str, Any]:
    """They come by their places in the file."""
    tokenizer = _loaded(transformers.AutoTokenizer, base)
    if not tokenizer.chat_template:
        raise JobFailedError(f"{base} has no chat template; use an instruction-tuned model")
    lengths = []
    for place, chat in chats.items():
        try:
            whole = tokenizer.apply_chat_template(chat)["input_ids"]
            asked = tokenizer.apply_chat_template(chat[:-1], add_generation_prompt=True)[
                "input_ids"
            ]
        except Exception as error:  # A template raises what it likes.
            raise JobFailedError(f"the chat template of {base} refuses {place}: {error}") from None
        lengths.append((len(asked), len(whole)))
    return {
        "rows": len(chats),
        "longest_tokens": max((whole for _, whole in lengths), default=0),
        "cut_off": sum(whole > max_length for _, whole in lengths),
        "left_out": [place for place, (asked, _) in enumerate(lengths) if asked >= max_length],
    }


def train(
    recipe: Recipe,
    options: TuneOptions,
    chats: Sequence[Chat],
    longest: int,
    out: Path,
    report: Report,
) -> dict[str, Any]:
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    recipe = replace(recipe, on_gpu=torch.cuda.is_available())
    transformers.set_seed(_SEED)
    model, tokenizer = load_policy(recipe, None)
    steps = options.epochs * math.ceil(len(chats) / options.accumulation)
    report("describe", card_of(model))

    class Reporter(StepMeter):
        def on_step(self, number: int, metrics: dict[str, float], args: Any) -> None:
            report("record", number, steps, metrics)

    # Short rows go through together, which is quicker and gives the same gradient.
    divisors = (n for n in range(1, options.accumulation + 1) if options.accumulation % n == 0)
    at_once = max(n for n in divisors if n == 1 or n * longest <= _TOKENS_AT_ONCE)
    config = SFTConfig(
        output_dir=str(out),
        num_train_epochs=options.epochs,
        learning_rate=options.learning_rate,
        warmup_steps=steps // 20,
        max_length=options.max_length,
        per_device_train_batch_size=at_once,
        gradient_accumulation_steps=options.accumulation // at_once,
        gradient_checkpointing=recipe.on_gpu,
        use_cpu=not recipe.on_gpu,
        bf16=uses_bfloat16(recipe),
        seed=_SEED,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    rows = Dataset.from_list([{"prompt": chat[:-1], "completion": chat[-1:]} for chat in chats])
    trainer = SFTTrainer(
        model, config, train_dataset=rows, processing_class=tokenizer, callbacks=[Reporter()]
    )
    trainer.train()
    if not all(weights.isfinite().all() for weights in model.parameters() if weights.requires_grad):
        raise JobFailedError("training diverged; lower --learning-rate")
    model.save_pretrained(out)
    (out / "README.md").unlink(missing_ok=True)  # PEFT's blank form for a model card.
    losses = [each["loss"] for each in trainer.state.log_history if "loss" in each]
    return {"steps": steps, "first_loss": losses[0], "last_loss": losses[-1]}


def merge(base: str, adapter: Path, out: Path) -> None:
    """Merge in float16, like the GGUF. bfloat16 would round much of a small adapter away."""
    model = _loaded(transformers.AutoModelForCausalLM, base, dtype=torch.float16)
    tuned = PeftModel.from_pretrained(model, adapter)
    # PEFT only warns of these, and the plain base would be exported.
    wanted = get_peft_model_state_dict(tuned, save_embedding_layers=False).keys()
    held = load_peft_weights(str(adapter), "cpu").keys()
    if strays := (wanted - held) | {name for name in held - wanted if "lora_" in name}:
        raise JobFailedError(
            f"the adapter does not fit {base}: {len(strays)} tensors are missing or have no place, "
            f"such as {min(strays)}"
        )
    tuned.merge_and_unload(safe_merge=True).save_pretrained(out)
    _save_tokenizer(base, out)


def save_without_weights(base: str, out: Path) -> None:
    _loaded(transformers.AutoConfig, base).save_pretrained(out)
    _save_tokenizer(base, out)


def _save_tokenizer(base: str, out: Path) -> None:
    _loaded(transformers.AutoTokenizer, base).save_pretrained(out)
    # llama.cpp reads a SentencePiece vocabulary only from this file, which is not saved again.
    own = transformers.utils.cached_file(
        base, "tokenizer.model", _raise_exceptions_for_missing_entries=False
    )
    if own:
        (out / "tokenizer.model").write_bytes(Path(own).read_bytes())


def answer(model_name: str, probes: Sequence[Chat], max_tokens: int) -> list[str]:
    on_gpu = torch.cuda.is_available()
    how = {"dtype": "auto", "device_map": {"": 0}} if on_gpu else {"dtype": torch.float32}
    model = _loaded(transformers.AutoModelForCausalLM, model_name, **how)
    tokenizer = _loaded(transformers.AutoTokenizer, model_name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return [generate(model, tokenizer, [each], max_tokens, greedy=True)[0] for each in probes]


def _loaded(kind: Any, name: str, **how: Any) -> Any:
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **how)
    except (OSError, ValueError) as error:
        raise JobFailedError(f"cannot load {name}: {' '.join(str(error).split())[:400]}") from None


def tensor_types(path: Path) -> dict[str, int]:
    """A type such as Q4_K_M is a mix, and falls back to others where a width does not fit."""
    return dict(Counter(each.tensor_type.name for each in GGUFReader(path).tensors).most_common())
