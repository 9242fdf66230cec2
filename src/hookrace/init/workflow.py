"""The text of the GitHub Actions workflow, which gets hookrace from wherever this copy of it came from."""

import json
import re
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from hookrace.core.errors import InputError
from hookrace.manifests.git import repository

_GITHUB_REPOSITORY = re.compile(r"github\.com[/:](?P<name>[\w.-]+/[\w.-]+?)(\.git)?/?$")
_START = """\
name: hookrace
on:
  pull_request:
  merge_group:
  push:
    branches: [{branch}]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the full history and the tags, for the setting `from`
          persist-credentials: false
"""
_WITH_THE_ACTION = """\
      - uses: {action}
        with:
          config: {config}
"""
_WITH_THE_PACKAGE = """\
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install hookrace=={version}
      - run: hookrace check "--config=$CONFIG"
        env:
          CONFIG: {config}
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: hookrace
          path: hookrace-out
"""


def workflow_text(root: Path, settings: Path) -> str:
    """Return the workflow for the repository at `root`. `settings` is the settings file's path from that root."""
    start, config = _START.format(branch=_quote(_default_branch(root))), _quote(settings.as_posix())
    if action := published_action():
        return start + _WITH_THE_ACTION.format(action=action, config=config)
    return start + _WITH_THE_PACKAGE.format(version=distribution("hookrace").version, config=config)


def published_action() -> str | None:
    """Return OWNER/REPOSITORY@COMMIT if this hookrace was installed from GitHub, or from a clone of it."""
    origin = json.loads(distribution("hookrace").read_text("direct_url.json") or "{}")
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if "dir_info" in origin:
        clone = Path(url2pathname(urlsplit(url).path))
        with suppress(InputError):
            url = repository.run_git(clone, "remote", "get-url", "origin", failure="no remote").strip()
            # The clone's own commits may not have been pushed.
            commit = repository.run_git(clone, "merge-base", "HEAD", "origin/HEAD", failure="no upstream").strip()
    on_github = _GITHUB_REPOSITORY.search(url)
    return f"{on_github['name']}@{commit}" if on_github and commit else None


def _default_branch(root: Path) -> str:
    for ref in ("refs/remotes/origin/HEAD", "HEAD"):
        with suppress(InputError):
            branch = repository.run_git(root, "symbolic-ref", "--short", ref, failure="no branch").strip()
            return branch.removeprefix("origin/")
    return "main"


def _quote(text: str) -> str:
    """Return a YAML string in which GitHub evaluates nothing. A JSON string is also a YAML string."""
    return json.dumps(text.replace("${{", "${{ '${{' }}"), ensure_ascii=False)
