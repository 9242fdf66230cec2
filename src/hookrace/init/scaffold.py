"""Writes the settings and the workflow. A file that is there stays as it is."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from hookrace.core.config import SettingsFile
from hookrace.core.errors import InputError
from hookrace.fixes.source_copy import top_above
from hookrace.init.discover import Found, installs_in

_WORKFLOW = Path(".github/workflows/hookrace.yml")
_HEADER = "# The settings of `hookrace check`. Each is named as its flag is: see `hookrace check --help`.\n"
_OPTIONAL = """
# Fail on warnings too, once each is fixed or recorded with `hookrace accept`.
# fail-on = "warning"

# The release to upgrade from. Without it, the install is upgraded from itself.
# from = "git:v1.0.0"

# The namespace that your users install into.
# namespace = "default"

# Run your real images, and not stand-ins. That is slower, and catches more.
# pull = true
"""
_A_PROFILE = """
# With profiles, each of them is checked, with its settings over those above.
# [profile.default]
# [profile.ha]
# helm-set = ["replicas=3"]
"""
_JOB = """\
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
          fetch-depth: 0 # for from = "git:..."
      # Replace OWNER with the account that hosts hookrace.
      - uses: OWNER/hookrace@v{version}
        with:
          config: {config}
"""


def scaffold_project() -> Iterator[str]:
    """In the current folder. Yields what it has done, in sentences."""
    settings, top = SettingsFile.find(None).path, top_above(Path.cwd())
    if os.path.lexists(settings):
        yield f"{settings} is there already, and is unchanged."
    else:
        if not (found := installs_in(Path())):
            raise InputError(
                "no chart or kustomization with a webhook is in this folder, so nothing was written. "
                "For plain files, run `hookrace check PATH`."
            )
        yield from (f"Found {each.path}. {each.obstacle}".strip() for each in found)
        yield _created(settings, _settings(found))
    workflow = Path(os.path.relpath(top / _WORKFLOW))
    if os.path.lexists(workflow):
        yield f"{workflow} is there already, and is unchanged."
    else:
        config = _quoted((Path.cwd() / settings).relative_to(top))
        yield _created(workflow, _JOB.format(version=version("hookrace"), config=config))
        yield "In it, replace OWNER with the account that hosts hookrace."
    yield "Next, run: hookrace check"


def _settings(found: Sequence[Found]) -> str:
    if len(found) == 1:
        return f"{_HEADER}\n{_manifests(found[0])}{_OPTIONAL}{_A_PROFILE}"
    text, names = f"{_HEADER}{_OPTIONAL}\n# Each profile is checked, with its settings over those above.\n", list[str]()
    for each in found:
        name = "-".join(re.findall(r"[A-Za-z0-9]+", each.path.as_posix())) or "top"
        names.append(name)
        table = f"[profile.{name}{f'-{names.count(name)}' if names.count(name) > 1 else ''}]\n{_manifests(each)}"
        # One that cannot be read would keep the others from being checked.
        is_left_out = each.obstacle and not all(one.obstacle for one in found)
        text += "\n" + (re.sub(r"(?m)^(?=[^#\n])", "# ", table) if is_left_out else table)
    return text


def _manifests(found: Found) -> str:
    line = f"manifests = [{_quoted(found.path)}]\n"
    return f'{line}# {found.obstacle}\n# values = ["values-for-ci.yaml"]\n' if found.obstacle else line


def _quoted(path: Path) -> str:
    """JSON's strings are TOML's and YAML's too."""
    return json.dumps(path.as_posix(), ensure_ascii=False)


def _created(file: Path, text: str) -> str:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8", errors="replace") as opened:
            opened.write(text)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}. Check the folder's permissions.") from None
    return f"Wrote {file}."
