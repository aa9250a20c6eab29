"""The store's files: artifacts, and copies of what jobs were given."""
