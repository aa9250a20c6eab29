"""Reads the PTX that nvcc writes."""
