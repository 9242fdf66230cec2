"""Find the paths at which two JSON-like objects differ."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

FieldPath = tuple[Any, ...]  # the keys of mappings and the indexes of lists, from the root down
# Given two lists, return the pairs of indexes to compare, or None to compare the lists as whole values.
# An index is None where that list lacks the item.
ItemPairing = Callable[[list[Any], list[Any]], Iterable[tuple[int | None, int | None]] | None]


@dataclass(frozen=True)
class Difference:
    """One place where two objects differ. A value is None where its object has nothing."""

    path: FieldPath
    left: Any
    right: Any
    right_path: FieldPath  # differs from `path` if a list of the right object has its items in another order


def as_whole_values(left: list[Any], right: list[Any]) -> None:
    """An ItemPairing that compares two lists as whole values, and not item by item."""


def by_position(left: list[Any], right: list[Any]) -> list[tuple[int | None, int | None]]:
    """Pair the items that have the same index."""
    indexes = range(max(len(left), len(right)))
    return [(index if index < len(left) else None, index if index < len(right) else None) for index in indexes]


def differences(
    left: Any, right: Any, *, pair_items: ItemPairing = by_position, expand_missing: bool = True
) -> Iterator[Difference]:
    """Yield each place where the objects differ, in the order of the left object. An absent key equals None.

    With `expand_missing`, a mapping or a list that only one side has yields a difference for each value in it.
    Otherwise, the whole mapping or list yields a single difference.
    """

    def compare(left: Any, right: Any, path: FieldPath, right_path: FieldPath) -> Iterator[Difference]:
        if left == right:
            return
        if _are_both(dict, left, right, expand_missing):
            left, right = left or {}, right or {}
            for key in left | right:
                yield from compare(left.get(key), right.get(key), (*path, key), (*right_path, key))
            return
        pairs = pair_items(left or [], right or []) if _are_both(list, left, right, expand_missing) else None
        if pairs is None:
            yield Difference(path, left, right, right_path)
            return
        for left_index, right_index in pairs:
            yield from compare(
                None if left_index is None else left[left_index],
                None if right_index is None else right[right_index],
                (*path, right_index if left_index is None else left_index),
                (*right_path, left_index if right_index is None else right_index),
            )

    return compare(left, right, (), ())


def format_path(path: FieldPath) -> str:
    """Return the path as Kubernetes writes it, such as `spec.containers[0].image`."""
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in path]
    return "".join(steps).removeprefix(".")


def _are_both(container: type, left: Any, right: Any, none_counts: bool) -> bool:
    return all(isinstance(side, container) or (none_counts and side is None) for side in (left, right))
