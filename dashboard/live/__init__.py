"""The parts of the Live Optimization page."""
