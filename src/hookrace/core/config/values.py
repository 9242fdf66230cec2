"""Converts and validates option values, in the forms in which users give them."""

import os
from collections.abc import Iterable, Sequence
from typing import TypeVar

from hookrace.core.errors import InputError

PathLike = str | os.PathLike[str]
Word = TypeVar("Word", bound=str)


def as_strings(paths: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    """Return the paths as a tuple of strings. A single path gives a tuple with one item."""
    if isinstance(paths, str | os.PathLike):
        return (os.fspath(paths),)
    return tuple(os.fspath(path) for path in paths)


def as_string(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def one_of(flag: str, value: str, choices: Sequence[Word]) -> Word:
    """Return the choice that equals `value`, ignoring case. Raise InputError if there is no such choice."""
    for choice in choices:
        if choice == value.strip().lower():
            return choice
    raise InputError(f"{flag} cannot be {value!r}. Accepted: {', '.join(choices)}.")
