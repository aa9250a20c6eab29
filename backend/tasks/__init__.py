"""A package for each task, with its files, its prompts and its search."""
