"""The files that a fresh checkout of the repository has, which is all that a workflow can build from."""

import os
import posixpath
import re
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.manifests.git import repository
from hookrace.manifests.reading.limits import MAX_BYTES


class RepositoryFiles:
    """Paths are strings that count from the root, and the root itself is "."."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.paths = frozenset(_list_files(root))
        self._folders = {".", ".git"} | {folder for path in self.paths for folder in folders_above(path)}

    def is_folder(self, path: str) -> bool:
        return path in self._folders

    def has(self, pattern: str) -> bool:
        """Return True if a file or a folder matches the path, which may have wildcards."""
        if not re.search(r"[*?\[]", pattern):
            return pattern in self.paths or pattern in self._folders
        return any(fnmatchcase(path, pattern) for path in (*self.paths, *self._folders))

    def read(self, path: str) -> str:
        """Return the file's text, or "" if the repository has no such readable file."""
        file = self.root / path
        try:
            is_readable = path in self.paths and file.is_file() and file.stat().st_size < MAX_BYTES
            is_inside = is_readable and file.resolve().is_relative_to(self.root.resolve())
            return file.read_text(encoding="utf-8", errors="replace") if is_inside else ""
        except OSError:
            return ""

    @cached_property
    def go_modules(self) -> dict[str, str]:
        """The import path of each Go module, by its folder."""
        modules = {}
        for path in sorted(self.paths):
            if posixpath.basename(path) == "go.mod" and (
                match := re.search(r'(?m)^module\s+"?([^\s"]+)', self.read(path))
            ):
                modules[folder_of(path)] = match[1]
        return modules


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def folders_above(path: str) -> list[str]:
    """Return the folders that contain the path, from the nearest to the root."""
    parts = path.split("/")[:-1]
    return [*("/".join(parts[:length]) for length in range(len(parts), 0, -1)), "."]


def join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _list_files(root: Path) -> list[str]:
    """Leave out what git ignores, such as a binary that was built on this machine."""
    # core.fsmonitor names a program, which `git ls-files` would run.
    arguments = ("-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    try:
        return repository.run_git(root, *arguments, failure="not a repository").split("\0")[:-1]
    except InputError:
        return [Path(folder, name).relative_to(root).as_posix() for folder, _, names in os.walk(root) for name in names]
