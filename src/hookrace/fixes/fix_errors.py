"""The reasons why a patch does not become a change to the source."""


class CannotChangeSource(Exception):
    """The source cannot take the patch. The message, if there is one, tells the user why."""


class UnsafeChange(CannotChangeSource):
    """A change would fix this install, but would be wrong for another user of the source or publish a private value."""
