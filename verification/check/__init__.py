"""Finds races and memory faults in a whole CUDA program, by running it on the emulator.

`run.check_program` is the entry point.
"""
