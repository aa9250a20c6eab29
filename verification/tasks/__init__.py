"""A package for each task. No task imports another."""
