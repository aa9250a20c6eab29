"""The `wcc` task: weakly connected components of a graph, in CUDA."""

# The names of the files that an evaluation keeps.
SOURCE_ARTIFACT = "kernel.cu"
PTX_ARTIFACT = "kernels.ptx"
COUNTEREXAMPLE_ARTIFACT = "counterexample.json"
