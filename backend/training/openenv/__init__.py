"""A task as an OpenEnv environment."""
