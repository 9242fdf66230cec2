"""Writes the settings file and the GitHub workflow. An existing file is never changed."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from hookrace.core.config import SettingsFile
from hookrace.core.errors import InputError
from hookrace.fixes.source_files import repository_root
from hookrace.init.discover import DiscoveredInstall, discover_installs

_WORKFLOW_PATH = Path(".github/workflows/hookrace.yml")
_SETTINGS_HEADER = "# Settings for `hookrace check`. Each has the name of its flag: see `hookrace check --help`.\n"
_EXAMPLE_SETTINGS = """
# Fail on warnings too, once the existing warnings are fixed or accepted with `hookrace accept`.
# fail-on = "warning"

# The earlier version to upgrade from. By default, the current version is upgraded to itself.
# from = "git:v1.0.0"

# The namespace that your users install into.
# namespace = "default"

# Pull and run your real images instead of placeholder containers. This is slower, but finds more problems.
# pull = true
"""
_EXAMPLE_PROFILES = """
# If you define profiles, each profile is checked. A profile's settings override the settings above.
# [profile.default]
# [profile.ha]
# helm-set = ["replicas=3"]
"""
_WORKFLOW_TEMPLATE = """\
name: hookrace
on:
  pull_request:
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
          fetch-depth: 0 # the full history, which the setting from = "git:..." needs
      # Replace OWNER with the account that hosts hookrace.
      - uses: OWNER/hookrace@v{version}
        with:
          config: {config}
"""


def scaffold_project() -> Iterator[str]:
    """Write the files for the current folder, and yield a message for the user after each step."""
    settings_path, root = SettingsFile.find(None).path, repository_root(Path.cwd())
    if os.path.lexists(settings_path):
        yield f"{settings_path} already exists, and was not changed."
    else:
        installs = discover_installs(Path())
        if not installs:
            raise InputError(
                "no chart or kustomization with a webhook was found in this folder, so nothing was written. "
                "For plain files, run `hookrace check PATH`."
            )
        for install in installs:
            yield f"Found {install.path}. {install.problem}".strip()
        _create_file(settings_path, _settings_text(installs))
        yield f"Wrote {settings_path}."

    workflow_path = Path(os.path.relpath(root / _WORKFLOW_PATH))
    if os.path.lexists(workflow_path):
        yield f"{workflow_path} already exists, and was not changed."
    else:
        config = _quote((Path.cwd() / settings_path).relative_to(root))
        _create_file(workflow_path, _WORKFLOW_TEMPLATE.format(version=version("hookrace"), config=config))
        yield f"Wrote {workflow_path}."
        yield "In the workflow, replace OWNER with the account that hosts hookrace."
    yield "Next, run: hookrace check"


def _settings_text(installs: Sequence[DiscoveredInstall]) -> str:
    """Return the text of the settings file.

    A single install goes at the top level, and several get one profile each.
    """
    if len(installs) == 1:
        return f"{_SETTINGS_HEADER}\n{_manifests_setting(installs[0])}{_EXAMPLE_SETTINGS}{_EXAMPLE_PROFILES}"
    text = (
        f"{_SETTINGS_HEADER}{_EXAMPLE_SETTINGS}\n# Each profile is checked. A profile's settings override the "
        "settings above.\n"
    )
    any_is_usable = any(not install.problem for install in installs)
    for install, name in zip(installs, _profile_names(installs), strict=True):
        table = f"[profile.{name}]\n{_manifests_setting(install)}"
        # If this profile were active, its error would prevent checking the other profiles.
        if install.problem and any_is_usable:
            table = _comment_out(table)
        text += f"\n{table}"
    return text


def _profile_names(installs: Sequence[DiscoveredInstall]) -> list[str]:
    """Name each profile after the path of its install. Duplicate names get a numeric suffix."""
    names, uses = [], Counter[str]()
    for install in installs:
        name = "-".join(re.findall(r"[A-Za-z0-9]+", install.path.as_posix())) or "top"
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name}-{uses[name]}")
    return names


def _manifests_setting(install: DiscoveredInstall) -> str:
    line = f"manifests = [{_quote(install.path)}]\n"
    return f'{line}# {install.problem}\n# values = ["values-for-ci.yaml"]\n' if install.problem else line


def _comment_out(toml: str) -> str:
    return re.sub(r"^(?=[^#\n])", "# ", toml, flags=re.MULTILINE)


def _quote(path: Path) -> str:
    """Return the path as a JSON string, which is also a valid string in TOML and in YAML."""
    return json.dumps(path.as_posix(), ensure_ascii=False)


def _create_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Check the folder's permissions.") from None
