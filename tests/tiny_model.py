"""Models small enough to train in a test."""

import functools
import hashlib
import random
from importlib.metadata import version
from pathlib import Path

_STEPS = 150
TEMPLATE = (
    "{% for m in messages %}{{ m.content }}{{ '<end>' if m.role == 'assistant' else '<go>' }}"
    "{% endfor %}"
)


def make_untrained_model(folder):
    for part in _new_model(["Write a plan."]):
        part.save_pretrained(folder)
    return folder


def make_exportable_model(folder, tokenizer=None):
    """Untrained. llama.cpp converts any SentencePiece tokenizer, but only a BPE that it knows."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    tokenizer = tokenizer or _sentencepiece_tokenizer(folder)
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "head_dim": 16}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 8192}
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=len(tokenizer), tie_word_embeddings=True, **sizes, **heads)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _sentencepiece_tokenizer(folder):
    from sentencepiece import SentencePieceTrainer
    from transformers import LlamaTokenizer

    folder.mkdir()
    with (folder / "tokenizer.model").open("wb") as file:
        SentencePieceTrainer.train(
            sentence_iterator=iter(["Which colour? Blue.", "Tell a long plan."]),
            model_writer=file,
            model_type="bpe",
            vocab_size=320,
            byte_fallback=True,
            minloglevel=2,
        )
    tokenizer = LlamaTokenizer.from_pretrained(folder, pad_token="<unk>")
    tokenizer.chat_template = TEMPLATE.replace("<go>", "<s>").replace("<end>", "</s>")
    return tokenizer


def tiny_model_name():
    """It changes with all that the model is made from."""
    sources = (
        Path(__file__).read_text(),
        version("torch"),
        version("transformers"),
        _training_texts(),
    )
    return "tiny-" + hashlib.sha256(repr(sources).encode()).hexdigest()[:12]


@functools.cache
def _training_texts():
    from backend.tasks.vliw.plans import VliwPlans
    from backend.training.actions import PlanAction

    chance, plans = random.Random(0), VliwPlans()
    brief, explained = PlanAction(plans), PlanAction(plans, knows_the_format=False)
    questions = [*brief.prompts, *explained.prompts]
    return [
        f"{chance.choice(questions)}<go>{brief.random_answer(chance)}<end>"
        for _ in range(16 * _STEPS)
    ]


def make_tiny_model(folder):
    """It has learnt to write random valid plans."""
    import torch

    texts = _training_texts()
    model, tokenizer = _new_model(texts[:50])
    optimizer = torch.optim.AdamW(model.parameters(), 5e-3)
    for step in range(_STEPS):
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
