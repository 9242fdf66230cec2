"""Finds the files of a declared release: in the working tree, or in the repository that the declaration names."""

import os
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers.gitops.declaration_errors import DeclarationError
from hookrace.installers.render_commands import RENDERED_SUFFIX
from hookrace.installers.sources.resolver import SourceResolver
from hookrace.installers.sources.urls import location_of
from hookrace.manifests.git import repository as git
from hookrace.manifests.manifest import Document


class SourceRepository:
    """The repository that contains the user's input. A declaration's paths count from the root of a repository."""

    def __init__(self, file: str, sources: SourceResolver, checkouts: Sequence[Path] = ()) -> None:
        """`file` is any file of the input.

        `checkouts` are the roots of hookrace's copies of earlier git revisions. Those copies have no .git folder.
        """
        self._sources = sources
        path = Path(file.removesuffix(RENDERED_SUFFIX)).absolute()
        in_checkout = [checkout for checkout in checkouts if path.is_relative_to(checkout)]
        # Outside git, the root is whichever folder above the file has the paths that are asked for.
        self._possible_roots = list(path.parents[:-1])
        if path.is_relative_to(Path.cwd()):
            self._possible_roots.insert(0, Path.cwd())
        self._remote_names: set[str] = set()
        with suppress(InputError):  # The file is in no git repository.
            top = git.repository_root(Path.cwd() if in_checkout else _existing_folder_above(path), file)
            self._possible_roots = [top, *(root for root in self._possible_roots if root.is_relative_to(top))]
            self._remote_names = {_repository_name(url) for url in git.remotes_of(top)}
        self._possible_roots = in_checkout or self._possible_roots

    def root_of(self, url: str, revision: str, paths: Sequence[str]) -> Path:
        """Return the root of the repository with this URL, in which the caller will look for `paths`.

        An empty URL means this repository. This repository is read from the working tree, whatever the revision.
        Only the repository's name must match one of its remotes, because a fork has another owner.
        """
        if not self.is_local(url, paths):
            return self._sources.git_repository(url, revision)
        return (self._roots_with(paths) or self._possible_roots)[0]

    def is_local(self, url: str, paths: Sequence[str]) -> bool:
        """Return True if the URL is this repository's. Without a git remote, having one of the paths shows that."""
        if not url or self._sources.mapped_path(url):
            return not url
        return _repository_name(url) in self._remote_names if self._remote_names else bool(self._roots_with(paths))

    def with_sources(self, sources: SourceResolver) -> "SourceRepository":
        """Return the same repository, with another way to get at other repositories."""
        other = copy(self)
        other._sources = sources
        return other

    def _roots_with(self, paths: Sequence[str]) -> list[Path]:
        return [root for path in paths for root in self._possible_roots if path_in(root, path)]


def path_in(root: Path, path: str) -> str | None:
    """Return the local path of a repository's file or folder, or None if the repository does not have it."""
    root = root.absolute()
    local = Path(os.path.normpath(root / path.lstrip("/")))
    if not local.is_relative_to(os.path.normpath(root)) or not _exists(local):
        return None
    return str(local.relative_to(Path.cwd()) if local.is_relative_to(Path.cwd()) else local)


def required_path_in(root: Path, path: str, declaration: Document, field: str) -> str:
    """Return the local path of what the declaration's field names. Raise DeclarationError if the source lacks it."""
    local = path_in(root, path)
    if local is None:
        shown = "a URL" if "://" in path else repr(path)  # A URL may contain a token.
        raise DeclarationError(declaration, f"has {shown} in {field}, which its source does not have. Check the path.")
    return local


def _exists(path: Path) -> bool:
    with suppress(OSError):  # The path comes from the input, and may be too long.
        return path.exists()
    return False


def _existing_folder_above(path: Path) -> Path:
    return next(folder for folder in path.parents if _exists(folder) and folder.is_dir())


def _repository_name(url: str) -> str:
    return location_of(url).rpartition("/")[2].lower()
