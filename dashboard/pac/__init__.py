"""The parts of the PAC Verification page."""
