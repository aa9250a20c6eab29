"""The model that is trained: a frozen base with a LoRA adapter. It needs no TRL and no store."""

import resource
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model, prepare_model_for_kbit_training

from backend.runtime.errors import JobFailedError
from backend.training.chat_data import Chat
from backend.training.recipe import Recipe

_PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj"]
_DROPOUT = 0.05
_SAMPLES_AT_ONCE = 32


def load_policy(recipe: Recipe, checkpoint: Path | None) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    if recipe.on_gpu and not torch.cuda.is_available():
        raise JobFailedError(
            "this PyTorch cannot use the GPU; install a CUDA build, or use --preset cpu"
        )
    dtype = torch.bfloat16 if uses_bfloat16(recipe) else torch.float32
    how: dict[str, Any] = {"dtype": dtype, "device_map": {"": 0 if recipe.on_gpu else "cpu"}}
    if recipe.quantization == "nf4":
        how["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    trust = {"trust_remote_code": recipe.trust_remote_code}
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            recipe.model, padding_side="left", **trust
        )
        base = transformers.AutoModelForCausalLM.from_pretrained(recipe.model, **how, **trust)
    except (OSError, ValueError) as error:
        raise JobFailedError(
            f"cannot load {recipe.model}: {' '.join(str(error).split())[:400]}"
        ) from None
    if not tokenizer.chat_template:
        raise JobFailedError(f"{recipe.model} has no chat template; use an instruction-tuned model")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    if recipe.quantization == "nf4":
        base = prepare_model_for_kbit_training(base, use_gradient_checkpointing=recipe.on_gpu)
    if checkpoint:
        return PeftModel.from_pretrained(base, checkpoint, is_trainable=True), tokenizer
    has_projections = any(name.endswith("q_proj") for name, _ in base.named_modules())
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        r=recipe.lora_rank,
        lora_alpha=recipe.lora_alpha,
        lora_dropout=_DROPOUT,
        target_modules=_PROJECTIONS if has_projections else "all-linear",
    )
    return get_peft_model(base, lora), tokenizer


def uses_bfloat16(recipe: Recipe) -> bool:
    """Only where the hardware has it. On a CPU that halves a step's time."""
    if recipe.on_gpu:
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # A model that is to be exported keeps its full precision.
    return recipe.action == "plan" and bool(torch.cpu._is_avx512_bf16_supported())


def generate(
    model: Any,
    tokenizer: Any,
    prompts: Sequence[str | Chat],
    max_tokens: int,
    *,
    greedy: bool = False,
    min_p: float | None = None,
) -> list[str]:
    """Sampled as GRPO samples, whatever the model's own defaults."""
    sampling = {
        "do_sample": not greedy,
        "temperature": 1.0,
        "top_k": 0,
        "top_p": 1.0,
        "min_p": min_p,
        "repetition_penalty": 1.0,
    }
    model.eval()
    texts = []
    for start in range(0, len(prompts), _SAMPLES_AT_ONCE):
        chats = [
            [{"role": "user", "content": each}] if isinstance(each, str) else each
            for each in prompts[start : start + _SAMPLES_AT_ONCE]
        ]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        output = model.generate(
            **inputs.to(model.device), max_new_tokens=max_tokens, use_cache=True, **sampling
        )
        texts += tokenizer.batch_decode(
            output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
    return texts


def card_of(model: Any) -> dict[str, Any]:
    """Counted on the model as it is, so a 4-bit one still has its true size."""
    trainable = model.num_parameters(only_trainable=True)
    adapters = sum(each.numel() for name, each in model.named_parameters() if "lora_" in name)
    is_gpu = model.device.type == "cuda"
    return {
        "model": model.config.name_or_path,
        "parameters": model.num_parameters() - adapters + (trainable if adapters else 0),
        "trainable_parameters": trainable,
        "context_length": getattr(model.config, "max_position_embeddings", None),
        "device": torch.cuda.get_device_name(model.device) if is_gpu else "cpu",
        "precision": "4-bit NF4"
        if getattr(model, "is_loaded_in_4bit", False)
        else str(model.dtype).removeprefix("torch."),
    }


def peak_memory_bytes(model: Any) -> int:
    """The GPU's peak if the model is on one, and otherwise this process's."""
    if model.device.type == "cuda":
        return int(torch.cuda.max_memory_allocated(model.device))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
