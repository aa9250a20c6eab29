"""The Training Monitor."""
