"""The Compiler Explorer page."""
