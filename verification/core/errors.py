"""The error for everything that is the caller's to mend."""


class InputError(ValueError):
    """A bad argument or an unreadable input. Its message is one line that names the fix."""
