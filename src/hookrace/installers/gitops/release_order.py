"""Puts declared releases into the order in which their controllers would install them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from hookrace.core.kube import ObjectRef, describe
from hookrace.installers.gitops.declaration_errors import DeclarationError
from hookrace.installers.gitops.declarations import DeclaredRelease
from hookrace.installers.release_spec import Prerequisite, ReleaseSpec

# A release is identified by the custom resource that declares it. None identifies the root release, which consists of
# the paths that the user gave.
ReleaseKey = ObjectRef | None
_NAME_OF_UNDECLARED_RELEASE = "manifests"


@dataclass(frozen=True)
class ReleaseNode:
    """One release in the tree of releases that declare other releases."""

    release: ReleaseSpec
    declared: DeclaredRelease | None  # None for the root
    parent: ReleaseKey  # the release whose source holds the declaration


ReleaseTree = Mapping[ReleaseKey, ReleaseNode]


class _Predecessor(NamedTuple):
    """A `Prerequisite`, before the releases have their final names."""

    key: ReleaseKey
    healthy_objects: tuple[ObjectRef, ...] | None
    is_dependency: bool


def in_install_order(tree: ReleaseTree) -> dict[ReleaseKey, ReleaseSpec]:
    """Return the releases in install order, each with a unique name and with the releases that it waits for."""
    predecessors = {key: list(_predecessors(node, tree)) for key, node in tree.items()}
    stages = _stages(predecessors, tree)
    names = _unique_names(tree)
    releases = {}
    previous_stage = -1
    for key in sorted(stages, key=lambda key: stages[key]):
        releases[key] = replace(
            tree[key].release,
            name=names[key],
            waits_for_earlier_releases=stages[key] > previous_stage,
            prerequisites=tuple(
                Prerequisite(names[other.key], other.healthy_objects, other.is_dependency)
                for other in predecessors[key]
            ),
        )
        previous_stage = stages[key]
    return releases


def notes_on_order(tree: ReleaseTree) -> list[str]:
    """Return notes that tell the user how the install order was chosen."""
    declarations = [node.declared for node in tree.values() if node.declared]
    waves = {declared.wave for declared in declarations if declared.wave is not None}
    notes = []
    for declared in declarations:
        name = describe(declared.document.obj)
        for ref in declared.depends_on:
            dependency = tree[ref].declared if ref in tree else None
            if dependency is None:
                notes.append(
                    f"{name} depends on {ref}, which is not in the input or is left out. "
                    "hookrace assumes that this dependency is already installed."
                )
            elif dependency.health_checks == []:
                notes.append(
                    f"{name} is installed as soon as {ref} is applied, because that dependency is not configured to "
                    "wait until its objects are ready."
                )
        if declared.wave is not None and len(waves) > 1:
            notes.append(declared.wave_note)
    return notes


def _stages(predecessors: Mapping[ReleaseKey, Sequence[_Predecessor]], tree: ReleaseTree) -> dict[ReleaseKey, int]:
    """Return each release's stage, which is higher than that of any release it waits for. Keys are in install order."""
    stages: dict[ReleaseKey, int] = {}
    graph = {key: [other.key for other in others] for key, others in predecessors.items()}
    try:
        for key in TopologicalSorter(graph).static_order():
            earliest = [stages[other.key] + int(other.healthy_objects != ()) for other in predecessors[key]]
            stages[key] = max(earliest, default=0)
    except CycleError as error:
        nodes = [tree[key] for key in reversed(error.args[1])]
        cycle = [node.declared.document for node in nodes if node.declared]
        chain = " -> ".join(describe(document.obj) for document in cycle)
        raise DeclarationError(
            cycle[0], f"is part of a dependsOn cycle: {chain}. Remove one of these dependencies."
        ) from None
    return stages


def _predecessors(node: ReleaseNode, tree: ReleaseTree) -> Iterator[_Predecessor]:
    """Yield the releases that are installed before this one: its parent, its dependencies, and earlier waves."""
    if node.declared is None:
        return
    yield _Predecessor(node.parent, (), is_dependency=False)
    for key in node.declared.depends_on:
        if key in tree:
            yield from _until_healthy(key, tree, is_dependency=True)
    if node.declared.wave is not None:
        for other_key, other in tree.items():
            if other.declared and other.parent == node.parent and _has_earlier_wave(other.declared, node.declared):
                yield from _until_healthy(other_key, tree, is_dependency=False)


def _until_healthy(key: ReleaseKey, tree: ReleaseTree, *, is_dependency: bool) -> Iterator[_Predecessor]:
    """Yield what must have happened before the controller reports this release as healthy.

    A release's health checks may include declarations, whose own health checks then count too.
    """
    unvisited, visited = [key], set()
    while unvisited:
        current = unvisited.pop()
        declared = tree[current].declared
        if current in visited or declared is None:
            continue
        visited.add(current)
        checks = declared.health_checks
        if checks is None:
            yield _Predecessor(current, None, is_dependency)
            unvisited += [child for child, node in tree.items() if node.declared and node.parent == current]
        else:
            yield _Predecessor(current, tuple(ref for ref in checks if ref not in tree), is_dependency)
            unvisited += [ref for ref in checks if ref in tree]


def _has_earlier_wave(first: DeclaredRelease, second: DeclaredRelease) -> bool:
    return first.wave is not None and second.wave is not None and first.wave < second.wave


def _unique_names(tree: ReleaseTree) -> dict[ReleaseKey, str]:
    """Give each release a unique name. If a release has the same name as its parent, the parent gets a suffix."""
    names: dict[ReleaseKey, str] = {}
    taken: set[str] = set()
    for key, node in reversed(list(tree.items())):
        name = node.release.name or _NAME_OF_UNDECLARED_RELEASE
        if key is None:
            candidates = [name, f"{name}-rest"]
        else:
            candidates = [name, f"{name}-{key.kind.lower()}", f"{name}-{key.kind.lower()}-{key.namespace}"]
        unused = [candidate for candidate in candidates if candidate not in taken]
        names[key] = unused[0] if unused else f"{name}-{len(names)}"
        taken.add(names[key])
    return names
