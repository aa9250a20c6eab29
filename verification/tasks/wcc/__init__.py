"""The `wcc` task: weakly connected components in CUDA."""
