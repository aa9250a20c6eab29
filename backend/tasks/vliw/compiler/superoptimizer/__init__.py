"""Finds cheaper sequences of operations by enumeration, for a plan to carry as its rewrites."""
