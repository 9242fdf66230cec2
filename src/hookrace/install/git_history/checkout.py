"""Checks out the input's paths at a git revision. If git lacks part of the release, an error names that part."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import dig
from hookrace.install.git_history.moved_files import FileHistory, objects_in
from hookrace.installers import render_commands
from hookrace.installers.helm import dependencies
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS
from hookrace.installers.sources.local_charts import read_yaml
from hookrace.manifests.git import repository
from hookrace.manifests.git.release_tags import latest_release
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.text_input import SUFFIXES

GIT_PREFIX = "git:"
LATEST_RELEASE = "git:latest"
_LFS_POINTER = b"version https://git-lfs"
_SUFFIXES_THAT_ARE_READ = (*SUFFIXES, ".tgz", ".tpl")


class Checkout:
    """The checkout for one `--from git:REF` argument.

    Whole repositories are copied, because a kustomization can refer to files anywhere in its repository.
    """

    def __init__(self, argument: str, folder: Path, *, offline: bool = False) -> None:
        self._argument = argument
        self._offline = offline
        self._revision_name = argument.removeprefix(GIT_PREFIX)
        self._folder = folder
        self._copies: dict[Path, _RepositoryCopy] = {}  # by the root of the repository
        self._chart_names: list[str] = []
        self.notes: list[str] = []

    def paths_for(self, paths: Sequence[str]) -> list[str]:
        """Return the paths, inside the checkout, of the files that made up the release at the revision."""
        try:
            self._chart_names = [name for path in paths if (name := _chart_name(Path(path)))]
            by_repository: dict[_RepositoryCopy, list[Path]] = {}
            for path in paths:
                copy, relative_path = self._locate(path)
                by_repository.setdefault(copy, []).append(relative_path)
            earlier_paths = []
            for copy, relative_paths in by_repository.items():
                earlier_paths += copy.prepare_release(relative_paths)
                self.notes += [f"--from {self._argument}: {note}" for note in copy.notes]
            if not earlier_paths:
                raise InputError(
                    f"{', '.join(paths)} did not exist at that revision. Pass the files of the earlier version with "
                    "--from PATH."
                )
        except InputError as error:
            raise InputError(f"--from {self._argument}: {error}") from None
        return [str(path) for path in earlier_paths]

    @property
    def roots(self) -> list[Path]:
        """The root folder of each repository's copy."""
        return [copy.root for copy in self._copies.values()]

    def with_git_paths(self, message: str) -> str:
        """Rewrite the message's checkout paths as `REF:PATH`. The checkout is deleted before the user reads them."""
        for root in self.roots:
            message = message.replace(f"{root}/", f"{self._revision_name}:")
            message = message.replace(str(root), f"{self._revision_name}:.")
        return message

    def _locate(self, path: str) -> tuple["_RepositoryCopy", Path]:
        """Return the copy of the repository that contains the path, and the path relative to the repository root."""
        if path == "-":
            raise InputError(
                "standard input (-) has no git history. Pass the earlier version as a file, with --from PATH."
            )
        as_written = Path(os.path.normpath(Path.cwd() / path))
        resolved = Path(os.path.realpath(path))
        top = repository.repository_root(resolved if resolved.is_dir() else resolved.parent, path)
        # Do not resolve symbolic links inside the repository yet: they may have had other targets at the revision.
        relative_path = (as_written if as_written.is_relative_to(top) else resolved).relative_to(top)
        if relative_path.name in (*KUSTOMIZATIONS, render_commands.CHART_FILE):
            relative_path = relative_path.parent
        if top not in self._copies:
            self._copies[top] = self._copy_repository(top, self._folder / str(len(self._copies)))
        return self._copies[top], relative_path

    def _copy_repository(self, top: Path, folder: Path) -> "_RepositoryCopy":
        (folder / "fetched").mkdir(parents=True)
        if self._argument != LATEST_RELEASE:
            return _RepositoryCopy(repository.GitRevision(top, self._revision_name), self._revision_name, folder)
        self._revision_name, revision = latest_release(
            top, self._chart_names, folder / "fetched", offline=self._offline
        )
        self.notes.append(f"--from {LATEST_RELEASE} is the tag {self._revision_name}.")
        return _RepositoryCopy(revision, self._revision_name, folder)


