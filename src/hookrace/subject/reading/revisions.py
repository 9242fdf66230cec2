"""The input's paths as they were at a git revision."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from hookrace.errors import InputError
from hookrace.subject.reading.limits import TOOL_SECONDS

PREFIX = "git:"


def check_out(given: str, paths: Sequence[str], folder: Path) -> list[str]:
    """The whole tree goes into `folder`, as a kustomization may reach beyond its own. The repository is only read."""
    revision, found = given.removeprefix(PREFIX), []
    for path in paths:
        if path == "-":
            raise InputError(
                f"--from {given} needs paths to look up, and - is none. Give the earlier release as a file."
            )
        where = Path(path).resolve()
        top = Path(
            _git(
                given,
                where if where.is_dir() else where.parent,
                "rev-parse",
                "--show-toplevel",
                why=f"{path} is in no git repository",
            )
        )
        tree = _git(
            given,
            top,
            "rev-parse",
            "--verify",
            "--end-of-options",
            f"{revision}^{{tree}}",
            why=f"{top} has no revision {revision!r}. In a shallow clone, fetch it first",
        )
        copy = folder / tree
        if not copy.exists():
            index = {"GIT_INDEX_FILE": str(folder / f"{tree}.index")}
            _git(given, top, "read-tree", tree, why="its tree cannot be read", **index)
            _git(given, top, "checkout-index", "--all", f"--prefix={copy}/", why="its files cannot be read", **index)
        if (then := copy / where.relative_to(top)).exists():
            found.append(str(then))
    if not found:
        raise InputError(
            f"--from {given}: {', '.join(paths)} did not exist at that revision. Give its files of then by path."
        )
    return found


def _git(given: str, folder: Path, *arguments: str, why: str, **variables: str) -> str:
    inherited = {
        key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    env = inherited | {"GIT_LFS_SKIP_SMUDGE": "1", "GIT_NO_LAZY_FETCH": "1"} | variables
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TOOL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"--from {given} needs git: {error}. Or give the earlier release by path.") from None
    if done.returncode:
        raise InputError(f"--from {given}: {why}. git says: {done.stderr.strip()[-300:]}")
    return done.stdout.strip()
