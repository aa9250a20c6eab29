import torch


class ReluAdd(torch.nn.Module):
    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + y)


model = ReluAdd().eval()
inputs = (torch.randn(1024, 1024), torch.randn(1024, 1024))
torch.onnx.export(model, inputs, "model.onnx", opset_version=17)
