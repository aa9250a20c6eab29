"""The pages, each a script."""
