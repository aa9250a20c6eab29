"""The one way to ask for work. Pages and commands are its clients."""
