"""Builds what runs a candidate's CUDA and Triton kernels on the emulator, and reads its reports."""
