"""The `operator` task: a PyTorch model in KernelBench's format, and kernels to replace it."""
