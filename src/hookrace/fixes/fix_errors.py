"""The exceptions that are raised when a patch cannot be applied to the user's source files."""


class CannotChangeSource(Exception):
    """The patch cannot be applied to the source. The message, if there is one, tells the user why."""


class UnsafeChange(CannotChangeSource):
    """A change would fix this install, but would be wrong for other users of the source or would reveal a secret."""
