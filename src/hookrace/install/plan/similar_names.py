"""Names objects in messages, and finds the name that the author probably meant."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches

from hookrace.core.kube import Object, ObjectRef, name_of, namespace_of
from hookrace.manifests.manifest import Manifest


def namespaced_name(obj: Object) -> str:
    """Return NAMESPACE/NAME, which is also how cert-manager's annotations refer to an object."""
    return f"{namespace_of(obj)}/{name_of(obj)}"


def kind_and_name(ref: ObjectRef) -> str:
    """Return a title such as "Secret acme/tls" or "Namespace acme"."""
    return f"{ref.kind} {ref.namespace}/{ref.name}" if ref.namespace else f"{ref.kind} {ref.name}"


def nearest_name(name: str, candidates: Iterable[str]) -> str:
    """Return the most similar candidate, however different it is, or an empty string if there is none."""
    matches = get_close_matches(name, sorted(set(candidates)), n=1, cutoff=0)
    return matches[0] if matches else ""


def nearest_object(manifest: Manifest, wanted: ObjectRef, *other_kinds: str) -> str:
    """Return the title of the manifest's object of that kind whose name is most similar, in any namespace."""
    return nearest_among([document.ref for document in manifest.of_kind(wanted.kind, *other_kinds)], wanted)


def nearest_among(candidates: Sequence[ObjectRef], wanted: ObjectRef) -> str:
    """Return the title of the candidate whose name is most similar, or an empty string if there is no candidate."""
    name = nearest_name(wanted.name, (candidate.name for candidate in candidates))
    same_name = [candidate for candidate in candidates if candidate.name == name]
    if not same_name:
        return ""
    return kind_and_name(max(same_name, key=lambda candidate: candidate.namespace == wanted.namespace))


def differ_by_a_typo(first: str, second: str, characters: int = 2) -> bool:
    """Return True if the two strings differ in at most `characters` characters."""
    in_common = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    return max(len(first), len(second)) - in_common <= characters
