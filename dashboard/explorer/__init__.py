"""The parts of the Compiler Explorer page."""
