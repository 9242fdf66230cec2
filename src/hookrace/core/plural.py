"""Puts a number in front of a noun, for messages."""


def count(number: int, noun: str) -> str:
    """Return "1 variant" or "2 variants"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def times(number: int) -> str:
    """Return "once" or "2 times"."""
    return "once" if number == 1 else f"{number} times"
