"""Releases that a check does not install. Reports list them as not tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from hookrace.core.kube import ObjectRef

SKIPPED = "skip-release names it"


@dataclass(frozen=True)
class LeftOutRelease:
    """A release that is not installed."""

    name: str
    reason: str  # completes the sentence "It is left out, because ..."
    defined_objects: frozenset[ObjectRef] = frozenset()  # empty if the release could not be read


def is_skipped(name: str, globs: Sequence[str]) -> bool:
    """Return True if a value of --skip-release matches the release's name."""
    return any(fnmatchcase(name, glob) for glob in globs)


def describe_left_out(releases: Sequence[LeftOutRelease]) -> list[str]:
    """Return a sentence for each reason."""
    names_by_reason: dict[str, list[str]] = {}
    for release in releases:
        names_by_reason.setdefault(release.reason, []).append(release.name)
    return [f"Left out, because {reason}: {', '.join(names)}." for reason, names in names_by_reason.items()]
