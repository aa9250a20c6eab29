"""The parts of the Hardware Telemetry page."""
