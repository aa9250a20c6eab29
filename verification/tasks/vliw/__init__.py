"""The `vliw` task: a tree walk with hashing, on a simulated VLIW machine with SIMD lanes."""
