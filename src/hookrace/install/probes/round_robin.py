"""Interleaves several lists, so that truncating the result takes a fair share from each list."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")


def round_robin(groups: Iterable[Iterable[T]]) -> list[T]:
    """Return the first item of each group, then the second of each, and so on. No item may be None."""
    return [item for rank in zip_longest(*groups) for item in rank if item is not None]
