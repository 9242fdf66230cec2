"""The git commands that hookrace runs. None of them writes to the user's repository."""

import os
from functools import cached_property, partial
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.machine import shell
from hookrace.manifests.reading.limits import TOOL_SECONDS
from hookrace.privacy.urls import public_url

_SUBMODULE_MODE = "160000"
# A git hook that runs hookrace sets these, and they would point every command at the hook's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
_NO_NETWORK_OR_LOCKS = {"GIT_LFS_SKIP_SMUDGE": "1", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}


class GitRevision:
    """One revision of the repository whose root is `root`. Returned paths are relative to that root."""

    def __init__(self, top: Path, name: str, other_objects: Path | None = None) -> None:
        """`other_objects` is the object folder of another repository, for a revision that this one lacks."""
        self.root = top
        self._git = partial(run_git, top, other_objects=other_objects)
        failure = f"{top} has no revision {name!r}. In a shallow clone, fetch that revision first"
        self._tree = self._git("rev-parse", "--verify", "--end-of-options", f"{name}^{{tree}}", failure=failure).strip()

    def write_to(self, folder: Path, index: Path) -> None:
        """Write the revision's files into `folder`. `index` is a scratch file that takes the place of git's index."""
        self._git("read-tree", self._tree, failure="the revision's tree cannot be read", index=index)
        self._git(
            "checkout-index",
            "--all",
            f"--prefix={folder}/",
            failure="the revision's files cannot be read",
            index=index,
        )

    @cached_property
    def submodules(self) -> dict[Path, str]:
        """The commit of each submodule, by its path."""
        commits = {}
        for entry in self._list("ls-tree", "-r", "-z", self._tree):
            details, _, path = entry.partition("\t")
            mode, _, commit = details.split()
            if mode == _SUBMODULE_MODE:
                commits[Path(path)] = commit
        return commits

    @cached_property
    def old_paths_of_renamed_files(self) -> dict[Path, Path]:
        """Maps the current path of each file that was renamed since the revision to its path at the revision."""
        words = self._list("diff-index", "--find-renames", "--diff-filter=R", "--name-status", "-z", self._tree)
        return {Path(new): Path(old) for old, new in zip(words[1::3], words[2::3], strict=True)}

    @cached_property
    def deleted_files(self) -> list[Path]:
        """The files that have been deleted since the revision."""
        names = self._list("diff-index", "--find-renames", "--diff-filter=D", "--name-only", "-z", self._tree)
        return [Path(name) for name in names]

    def ignored_in(self, folder: Path) -> list[Path]:
        """Return the files in the working tree's `folder` that git ignores."""
        flags = ("-z", "--others", "--ignored", "--exclude-standard")
        return [Path(name) for name in self._list("--literal-pathspecs", "ls-files", *flags, "--", str(folder))]

    def _list(self, *arguments: str) -> list[str]:
        return self._git(*arguments, failure="the repository's files cannot be listed").split("\0")[:-1]


def repository_root(folder: Path, displayed_path: str) -> Path:
    """Return the root of the repository that contains the folder. Errors refer to the folder as `displayed_path`.

    For a folder in a submodule, return the root of the outer repository, unless the working directory is also in the
    submodule.
    """
    top = Path(
        _git_line(folder, "rev-parse", "--show-toplevel", failure=f"{displayed_path} is not in a git repository")
    )
    if Path.cwd().is_relative_to(top):
        return top
    outer = _git_line(top, "rev-parse", "--show-superproject-working-tree", failure="the repository cannot be read")
    return repository_root(Path(outer), displayed_path) if outer else top


def remotes_of(top: Path) -> list[str]:
    """Return the URLs of the repository's remotes."""
    lines = run_git(top, "remote", "-v", failure="the repository cannot be read").splitlines()
    return [line.split()[1] for line in lines if " " in line]


def remote_names(top: Path) -> list[str]:
    return run_git(top, "remote", failure="the repository cannot be read").split()


def apply(diff: Path, folder: Path, top: Path) -> None:
    """Run `git apply` in `folder`, which is inside `top`, hookrace's temporary copy of the user's source."""
    folder.mkdir(parents=True, exist_ok=True)
    run_git(top, "init", "--quiet", "--template=", failure="a copy of the source cannot be made")
    run_git(folder, "apply", str(diff), failure="the diff does not apply")


def environment_for_another_repository() -> dict[str, str]:
    """Return an environment in which git works on the folder that `-C` names, even if a git hook runs hookrace."""
    inherited = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return inherited | _NO_NETWORK_OR_LOCKS


def _git_line(folder: Path, *arguments: str, failure: str) -> str:
    return run_git(folder, *arguments, failure=failure).removesuffix("\n")


def run_git(
    folder: Path, *arguments: str, failure: str, index: Path | None = None, other_objects: Path | None = None
) -> str:
    """Return git's output. If git fails, raise an InputError that starts with `failure`."""
    environment = environment_for_another_repository()
    if other_objects:
        environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(other_objects)
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    try:
        process = shell.run_unchecked(["git", "-C", folder, *arguments], env=environment, timeout=TOOL_SECONDS)
    except (shell.CannotStart, shell.TimedOut) as error:
        raise InputError(
            f"reading a git revision needs git: {error}. Install git, or give the earlier version by path."
        ) from None
    if process.exit_status:
        raise InputError(f"{failure}. git says: {public_url(process.stderr.decode(errors='replace')).strip()[-300:]}")
    return os.fsdecode(process.stdout)
