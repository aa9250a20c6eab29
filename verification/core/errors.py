"""The errors that are not a candidate's fault."""


class InputError(ValueError):
    """A bad argument or an unreadable input. Its message is one line that names the fix."""


class NotEvaluatedError(Exception):
    """Our fault or the machine's, such as a missing tool. The verdict is `not_evaluated`."""


class UnjudgedError(NotEvaluatedError):
    """The evaluation cannot go on, but what its stages have found so far is worth showing."""


class DeviceError(NotEvaluatedError):
    """The harness or the device did not start."""
