"""Proposers make candidates from the history so far."""
