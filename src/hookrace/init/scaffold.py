"""Writes the settings file and the GitHub workflow. An existing file is never changed."""

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hookrace.core.config import SettingsFile
from hookrace.core.errors import InputError
from hookrace.fixes.source_files import repository_root
from hookrace.init.images.planning import plan_images
from hookrace.init.trial import PLACEHOLDER_VALUE, TriedInstall, choose_installs
from hookrace.init.workflow import published_action, workflow_text
from hookrace.install.git_history.checkout import LATEST_RELEASE
from hookrace.installers.render_commands import is_chart

_WORKFLOW_PATH = Path(".github/workflows/hookrace.yml")
_SETTINGS_HEADER = "# Settings for `hookrace check`. Each has the name of its flag: see `hookrace check --help`.\n"
_EXAMPLE_SETTINGS = """
# Fail on warnings too, once the existing warnings are fixed or accepted with `hookrace accept`.
# fail-on = "warning"

# The namespace that your users install into.
# namespace = "default"

# Pull and run your real images on this machine too, instead of stand-ins. The workflow already runs them.
# pull = true
"""
_EARLIER_RELEASE = f"""\
# The earlier version to upgrade from: the newest release tag. Without it, a version is upgraded to itself.
from = "{LATEST_RELEASE}"
"""
_EXAMPLE_PROFILES = """
# If you define profiles, each profile is checked. A profile's settings override the settings above.
# [profile.default]
# [profile.ha]
# helm-set = ["replicas=3"]
"""


def scaffold_project() -> Iterator[str]:
    """Write the files for the current folder, and yield a message for the user after each step."""
    settings_path, root = SettingsFile.find(None).path, repository_root(Path.cwd())
    if os.path.lexists(settings_path):
        yield f"{settings_path} already exists, and was not changed."
    else:
        installs = choose_installs(Path())
        if not installs:
            raise InputError(
                "no chart, kustomization or whole install with a webhook was found in this folder, so nothing was "
                "written. Tests and examples do not count. For other files, run `hookrace check PATH`."
            )
        for install in installs:
            yield f"Found {install.path}. {install.problem}".strip()
            for name in install.required_values:
                yield f"{install.path} requires the value {name}. In {settings_path}, replace its {PLACEHOLDER_VALUE}."
        _create_file(settings_path, _settings_text(installs))
        yield f"Wrote {settings_path}."

    workflow_path = Path(os.path.relpath(root / _WORKFLOW_PATH))
    if os.path.lexists(workflow_path):
        yield f"{workflow_path} already exists, and was not changed."
    else:
        images = plan_images(root)
        yield from images.messages
        _create_file(workflow_path, workflow_text(root, (Path.cwd() / settings_path).relative_to(root), images.jobs))
        yield f"Wrote {workflow_path}. It runs your real images, while `hookrace check` uses stand-ins by default."
        if not published_action():
            yield "The workflow installs hookrace with pip, so its runner's package index must have this version."
    yield "Next, run: hookrace check"


def _settings_text(installs: Sequence[TriedInstall]) -> str:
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


def _profile_names(installs: Sequence[TriedInstall]) -> list[str]:
    """Name each profile after the path of its install. Duplicate names get a numeric suffix."""
    names: list[str] = []
    for install in installs:
        stem = "-".join(re.findall(r"[A-Za-z0-9]+", install.path.as_posix())) or "top"
        candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        names.append(next(name for name in candidates if name not in names))
    return names


def _manifests_setting(install: TriedInstall) -> str:
    text = f"manifests = {_as_toml([path.as_posix() for path in install.paths])}\n"
    if install.required_values:
        text += (
            f"# The chart requires these values. Replace each placeholder.\nhelm-set = {_as_toml(install.helm_set)}\n"
        )
    if install.problem:
        text += f"# {' '.join(install.problem.split())}\n"
    if install.problem and is_chart(install.path):
        text += '# values = ["values-for-ci.yaml"]\n'
    return text + (_EARLIER_RELEASE if install.has_earlier_release else _comment_out(_EARLIER_RELEASE))


def _comment_out(toml: str) -> str:
    return re.sub(r"^(?=[^#\n])", "# ", toml, flags=re.MULTILINE)


def _as_toml(texts: Sequence[str]) -> str:
    """JSON's strings and lists are valid TOML."""
    return json.dumps(texts, ensure_ascii=False)


def _create_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Check the folder's permissions.") from None
