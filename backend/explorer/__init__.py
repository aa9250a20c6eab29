"""The compiler explorer: from a model or a kernel, stage by stage, to what the GPU runs."""