class _RepositoryCopy:
    """The files of one repository at the revision. Path arguments are relative to the repository root."""

    def __init__(self, revision: repository.GitRevision, revision_name: str, folder: Path) -> None:
        self.root = folder / "tree"
        self.notes: list[str] = []
        self._working_tree = revision.root
        self._index = folder / "index"
        self._revision_name = revision_name
        self._revision = revision
        self._revision.write_to(self.root, self._index)

    def prepare_release(self, paths: Sequence[Path]) -> list[Path]:
        """Return the earlier version of the current `paths`, after adding submodules and chart dependencies."""
        for path in paths:
            self._add_submodules(self._revision, self.root, path)
            self._refuse_ignored_manifests(path)
        history = FileHistory(self._revision, self.root, paths)
        earlier_paths = history.earlier_paths()
        self.notes = history.notes
        for path in earlier_paths:
            self._add_submodules(self._revision, self.root, path)
            for entry in _entries_under(self.root / path):
                self._redirect_link_into_copy(entry)
                self._require_content_in_git(entry, path)
        for path in paths:
            self._add_chart_dependencies(self.root / (history.moved_from(path) or path), self._working_tree / path)
        return [self.root / path for path in earlier_paths]

    def _add_chart_dependencies(self, earlier: Path, current: Path) -> None:
        for folder, subfolders, _ in own_output.walk(earlier):
            if render_commands.needs_rendering(folder):
                subfolders.clear()
            if render_commands.is_chart(folder):
                dependencies.copy_unchanged_dependencies(folder, current / folder.relative_to(earlier))

    def _add_submodules(self, revision: repository.GitRevision, folder: Path, path: Path) -> None:
        """Check out the submodules of `revision`, whose files are in `folder`, that the release at `path` may use."""
        release = self.root / path
        for submodule, commit in revision.submodules.items():
            target = folder / submodule
            is_needed = target.is_relative_to(release) or release.is_relative_to(target)
            may_be_needed = is_needed or render_commands.needs_rendering(release)
            if not may_be_needed or any(target.iterdir()):
                continue
            try:
                submodule_revision = repository.GitRevision(revision.root / submodule, commit)
                submodule_revision.write_to(target, self._index)
            except InputError:
                if is_needed:
                    problem = f"the submodule {submodule} was at commit {commit[:12]}, which is not available locally"
                    step = "run `git submodule update --init --recursive` there"
                    raise self._incomplete_checkout_error(problem, path, step) from None
            else:
                self._add_submodules(submodule_revision, target, path)

    def _redirect_link_into_copy(self, entry: Path) -> None:
        """Point a symbolic link at the copy if it leads into the working tree, where it would find the current file."""
        if not entry.is_symlink():
            return
        target = Path(os.path.realpath(entry))
        if target.is_relative_to(self._working_tree):
            entry.unlink()
            entry.symlink_to(self.root / target.relative_to(self._working_tree))

    def _require_content_in_git(self, entry: Path, path: Path) -> None:
        """Raise InputError if the release at `path` reads `entry`, but git has only a symbolic link or LFS pointer."""
        release, relative_entry = self.root / path, entry.relative_to(self.root)
        is_read = entry.name.lower().endswith(_SUFFIXES_THAT_ARE_READ)
        is_followed = is_read or entry == release or (entry.is_dir() and render_commands.needs_rendering(release))
        if entry.is_symlink() and is_followed:
            if not entry.exists() or not entry.resolve().is_relative_to(self.root):
                raise self._incomplete_checkout_error(
                    f"{relative_entry} is a symbolic link to a path that is not in git", path
                )
        elif is_read and entry.is_file() and entry.read_bytes().startswith(_LFS_POINTER):
            raise self._incomplete_checkout_error(f"{relative_entry} is stored in Git LFS", path)

    def _refuse_ignored_manifests(self, path: Path) -> None:
        """Raise InputError if git ignores a manifest of the current release, because no revision contains that file."""
        release = self._working_tree / path
        if render_commands.needs_rendering(release):
            return
        files = {folder / name for folder, _, names in own_output.walk(release) for name in names}
        for ignored in self._revision.ignored_in(path):
            file = self._working_tree / ignored
            is_read = ignored == path or (file in files and "charts" not in ignored.relative_to(path).parts)
            if is_read and objects_in(file):
                raise self._incomplete_checkout_error(
                    f"git ignores {ignored}, so the revision lacks that file of the release", path
                )

    def _incomplete_checkout_error(
        self, problem: str, path: Path, step: str = "add the missing files there"
    ) -> InputError:
        """Return an error that tells the user how to check out the earlier version manually."""
        command = shlex.join(["git", "worktree", "add", "--detach", "../earlier", self._revision_name])
        return InputError(
            f"{problem}. Check out the earlier version with `{command}`, {step}, and pass --from {_in_worktree(path)}."
        )


def _chart_name(path: Path) -> str:
    """Return the name of the chart in this folder, or "" for any other path."""
    chart_file = path if path.name == render_commands.CHART_FILE else path / render_commands.CHART_FILE
    return str(dig(read_yaml(chart_file), "name", default=""))


def _in_worktree(path: Path) -> str:
    return shlex.quote(str(Path("../earlier", path)))


def _entries_under(root: Path) -> list[Path]:
    """Return the path itself, and then each folder and file under it."""
    entries = [root]
    for folder, subfolders, files in own_output.walk(root):
        entries += [folder / name for name in (*subfolders, *files)]
    return entries
