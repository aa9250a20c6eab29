"""Speed targets, measured through the real product: `make bench`."""
