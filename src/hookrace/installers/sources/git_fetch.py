"""Fetches the files of one revision of a git repository, with the user's own git and logins."""

import re
import shutil
from pathlib import Path

from hookrace.installers.sources.fetching import FetchFailed, remove_links_that_leave
from hookrace.installers.sources.urls import is_network_url, quote_error
from hookrace.machine import shell
from hookrace.manifests.git.repository import environment_for_another_repository
from hookrace.manifests.reading.limits import MAX_CHECKOUT_BYTES, TOOL_SECONDS

_REVISION = re.compile(r"\w[\w./@+-]*")
_COMMIT = re.compile(r"[0-9a-f]{40}")
# git's other transports run a command, or read the machine's own files.
_SETTINGS = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git", "GIT_TERMINAL_PROMPT": "0"}


def can_change(revision: str) -> bool:
    """Return True unless the revision is a commit. A tag can be moved too."""
    return not _COMMIT.fullmatch(revision)


def fetch(url: str, revision: str, folder: Path) -> None:
    """Write the revision's files into an empty folder. Raise FetchFailed if that fails."""
    if not is_network_url(url):
        raise FetchFailed("this is not the URL of a git repository")
    if not _REVISION.fullmatch(revision):
        raise FetchFailed("hookrace fetches only a branch, a tag or a commit, and not a range of versions")

    def git(*arguments: str) -> bytes:
        environment = environment_for_another_repository() | _SETTINGS
        try:
            process = shell.run_unchecked(["git", "-C", folder, *arguments], env=environment, timeout=TOOL_SECONDS)
        except shell.CannotStart:
            raise FetchFailed("git is not installed") from None
        except shell.TimedOut:
            raise FetchFailed(f"`git {arguments[0]}` took over {TOOL_SECONDS} s") from None
        if process.exit_status:
            raise FetchFailed(f"`git {arguments[0]}` failed: {quote_error(process.stderr, url)}")
        return process.stdout

    git("init", "--quiet", "--template=")
    git("fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, revision)
    sizes = [entry.split()[3] for entry in git("ls-tree", "-r", "--long", "FETCH_HEAD").splitlines()]
    if sum(int(size) for size in sizes if size.isdigit()) > MAX_CHECKOUT_BYTES:
        raise FetchFailed(f"its files are over the limit of {MAX_CHECKOUT_BYTES >> 20} MB")
    git("read-tree", "--reset", "-u", "FETCH_HEAD")
    shutil.rmtree(folder / ".git")
    remove_links_that_leave(folder)
