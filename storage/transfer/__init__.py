"""Moves records from one store to another."""
