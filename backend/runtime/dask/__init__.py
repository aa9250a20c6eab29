"""Evaluations on a Dask distributed cluster."""
