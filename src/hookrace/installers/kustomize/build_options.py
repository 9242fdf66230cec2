"""How a release's folders become manifests: which files belong to the release, and which program builds them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from hookrace.core.kube import dig
from hookrace.installers.kustomize.origins import Kustomization
from hookrace.privacy import PrivateValues, texts_in

_BRACE_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")


class BuiltFolder(NamedTuple):
    """The manifests that a builder made, and notes for the user on what it assumed."""

    manifests: bytes
    notes: Sequence[str] = ()


class FolderBuilder(ABC):
    """Builds a whole folder, as a GitOps controller does for one of its custom resources."""

    @abstractmethod
    def build(self, kustomization: Kustomization) -> BuiltFolder:
        """Build `kustomization.folder`, which need not have a kustomization.yaml. Raise InputError if that fails."""

    @property
    @abstractmethod
    def private_values(self) -> PrivateValues:
        """The values from the custom resource that reports must redact."""


@dataclass(frozen=True)
class BuildOptions:
    """How a release's folders become manifests. The defaults take every file as it is."""

    recursive: bool = True
    include: str = ""  # a glob
    exclude: str = ""  # a glob
    skip_marker: bytes = b""  # A file that contains this text is skipped.
    builder: FolderBuilder | None = field(default=None, repr=False)
    other_sources: frozenset[Path] = frozenset()  # paths that are skipped, because other releases install them
    # True if GitOps declarations in the folders are read as releases instead of being installed.
    declares_releases: bool = False
    last_definition_wins: bool = False  # True if a later path may define an object of an earlier path again

    @property
    def private_values(self) -> PrivateValues:
        return self.builder.private_values if self.builder else PrivateValues()

    def includes(self, member: Path, top: Path) -> bool:
        """Return True if a file, chart or kustomization at or below the path `top` belongs to the release."""
        if self.other_sources and self.other_sources.intersection((member.resolve(), *member.resolve().parents)):
            return False
        if member == top:
            return True
        relative_path = member.relative_to(top).as_posix()
        if not self.recursive and ("/" in relative_path or member.is_dir()):
            return False
        return _matches_glob(relative_path, self.include or "*") and not _matches_glob(relative_path, self.exclude)


def private_values_in_edits(patches: object, *others: object) -> PrivateValues:
    """Return the values of a kustomization's patches and of other edits. A patch's `target` has only public names."""
    targets = [dig(patch, "target") for patch in patches] if isinstance(patches, list) else []
    return PrivateValues.of_data([patches, *others], public=texts_in(targets, keys=False))


def _matches_glob(path: str, pattern: str) -> bool:
    """Return True if the path matches the glob. `*` also matches slashes, and `{a,b}` matches `a` or `b`."""
    braces = _BRACE_ALTERNATIVES.search(pattern)
    if braces is None:
        return fnmatchcase(path, pattern)
    return any(_matches_glob(path, pattern.replace(braces[0], choice, 1)) for choice in braces[1].split(","))
