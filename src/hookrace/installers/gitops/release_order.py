"""The order of declared releases, and which of them wait for those before."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from hookrace.core.kube import ObjectRef, describe
from hookrace.installers.gitops.declared_release import Declared, problem
from hookrace.installers.releases import Input

Key = ObjectRef | None
_UNDECLARED = "manifests"  # the name of what lies beside the declarations


@dataclass
class Node:
    release: Input
    declared: Declared | None
    parent: Key  # whose source declares it


def in_order(nodes: Mapping[Key, Node]) -> tuple[list[Input], list[str]]:
    """Those that nothing puts in an order go in together, as their controllers would have it."""
    before = {key: dict(_before(key, nodes)) for key in nodes}
    stages: dict[Key, int] = {}
    try:
        for key in TopologicalSorter(before).static_order():
            stages[key] = max((stages[each] + waits for each, waits in before[key].items()), default=0)
    except CycleError as error:
        cycle = [declared for each in reversed(error.args[1]) if (declared := nodes[each].declared)]
        steps = " -> ".join(describe(each.document.obj) for each in cycle)
        raise problem(cycle[0].document, f"waits for itself by dependsOn: {steps}. Take one of them out.") from None
    ordered, names = sorted(stages, key=stages.__getitem__), _names(nodes)
    releases = [
        replace(nodes[key].release, name=names[key], waits=at == 0 or stages[key] > stages[ordered[at - 1]])
        for at, key in enumerate(ordered)
    ]
    return releases, [note for each in nodes.values() if each.declared for note in _notes(each.declared, nodes)]


def _before(key: Key, nodes: Mapping[Key, Node]) -> Iterator[tuple[Key, bool]]:
    """Each with whether this one waits until it answers."""
    node = nodes[key]
    if not node.declared:
        return
    yield node.parent, False
    wave = node.declared.wave
    for other_key, other in nodes.items():
        if not other.declared:
            continue
        is_beside = other.parent == node.parent and wave is not None and other.declared.wave is not None
        if other_key in node.declared.depends_on or (is_beside and (other.declared.wave or 0) < (wave or 0)):
            yield other_key, other.declared.is_awaited
            if other.declared.is_awaited:
                yield from ((each, True) for each in _below(other_key, nodes))


def _below(key: Key, nodes: Mapping[Key, Node]) -> Iterator[Key]:
    for each in (each for each, node in nodes.items() if node.declared and node.parent == key):
        yield each
        yield from _below(each, nodes)


def _names(nodes: Mapping[Key, Node]) -> dict[Key, str]:
    """A Kustomization and its HelmRelease often share theirs. The one that is declared last keeps it."""
    names: dict[Key, str] = {}
    for key, node in reversed(list(nodes.items())):
        name = node.release.name or _UNDECLARED
        longer = (
            [f"{name}-{key.kind.lower()}", f"{name}-{key.kind.lower()}-{key.namespace}"] if key else [f"{name}-rest"]
        )
        names[key] = next((each for each in (name, *longer) if each not in names.values()), f"{name}-{len(names)}")
    return names


def _notes(declared: Declared, nodes: Mapping[Key, Node]) -> Iterator[str]:
    own = describe(declared.document.obj)
    for each in declared.depends_on:
        if each not in nodes:
            yield f"{own} depends on {each}, which is not in the input. It is taken to be there."
        elif (other := nodes[each].declared) and not other.is_awaited:
            yield f"{own} goes in as soon as {each} is applied, since that is not set to wait until it is up."
    waves = {other.wave for each in nodes.values() if (other := each.declared) and other.wave is not None}
    if declared.wave is not None and len(waves) > 1:
        yield (
            "An Application waits here for those of earlier sync waves. "
            "Argo CD does so only if argocd-cm has a health check for Applications."
        )
