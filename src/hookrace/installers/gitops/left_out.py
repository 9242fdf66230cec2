"""Releases that a check does not install. Reports list them as not tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from hookrace.core.kube import ObjectRef
from hookrace.core.result.install_summary import describe_left_out_releases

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
    return describe_left_out_releases((release.name, release.reason) for release in releases)
