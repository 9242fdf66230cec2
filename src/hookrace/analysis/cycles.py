"""Finds cycles in a graph of dependencies."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

Dependency = tuple[str, str]  # (waiter, awaited): the first node waits for the second node
_Graph = Mapping[str, list[str]]  # for each node, the nodes that it waits for
_MAX_PATHS = 20_000  # Limits the search for the longest cycle, which takes exponential time.


class Cycle(NamedTuple):
    """The longest cycle of one strongly connected component."""

    dependencies: list[Dependency]
    members: list[str]  # all nodes of the component, including nodes that are not on this cycle


def longest_cycles(dependencies: Sequence[Dependency]) -> Iterator[Cycle]:
    """Yield the longest cycle of each group of nodes that all wait for each other, directly or indirectly.

    A node that waits only for itself is not a cycle. Each cycle begins with the node that appears first in
    `dependencies`.
    """
    graph: dict[str, list[str]] = {}
    for waiter, awaited in dependencies:
        graph.setdefault(waiter, [])
        if awaited != waiter:
            graph[waiter].append(awaited)
    for members in _strongly_connected_components(graph):
        start = members[0]
        subgraph = {member: [node for node in graph[member] if node in members] for member in members}
        paths = islice(_paths_from([start], subgraph), _MAX_PATHS)
        longest = max((path for path in paths if start in subgraph[path[-1]]), key=len)
        yield Cycle(list(pairwise([*longest, start])), members)


def _strongly_connected_components(graph: _Graph) -> list[list[str]]:
    reachable = {node: _reachable_from(node, graph) for node in graph}
    components = []
    for node in graph:
        members = [other for other in graph if other in reachable[node] and node in reachable[other]]
        if members and members not in components:
            components.append(members)
    return components


def _reachable_from(start: str, graph: _Graph) -> set[str]:
    reached: set[str] = set()
    pending = list(graph[start])
    while pending:
        node = pending.pop()
        if node not in reached:
            reached.add(node)
            pending += graph.get(node, [])
    return reached


def _paths_from(path: list[str], graph: _Graph) -> Iterator[list[str]]:
    """Yield the path, and every extension of it that visits no node twice."""
    yield path
    for node in graph[path[-1]]:
        if node not in path:
            yield from _paths_from([*path, node], graph)
