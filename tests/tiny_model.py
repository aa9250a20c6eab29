"""A model small enough to train in a test. It has learnt to write random valid plans."""

import random

from backend.tasks.vliw_plans import VliwPlans
from backend.training.actions import PlanAction

TEMPLATE = (
    "{% for m in messages %}{{ m.content }}{{ '<end>' if m.role == 'assistant' else '<go>' }}"
    "{% endfor %}"
)


def make_tiny_model(folder, steps=150):
    import tokenizers
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    chance, plans = random.Random(0), VliwPlans()
    brief, explained = PlanAction(plans), PlanAction(plans, knows_the_format=False)
    questions = [*brief.prompts, *explained.prompts]
    texts = [
        f"{chance.choice(questions)}<go>{brief.random_answer(chance)}<end>"
        for _ in range(16 * steps)
    ]
    words = tokenizers.ByteLevelBPETokenizer()
    words.train_from_iterator(
        texts[:50], vocab_size=400, special_tokens=["<pad>", "<go>", "<end>"], show_progress=False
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
    model = LlamaForCausalLM(
        LlamaConfig(vocab_size=len(tokenizer), pad_token_id=0, eos_token_id=2, **sizes)
    )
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
