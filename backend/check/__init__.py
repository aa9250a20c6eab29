"""The job that checks a whole CUDA program for races and memory faults."""
