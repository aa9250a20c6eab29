"""Estimates a call's time on a named GPU from the emulator's counts, and says what to change."""
