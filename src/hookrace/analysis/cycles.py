"""Cycles among things that wait for each other."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

Edge = tuple[str, str]  # the first waits for the second
_MOST_PATHS = 20_000


class Cycle(NamedTuple):
    steps: list[Edge]
    knot: list[str]  # all that wait for each other, some perhaps in other cycles


def longest_in_each_knot(edges: Sequence[Edge]) -> Iterator[Cycle]:
    """Each begins with its member that comes first in `edges`. One that waits for itself alone is no cycle."""
    waits = {who: [on for each, on in edges if each == who and on != who] for who, _ in edges}
    reach = {each: _reached_from(each, waits) for each in waits}
    knots = [[other for other in waits if other in reach[each] and each in reach[other]] for each in waits]
    for knot in map(list, dict.fromkeys(map(tuple, filter(None, knots)))):
        inside = {each: [on for on in waits[each] if on in knot] for each in knot}
        closed = (each for each in islice(_paths([knot[0]], inside), _MOST_PATHS) if knot[0] in inside[each[-1]])
        yield Cycle(list(pairwise([*max(closed, key=len), knot[0]])), knot)


def _reached_from(start: str, waits: dict[str, list[str]]) -> set[str]:
    reached, new = set[str](), set(waits[start])
    while new:
        reached |= new
        new = {on for each in new for on in waits.get(each, [])} - reached
    return reached


def _paths(path: list[str], waits: dict[str, list[str]]) -> Iterator[list[str]]:
    yield path
    for each in waits[path[-1]]:
        if each not in path:
            yield from _paths([*path, each], waits)
