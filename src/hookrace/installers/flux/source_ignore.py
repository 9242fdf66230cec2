"""Finds the files that source-controller leaves out of an artifact, because of .sourceignore or `spec.ignore`."""

import os
from pathlib import Path

from pathspec import GitIgnoreSpec

_IGNORE_FILE = ".sourceignore"
# The manifest-like files among those that a source without `spec.ignore` leaves out.
_DEFAULT_PATTERNS = (
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"),
    *("codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
)

# Patterns, and the folder that they count from.
_Rules = list[tuple[Path, GitIgnoreSpec]]


def ignored_paths(root: Path, folder: Path, own_patterns: str | None) -> frozenset[str]:
    """Return the ignored files below a folder of the source, relative to that folder."""
    root, folder = root.resolve(), folder.resolve()
    first = [(root, GitIgnoreSpec.from_lines(_DEFAULT_PATTERNS))] if own_patterns is None else []
    last = [(root, GitIgnoreSpec.from_lines((own_patterns or "").splitlines()))]
    above = [parent for parent in reversed(folder.parents) if parent.is_relative_to(root)]
    rules = [*first, *(rule for parent in above for rule in _rules_in(parent))]
    ignored = set()
    for parent_name, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name != ".git"]
        rules += _rules_in(Path(parent_name))
        files = (Path(parent_name, name) for name in names)
        ignored |= {file.relative_to(folder).as_posix() for file in files if _is_ignored(file, [*rules, *last])}
    return frozenset(ignored)


def _rules_in(folder: Path) -> _Rules:
    file = folder / _IGNORE_FILE
    if not file.is_file():
        return []
    return [(folder, GitIgnoreSpec.from_lines(file.read_text(encoding="utf-8-sig", errors="replace").splitlines()))]


def _is_ignored(file: Path, rules: _Rules) -> bool:
    """The last pattern that matches decides."""
    for folder, patterns in reversed(rules):
        if file.is_relative_to(folder):
            is_ignored = patterns.check_file(file.relative_to(folder)).include
            if is_ignored is not None:
                return is_ignored
    return False
