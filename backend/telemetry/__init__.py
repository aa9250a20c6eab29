"""Reads the hardware, once a second."""
