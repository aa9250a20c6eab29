"""Lookups whose address is a sum of bits: how each is best served, and the code for that."""
