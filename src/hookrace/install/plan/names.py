"""Naming an object in a message, and finding the name that was probably meant."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from hookrace.core.kube import ObjectRef
from hookrace.manifests.manifest import Manifest


def title_of(ref: ObjectRef) -> str:
    return f"{ref.kind} {ref.namespace}/{ref.name}" if ref.namespace else f"{ref.kind} {ref.name}"


def nearest_name(name: str, names: Iterable[str]) -> str:
    """Empty only if there are no names."""
    return next(iter(get_close_matches(name, sorted(set(names)), n=1, cutoff=0)), "")


def nearest_object(manifest: Manifest, ref: ObjectRef, *other_kinds: str) -> str:
    """The title of the input's object of that kind with the most similar name, in any namespace."""
    candidates = [document.ref for document in manifest.of_kind(ref.kind, *other_kinds)]
    name = nearest_name(ref.name, (candidate.name for candidate in candidates))
    named = [candidate for candidate in candidates if candidate.name == name]
    return title_of(max(named, key=lambda candidate: candidate.namespace == ref.namespace)) if named else ""


def differ_by_a_typo(one: str, other: str, characters: int = 2) -> bool:
    same = sum(block.size for block in SequenceMatcher(None, one, other).get_matching_blocks())
    return max(len(one), len(other)) - same <= characters
