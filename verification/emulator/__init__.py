"""Runs PTX without a GPU: it is translated to C, and linked with a stand-in CUDA runtime.

`runner.Emulator` is the entry point.
"""
