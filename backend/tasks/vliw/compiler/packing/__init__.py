"""Packs any dataflow into bundles: schedule first, search, and allocate scratch afterwards."""
