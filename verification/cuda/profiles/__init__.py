"""What a GPU's own profiler measured: running it, reading its CSV, and what to make of it."""
