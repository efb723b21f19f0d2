"""The exception for anything that the user can put right."""


class InputError(ValueError):
    """A file, array or option cannot be used. The message is one line that names the cause."""
