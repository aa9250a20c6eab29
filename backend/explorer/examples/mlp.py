import torch
from torch import nn

model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 64)).eval()
inputs = (torch.randn(128, 256),)
torch.onnx.export(model, inputs, "model.onnx", opset_version=17)
