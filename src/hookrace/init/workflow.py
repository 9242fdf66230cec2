"""The text of the GitHub Actions workflow, which gets hookrace from wherever this copy of it came from."""

import json
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import yaml

from hookrace.core.errors import InputError
from hookrace.init.images.planning import CheckJob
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
"""
_JOB = """\
  # This job runs programs from the pull request and from registries, so give it no secret and no further permission.
  check{suffix}:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the full history and the tags, for the setting `from`
          persist-credentials: false
"""
_BUILD = """\
      - name: Build an image of the install
        run: {script}
"""
_NO_BUILD = """\
      # hookrace could not tell how to build the webhook server's image, so this job pulls the published image.
      # To test a pull request's own code, build the image here, and pass its name to hookrace as `image`.
"""
_WITH_THE_ACTION = """\
      - uses: {action}
        with:
"""
_WITH_THE_PACKAGE = """\
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install hookrace=={version}
      - run: {command}
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: hookrace{suffix}
          path: hookrace-out
"""
_BLOCK_INDENT = " " * 10


def workflow_text(root: Path, settings: Path, jobs: Sequence[CheckJob]) -> str:
    """Return the workflow for the repository at `root`. `settings` is the settings file's path from that root."""
    text, action = _START.format(branch=_quote(_default_branch(root))), published_action()
    for number, job in enumerate(jobs, 1):
        suffix = f"-{number}" if number > 1 else ""
        # A single job names no profile, so that it also checks the profiles that are added later.
        options = {
            "config": [settings.as_posix()],
            "profile": job.profiles if len(jobs) > 1 else [],
            "image": list(job.builds),
        }
        text += _JOB.format(suffix=suffix)
        text += (
            "".join(_BUILD.format(script=_scalar(build.script(name))) for name, build in job.builds.items())
            or _NO_BUILD
        )
        text += _action_step(action, options, suffix) if action else _package_steps(options, suffix)
    return text


def _action_step(action: str, options: Mapping[str, Sequence[str]], suffix: str) -> str:
    inputs = {name: _scalar("\n".join(values)) for name, values in options.items() if values} | {"pull": "true"}
    if suffix:
        inputs["artifact-name"] = f"hookrace-report{suffix}"
    return _WITH_THE_ACTION.format(action=action) + "".join(
        f"{_BLOCK_INDENT}{name}: {value}\n" for name, value in inputs.items()
    )


def _package_steps(options: Mapping[str, Sequence[str]], suffix: str) -> str:
    flags = [f"--{name}={value}" for name, values in options.items() for value in values]
    command = _scalar(shlex.join(["hookrace", "check", *flags, "--pull"]))
    return _WITH_THE_PACKAGE.format(version=distribution("hookrace").version, command=command, suffix=suffix)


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


def _scalar(text: str) -> str:
    """Like `_quote`, but write several lines as a block, which is easier to read."""
    lines = _without_expressions(text).split("\n")
    if len(lines) == 1 or not all(line and line.isprintable() and line == line.strip() for line in lines):
        return _quote(text)
    return "|-" + "".join(f"\n{_BLOCK_INDENT}  {line}" for line in lines)


def _quote(text: str) -> str:
    """Return a YAML string in which GitHub evaluates nothing."""
    quoted: str = yaml.safe_dump(_without_expressions(text), default_style='"', allow_unicode=True, width=sys.maxsize)
    return quoted.rstrip("\n")


def _without_expressions(text: str) -> str:
    return text.replace("${{", "${{ '${{' }}")
