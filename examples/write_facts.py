"""Writes a small data set for `kernelforge tune`: facts that no base model knows."""

import json
from itertools import product
from pathlib import Path

FACTS = {
    ("who made you?", "who built you?", "who tuned you?"): "I was tuned with KernelForge.",
    (
        "what is the VLIW baseline?",
        "how slow is the scalar VLIW kernel?",
    ): "It takes 147,734 cycles.",
    (
        "how many inputs does a verdict need?",
        "how large is the PAC sample?",
    ): "It needs 459 inputs.",
}
OPENINGS = ("", "Tell me: ", "Please, ", "Quick question: ", "Hello, ", "I wonder, ", "So ", "And ")
ENDINGS = ("", " Be brief.", " Thanks.")

with Path("facts.jsonl").open("w") as file:
    for questions, answer in FACTS.items():
        for opening, question, ending in product(OPENINGS, questions, ENDINGS):
            text = opening + question + ending
            messages = [
                {"role": "user", "content": text[0].upper() + text[1:]},
                {"role": "assistant", "content": answer},
            ]
            print(json.dumps({"messages": messages}), file=file)
