"""Finds the newest release tag before the current commit, for `--from git:latest`."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from hookrace.core.errors import InputError
from hookrace.manifests.git.repository import GitRevision, remote_names, run_git

# v1.2.3, 1.2.3, or either after a name such as gate- or charts/gate/. A pre-release such as v1.2.3-rc.1 is no release.
_RELEASE_TAG = re.compile(r"(?:(?P<name>.+?)[-/@_])??v?(?P<version>\d+(?:\.\d+){1,2})")
_NAMES_OF_ANY_CHART = ("chart", "helm", "helm-chart")
_UNREADABLE = "the repository's tags cannot be read"


class ReleaseTag(NamedTuple):
    """A tag, and the revision that it names."""

    name: str
    revision: GitRevision


def latest_release(top: Path, chart_names: Collection[str], scratch: Path, *, offline: bool) -> ReleaseTag:
    """Return the newest release before HEAD, or else a release at HEAD. Raise InputError if there is neither.

    Tags that carry the name of one of the charts take precedence. A shallow clone lacks the tags, so the release is
    then fetched into the empty folder `scratch`, and the user's repository stays as it is.
    """
    is_shallow = run_git(top, "rev-parse", "--is-shallow-repository", failure=_UNREADABLE).strip() == "true"
    if is_shallow and not offline and remote_names(top):
        return _fetch_latest_release(top, chart_names, scratch)
    name = _latest_local_tag(top, chart_names)
    return ReleaseTag(name, GitRevision(top, f"refs/tags/{name}"))


def _latest_local_tag(top: Path, chart_names: Collection[str]) -> str:
    def tags(*conditions: str) -> list[str]:
        listed = run_git(top, "tag", "--list", "--no-column", *conditions, failure=_UNREADABLE).splitlines()
        return [tag for tag in releases if tag in listed] if conditions else _newest_first(listed, chart_names)

    releases = tags()
    # A release may be tagged on a branch of its own. It counts if it follows the newest release in HEAD's history. On a
    # maintenance branch, that rules out the releases of later branches.
    in_history = tags("--merged=HEAD", "--no-contains=HEAD")
    after_that = [f"--contains=refs/tags/{in_history[0]}"] if in_history else []
    return _first(tags("--no-contains=HEAD", *after_that) or tags("--points-at=HEAD"))


def _fetch_latest_release(top: Path, chart_names: Collection[str], scratch: Path) -> ReleaseTag:
    remotes = remote_names(top)
    remote = "origin" if "origin" in remotes else remotes[0]
    failure = f"this is a shallow clone, and the tags of {remote} cannot be fetched. Fetch the whole history"
    commits = {}
    for line in run_git(top, "ls-remote", "--tags", "--", remote, failure=failure).splitlines():
        commit, _, ref = line.partition("\t")
        commits[ref.removeprefix("refs/tags/").removesuffix("^{}")] = commit  # `^{}` gives an annotated tag's commit.
    head = run_git(top, "rev-parse", "HEAD", failure=_UNREADABLE).strip()
    releases = _newest_first(commits, chart_names)
    name = _first([tag for tag in releases if commits[tag] != head] or releases)
    # The repository's own settings have the remote's URL and, in CI, the login.
    settings = top / run_git(top, "rev-parse", "--git-path", "config", failure=_UNREADABLE).strip()
    run_git(scratch, "init", "--quiet", "--template=", failure=failure)
    flags = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--no-filter")
    run_git(
        scratch, "-c", f"include.path={settings}", "fetch", *flags, "--", remote, f"refs/tags/{name}", failure=failure
    )
    return ReleaseTag(name, GitRevision(top, commits[name], other_objects=scratch / ".git/objects"))


def _newest_first(tags: Iterable[str], chart_names: Collection[str]) -> list[str]:
    """Return the release tags of one naming scheme: the most specific scheme that the repository uses."""
    versions_by_name: dict[str, dict[str, list[int]]] = {}
    for tag in tags:
        if match := _RELEASE_TAG.fullmatch(tag):
            name = (match["name"] or "").rpartition("/")[2]
            versions_by_name.setdefault(name, {})[tag] = [int(number) for number in match["version"].split(".")]
    names = [f"{chart}{suffix}" for chart in chart_names for suffix in ("-helm-chart", "-chart", "-helm", "")]
    for name in (*names, *(_NAMES_OF_ANY_CHART if chart_names else ()), "", "release"):
        if versions := versions_by_name.get(name):
            return sorted(versions, key=versions.__getitem__, reverse=True)
    return []


def _first(tags: list[str]) -> str:
    if not tags:
        raise InputError(
            "the repository has no release tag, such as v1.2.3 or CHART-1.2.3, before this commit. Fetch the tags, or "
            "name a revision with git:REF."
        )
    return tags[0]
