"""Models small enough to train in a test."""

import random

from tests import small_model

TEMPLATE = (
    "{% for m in messages %}{{ m.content }}{{ '<end>' if m.role == 'assistant' else '<go>' }}"
    "{% endfor %}"
)


def make_untrained_model(folder):
    for part in _new_model(["Write a plan."]):
        part.save_pretrained(folder)
    return folder


def make_exportable_model(folder):
    """Untrained, but with a real tokenizer, as llama.cpp converts only those that it knows."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "head_dim": 16}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(small_model.NAME, **sizes, **heads)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(small_model.NAME).save_pretrained(folder)
    return folder


def make_tiny_model(folder, steps=150):
    """It has learnt to write random valid plans."""
    import torch

    from backend.tasks.vliw.plans import VliwPlans
    from backend.training.actions import PlanAction

    chance, plans = random.Random(0), VliwPlans()
    brief, explained = PlanAction(plans), PlanAction(plans, knows_the_format=False)
    questions = [*brief.prompts, *explained.prompts]
    texts = [
        f"{chance.choice(questions)}<go>{brief.random_answer(chance)}<end>"
        for _ in range(16 * steps)
    ]
    model, tokenizer = _new_model(texts[:50])
    optimizer = torch.optim.AdamW(model.parameters(), 5e-3)
    for step in range(steps):
        batch = tokenizer(texts[16 * step : 16 * step + 16], padding=True, return_tensors="pt")[
            "input_ids"
        ]
        model(batch, labels=batch.masked_fill(batch == 0, -100)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _new_model(texts):
    import tokenizers
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    words = tokenizers.ByteLevelBPETokenizer()
    words.train_from_iterator(
        texts, vocab_size=400, special_tokens=["<pad>", "<go>", "<end>"], show_progress=False
    )
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words._tokenizer, pad_token="<pad>", eos_token="<end>"
    )
    tokenizer.chat_template = TEMPLATE
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
    }
    config = LlamaConfig(vocab_size=len(tokenizer), pad_token_id=0, eos_token_id=2, **sizes)
    return LlamaForCausalLM(config), tokenizer
