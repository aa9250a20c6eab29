class StoreError(Exception):
    """The store cannot do what was asked. The message is one line for the user."""


class ClaimLostError(StoreError):
    """The job was given up for dead and has been stopped or resumed elsewhere."""


class ConnectionLostError(StoreError):
    """The server is away or the file is locked, and nothing of the transaction was kept."""
