"""The Live Optimization page."""
