"""A compiler from a small dataflow IR to the VLIW machine. It knows no particular workload."""
