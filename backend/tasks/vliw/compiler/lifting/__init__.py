"""Turns anybody's straight-line program back into dataflow, and packs it anew."""
