"""Judges a candidate with no GPU, at sizes that can be emulated."""
