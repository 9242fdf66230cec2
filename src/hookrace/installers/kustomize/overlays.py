"""Prepares a source folder as a GitOps controller does: selects files, edits them, and substitutes variables."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, dig
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS, kustomization_file_in
from hookrace.privacy import PrivateValues, texts_in

DOCUMENT_START = re.compile(r"^(?=---)", re.MULTILINE)
_BRACE_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True)
class Variables:
    """Values to substitute into rendered manifests. A tool that has a syntax for variables subclasses this."""

    values: Mapping[str, str] = field(default_factory=dict, repr=False)

    def substitute(self, text: str) -> str:
        """Return the text with each reference to a variable replaced."""
        return text


@dataclass(frozen=True)
class BuildOptions:
    """How a release's folders become manifests. The defaults take every file as it is."""

    recursive: bool = True
    include: str = ""  # a glob
    exclude: str = ""  # a glob
    # Fields to merge into the folder's kustomization.yaml.
    kustomization_edits: Object = field(default_factory=dict, repr=False)
    variables: Variables = field(default_factory=Variables)
    other_sources: frozenset[Path] = frozenset()  # paths that are skipped, because other releases install them
    # True if GitOps declarations in the folders are read as releases instead of being installed.
    declares_releases: bool = False

    @property
    def private_values(self) -> PrivateValues:
        """The values that reports must redact.

        A patch may contain secrets, but its `target` holds only public names.
        """
        patches = self.kustomization_edits.get("patches")
        targets = [dig(patch, "target") for patch in patches] if isinstance(patches, list) else []
        edited_values = {"patches": patches, "commonAnnotations": self.kustomization_edits.get("commonAnnotations")}
        private = [edited_values, list(self.variables.values.values())]
        return PrivateValues.of_data(private, public=texts_in(targets, keys=False))

    def includes(self, member: Path, top: Path) -> bool:
        """Return True if a file, chart or kustomization at or below the path `top` belongs to the release."""
        resolved = member.resolve()
        if self.other_sources.intersection((resolved, *resolved.parents)):
            return False
        if member == top:
            return True
        relative_path = member.relative_to(top).as_posix()
        if not self.recursive and "/" in relative_path:
            return False
        return _matches_glob(relative_path, self.include or "*") and not _matches_glob(relative_path, self.exclude)

    def substituted(self, text: str) -> str:
        """Return rendered text with the release's variables filled in."""
        return self.variables.substitute(text)

    def edited_copy(self, folder: Path, members: Sequence[Path], scratch: Path) -> Path:
        """Mirror the folder inside `scratch` with an edited kustomization.yaml, and return the mirror's path.

        If the folder has no kustomization.yaml, the mirror gets a new file that lists `members` as its resources.
        """
        mirror = _mirror_with_links(folder.resolve(), scratch)
        if own_file := kustomization_file_in(folder):
            kustomization = _read_kustomization(own_file)
        else:
            kustomization = {"resources": [member.relative_to(folder).as_posix() for member in members]}
        for key, edit in self.kustomization_edits.items():
            kustomization[key] = _merged(kustomization.get(key), edit)
        (mirror / KUSTOMIZATIONS[0]).write_text(yaml.safe_dump(kustomization))
        return mirror


def _mirror_with_links(folder: Path, scratch: Path) -> Path:
    """Recreate the path to the folder inside `scratch`, with links to everything but the folder's kustomization.

    The folders above are mirrored too, because a kustomization may refer to paths outside its own folder.
    """
    original, mirror = Path(folder.anchor), scratch
    for name in folder.parts[1:]:
        _link_entries(original, mirror, skipped=[name])
        original, mirror = original / name, mirror / name
        mirror.mkdir()
    _link_entries(original, mirror, skipped=KUSTOMIZATIONS)
    return mirror


def _link_entries(original: Path, mirror: Path, skipped: Sequence[str]) -> None:
    if os.access(original, os.R_OK):
        for entry in original.iterdir():
            if entry.name not in skipped:
                (mirror / entry.name).symlink_to(entry)


def _merged(existing: object, edit: object) -> object:
    """Join two mappings or two lists. For other types, the edit replaces the existing value."""
    if isinstance(existing, dict) and isinstance(edit, dict):
        return existing | edit
    if isinstance(existing, list) and isinstance(edit, list):
        return [*existing, *edit]
    return edit


def _read_kustomization(file: Path) -> Object:
    try:
        return dict(yaml.safe_load(file.read_bytes()) or {})
    except (yaml.YAMLError, ValueError, TypeError):
        raise InputError(
            f"{file}: this is not a valid kustomization. Run `kustomize build` on its folder to see why."
        ) from None


def _matches_glob(path: str, pattern: str) -> bool:
    """Return True if the path matches the glob. `*` also matches slashes, and `{a,b}` matches `a` or `b`."""
    braces = _BRACE_ALTERNATIVES.search(pattern)
    if braces is None:
        return fnmatchcase(path, pattern)
    return any(_matches_glob(path, pattern.replace(braces[0], choice, 1)) for choice in braces[1].split(","))
