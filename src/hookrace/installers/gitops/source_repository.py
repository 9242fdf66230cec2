"""Finds the source of a declared release in the working tree."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers.gitops.declaration_errors import RemoteSourceError
from hookrace.installers.render_commands import RENDERED_SUFFIX
from hookrace.manifests.git import repository as git
from hookrace.manifests.manifest import Document


class SourceRepository:
    """The repository that contains a declaration. The declaration's paths are relative to the repository's root."""

    def __init__(self, document: Document, checkouts: Sequence[Path] = ()) -> None:
        """`checkouts` are the roots of hookrace's copies of earlier git revisions. Those copies have no .git folder."""
        self._document = document
        self._remote_names: set[str] = set()
        file = Path(document.file.removesuffix(RENDERED_SUFFIX)).absolute()
        self._possible_roots = [checkout for checkout in checkouts if file.is_relative_to(checkout)]
        if self._possible_roots:
            return
        self._possible_roots = list(file.parents[:-1])
        if file.is_relative_to(Path.cwd()):
            self._possible_roots.insert(0, Path.cwd())
        with suppress(InputError):  # The file is in no git repository.
            top = git.repository_root(file.parent, document.file)
            self._possible_roots = [top, *(root for root in self._possible_roots if root.is_relative_to(top))]
            self._remote_names = {_repository_name(url) for url in git.remotes_of(top)}

    @property
    def root(self) -> Path:
        """The repository's root. Outside git, the root is known only once `find` has found a path."""
        return self._possible_roots[0]

    def find(self, path: str, url: str = "") -> str:
        """Return the local path of a source. Raise RemoteSourceError if this repository does not have it."""
        self.require_url(url)
        for root in self._possible_roots:
            source = Path(os.path.normpath(root / path.lstrip("/")))
            if source.is_relative_to(root) and source.exists():
                self._possible_roots = [root]
                return str(source.relative_to(Path.cwd()) if source.is_relative_to(Path.cwd()) else source)
        shown_path = "such path" if "://" in path else path  # Do not quote a URL, which may contain a token.
        raise RemoteSourceError(self._document, f"this repository has no {shown_path}")

    def require_url(self, url: str) -> None:
        """Raise RemoteSourceError if the URL is that of another repository.

        Only the repository's name must match, because a fork has another owner.
        """
        if url and self._remote_names and _repository_name(url) not in self._remote_names:
            raise RemoteSourceError(
                self._document, "its repository URL does not match any git remote of the local repository"
            )


def _repository_name(url: str) -> str:
    return url.rstrip("/").removesuffix(".git").replace(":", "/").rpartition("/")[2].lower()
