"""The Hardware Telemetry page."""
