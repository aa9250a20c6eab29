"""The parts of the Training Monitor."""
