"""What decides: verdicts, the sandbox, the PAC bound, and a sub-package for each task."""
