"""Compiles CUDA candidates, and runs them on a GPU or on the emulator."""
