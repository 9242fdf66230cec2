"""A user's repository at one revision, which is only read, and `git apply` for a copy."""

import os
import subprocess
from functools import cached_property
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.manifests.reading.limits import TOOL_SECONDS

_SUBMODULE = "160000"


class Revision:
    def __init__(self, top: Path, name: str) -> None:
        self.top = top
        why = f"{top} has no revision {name!r}. In a shallow clone, fetch it first"
        self.tree = _git(top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{tree}}", why=why).strip()

    def write_to(self, copy: Path, index: Path) -> None:
        variables = {"GIT_INDEX_FILE": str(index)}
        _git(self.top, "read-tree", self.tree, why="its tree cannot be read", **variables)
        _git(self.top, "checkout-index", "--all", f"--prefix={copy}/", why="its files cannot be read", **variables)

    @cached_property
    def submodules(self) -> dict[Path, str]:
        """Each one's commit."""
        entries = (each.partition("\t") for each in self._list("ls-tree", "-r", "-z", self.tree))
        return {Path(path): head.split()[2] for head, _, path in entries if head.startswith(_SUBMODULE)}

    @cached_property
    def renamed(self) -> dict[Path, Path]:
        """The earlier name of each file that has another now."""
        words = self._list("diff-index", "--find-renames", "--diff-filter=R", "--name-status", "-z", self.tree)
        return {Path(new): Path(old) for old, new in zip(words[1::3], words[2::3], strict=True)}

    @cached_property
    def deleted(self) -> list[Path]:
        return [
            *map(Path, self._list("diff-index", "--find-renames", "--diff-filter=D", "--name-only", "-z", self.tree))
        ]

    def ignored_in(self, folder: Path) -> list[Path]:
        words = (
            "--literal-pathspecs",
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--",
            str(folder),
        )
        return [*map(Path, self._list(*words))]

    def _list(self, *arguments: str) -> list[str]:
        return _git(self.top, *arguments, why="its files cannot be listed").split("\0")[:-1]


def top_of(folder: Path, shown: str) -> Path:
    """Seen from outside a submodule, a revision is one of the repository that holds it."""
    top = _top_of(folder, shown)
    if not Path.cwd().is_relative_to(top):
        outer = _git(top, "rev-parse", "--show-superproject-working-tree", why="it cannot be read").removesuffix("\n")
        return top_of(Path(outer), shown) if outer else top
    return top


def apply(diff: Path, folder: Path, top: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _git(top, "init", "--quiet", "--template=", why="a copy of the source cannot be made")
    _git(folder, "apply", str(diff), why="the diff does not apply")


def remotes_of(top: Path) -> list[str]:
    return [each.split()[1] for each in _git(top, "remote", "-v", why="it cannot be read").splitlines() if " " in each]


def _top_of(folder: Path, shown: str) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel", why=f"{shown} is in no git repository").removesuffix("\n"))


def _git(folder: Path, *arguments: str, why: str, **variables: str) -> str:
    inherited = {
        key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    env = inherited | {"GIT_LFS_SKIP_SMUDGE": "1", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"} | variables
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TOOL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"it needs git: {error}. Or give the earlier release by path.") from None
    if done.returncode:
        raise InputError(f"{why}. git says: {done.stderr.decode(errors='replace').strip()[-300:]}")
    return os.fsdecode(done.stdout)
