"""GRPO with TRL on KernelForge's reward, shown in the Training Monitor. Usage: MODEL STEPS"""

import sys

import torch
from datasets import Dataset
from peft import LoraConfig
from trl import GRPOConfig, GRPOTrainer

import kernelforge

model, steps = sys.argv[1], int(sys.argv[2])
reward = kernelforge.reward_function("vliw", action="plan", shape="3,16,6")
prompts = Dataset.from_list([{"prompt": [{"role": "user", "content": reward.prompts[0]}]}] * 64)
device = {} if torch.cuda.is_available() else {"use_cpu": True, "bf16": False}
args = GRPOConfig("trained", max_steps=steps, max_completion_length=160, logging_steps=1, **device)
trainer = GRPOTrainer(model, reward, args, prompts, peft_config=LoraConfig(task_type="CAUSAL_LM"))
trainer.add_callback(kernelforge.DashboardCallback(reward))
trainer.train()
