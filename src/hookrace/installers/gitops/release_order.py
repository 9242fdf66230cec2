"""Puts declared releases into the order in which their controllers would install them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from hookrace.core.kube import ObjectRef, describe
from hookrace.installers.gitops.declaration_errors import DeclarationError
from hookrace.installers.gitops.declarations import DeclaredRelease
from hookrace.installers.release_spec import ReleaseSpec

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


def in_install_order(tree: ReleaseTree) -> list[ReleaseSpec]:
    """Return the releases in install order, with unique names. Independent releases are installed together."""
    stages = _stages(tree)
    names = _unique_names(tree)
    releases = []
    previous_stage = -1
    for key in sorted(stages, key=lambda key: stages[key]):
        releases.append(
            replace(tree[key].release, name=names[key], waits_for_earlier_releases=stages[key] > previous_stage)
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
                    f"{name} depends on {ref}, which is not in the input. "
                    "hookrace assumes that this dependency is already installed."
                )
            elif not dependency.dependents_wait_for_health:
                notes.append(
                    f"{name} is installed as soon as {ref} is applied, because that dependency is not configured to "
                    "wait until its objects are ready."
                )
        if declared.wave is not None and len(waves) > 1:
            notes.append(declared.wave_note)
    return notes


def _stages(tree: ReleaseTree) -> dict[ReleaseKey, int]:
    """Return each release's stage, which is higher than that of any release it waits for. Keys are in install order."""
    predecessors = {key: dict(_predecessors(node, tree)) for key, node in tree.items()}
    stages: dict[ReleaseKey, int] = {}
    try:
        for key in TopologicalSorter(predecessors).static_order():
            earliest = [
                stages[other] + int(dependents_wait_for_health)
                for other, dependents_wait_for_health in predecessors[key].items()
            ]
            stages[key] = max(earliest, default=0)
    except CycleError as error:
        nodes = [tree[key] for key in reversed(error.args[1])]
        cycle = [node.declared.document for node in nodes if node.declared]
        chain = " -> ".join(describe(document.obj) for document in cycle)
        raise DeclarationError(
            cycle[0], f"is part of a dependsOn cycle: {chain}. Remove one of these dependencies."
        ) from None
    return stages


def _predecessors(node: ReleaseNode, tree: ReleaseTree) -> Iterator[tuple[ReleaseKey, bool]]:
    """Yield each release that precedes `node`, and whether `node` waits until that release is healthy."""
    if node.declared is None:
        return
    yield node.parent, False
    for key, other in tree.items():
        if other.declared is None:
            continue
        is_earlier_sibling = other.parent == node.parent and _has_earlier_wave(other.declared, node.declared)
        if is_earlier_sibling or key in node.declared.depends_on:
            yield key, other.declared.dependents_wait_for_health
            if other.declared.dependents_wait_for_health:
                for descendant in _descendants(key, tree):
                    yield descendant, True


def _has_earlier_wave(first: DeclaredRelease, second: DeclaredRelease) -> bool:
    return first.wave is not None and second.wave is not None and first.wave < second.wave


def _descendants(parent: ReleaseKey, tree: ReleaseTree) -> Iterator[ReleaseKey]:
    for key, node in tree.items():
        if node.declared and node.parent == parent:
            yield key
            yield from _descendants(key, tree)


def _unique_names(tree: ReleaseTree) -> dict[ReleaseKey, str]:
    """Give each release a unique name. If a release has the same name as its parent, the parent gets a suffix."""
    names: dict[ReleaseKey, str] = {}
    for key, node in reversed(list(tree.items())):
        name = node.release.name or _NAME_OF_UNDECLARED_RELEASE
        if key is None:
            candidates = [name, f"{name}-rest"]
        else:
            candidates = [name, f"{name}-{key.kind.lower()}", f"{name}-{key.kind.lower()}-{key.namespace}"]
        unused = [candidate for candidate in candidates if candidate not in names.values()]
        names[key] = unused[0] if unused else f"{name}-{len(names)}"
    return names
