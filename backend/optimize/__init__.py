"""The optimization loop, and the proposers that make its candidates."""
