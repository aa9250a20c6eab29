"""The error that ends a job as failed, with no traceback."""


class JobFailedError(Exception):
    """Its message says all that a person needs."""
