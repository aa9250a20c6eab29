"""A Hugging Face model on this machine. It lives in a process of its own, which a Stop can kill."""

import asyncio
import functools
from typing import Any

from backend.optimize.llm.model import ModelError, Reply, Request
from backend.runtime.executor import LocalExecutor


class LocalModel:
    def __init__(self, name: str | None, adapter: str | None) -> None:
        self._name, self._adapter = name, adapter
        self._executor = LocalExecutor(quick=True)

    async def complete(self, request: Request) -> Reply:
        future = self._executor.submit(_generate, self._name, self._adapter, request)
        try:
            return await asyncio.wrap_future(future)
        except ChildProcessError as error:
            raise ModelError(f"the model's process failed, perhaps for memory: {error}") from None

    async def close(self) -> None:
        self._executor.close()


def _generate(name: str | None, adapter: str | None, request: Request) -> Reply:
    title = " + ".join(filter(None, (name, adapter)))
    try:
        tokenizer, model = _load(name, adapter)
    except Exception as error:  # Each library has its own, and not all can be pickled.
        raise ModelError(f"cannot load {title}: {' '.join(str(error).split())[:400]}") from None
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": request.prompt}]
        inputs = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_tensors="pt"
        )
    else:
        inputs = tokenizer(request.prompt, return_tensors="pt")
    length = inputs["input_ids"].shape[1]
    context = getattr(model.config, "max_position_embeddings", length + request.max_tokens)
    if length >= context:
        raise ModelError(f"the prompt has {length:,} tokens, and {title} reads only {context:,}")
    most = min(request.max_tokens, context - length)
    sampling = {"do_sample": True, "temperature": request.temperature}
    output = model.generate(
        **inputs.to(model.device),
        max_new_tokens=most,
        **(sampling if request.temperature else {"do_sample": False}),
    )[0, length:]
    text = tokenizer.decode(output, skip_special_tokens=True)
    is_cut_off = len(output) == most and int(output[-1]) != tokenizer.eos_token_id
    return Reply(title, text, "", is_cut_off, request.temperature, length, len(output))


@functools.cache
def _load(name: str | None, adapter: str | None) -> tuple[Any, Any]:
    import torch
    import transformers
    from peft import PeftConfig, PeftModel

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    base = name or PeftConfig.from_pretrained(str(adapter)).base_model_name_or_path
    has_gpu = torch.cuda.is_available()
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(
        str(base),
        trust_remote_code=False,
        dtype="auto" if has_gpu else torch.float32,  # Half precision is slow on most CPUs.
        device_map="auto" if has_gpu else None,
    )
    if adapter:
        model = PeftModel.from_pretrained(model, adapter)
    return transformers.AutoTokenizer.from_pretrained(str(base), trust_remote_code=False), model
