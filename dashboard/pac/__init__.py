"""The PAC Verification page."""
