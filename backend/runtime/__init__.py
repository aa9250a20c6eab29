"""Runs jobs: their context, the runner, the worker, and the places where work is done."""
