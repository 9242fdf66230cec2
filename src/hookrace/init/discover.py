"""Finds a repository's charts and kustomizations that have webhooks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers import render_commands
from hookrace.installers.kustomize.origins import Kustomization
from hookrace.installers.reading.reader import read_any_manifests
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES

# Files are searched as text, because a chart's templates are not YAML.
_WEBHOOK = re.compile(rb"""^[ \t"-]*(kind\b.*WebhookConfiguration|strategy: *["']?Webhook)""", re.MULTILINE)
_KUSTOMIZE_COMPONENT = re.compile(rb"^kind: *Component\b", re.MULTILINE)
_OLM_BUNDLE = re.compile(rb"^kind: *ClusterServiceVersion\b", re.MULTILINE)
_SKIPPED_FOLDERS = ("node_modules", "vendor", "testdata")


@dataclass(frozen=True)
class DiscoveredInstall:
    """A chart or a kustomization that `hookrace check` could be run on."""

    path: Path
    problem: str = ""  # why the install cannot be checked without more settings, or "" if it can


def discover_installs(root: Path) -> list[DiscoveredInstall]:
    """Return the installs below `root`, without subcharts and without bases that another kustomization builds on."""
    folders = sorted(_chart_and_kustomization_folders(root))
    charts = [folder for folder in folders if render_commands.is_chart(folder) and _chart_may_have_webhook(folder)]
    kustomizations = _top_level_kustomizations([folder for folder in folders if not render_commands.is_chart(folder)])
    return [_try_to_read(folder) for folder in sorted([*charts, *kustomizations])]


def _chart_and_kustomization_folders(root: Path) -> Iterator[Path]:
    for folder, subfolders, _ in own_output.walk(root):
        skipped = (*_SKIPPED_FOLDERS, "charts", "templates") if render_commands.is_chart(folder) else _SKIPPED_FOLDERS
        subfolders[:] = [name for name in subfolders if name not in skipped and not _is_virtualenv(folder / name)]
        if render_commands.needs_rendering(folder):
            yield folder


def _is_virtualenv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists()


def _chart_may_have_webhook(chart: Path) -> bool:
    files = []
    for subfolder in ("templates", "crds", "charts"):
        for folder, _, names in own_output.walk(chart / subfolder):
            files += [folder / name for name in names]
    if _any_file_matches(_WEBHOOK, files):
        return True
    # A subchart in an archive cannot be searched as text, so the chart is rendered instead.
    has_packed_subchart = any(map(render_commands.needs_rendering, files))
    return has_packed_subchart and not _try_to_read(chart).problem


def _top_level_kustomizations(folders: list[Path]) -> list[Path]:
    """Return the kustomizations that install a webhook, except for the bases of other such kustomizations."""
    installs, bases = [], set()
    for folder in folders:
        files = Kustomization(folder).files
        if not _is_installable(files):
            continue
        installs.append(folder)
        kustomization_files = [file for file in files if file == render_commands.defining_file(file.parent)]
        bases |= {file.resolve().parent for file in kustomization_files} - {folder.resolve()}
    return [folder for folder in installs if folder.resolve() not in bases]


def _is_installable(files: list[Path]) -> bool:
    """Return True if a kustomization has a webhook, and is neither a component nor the source of an OLM bundle.

    `files` are all the files that the kustomization reads, starting with its own kustomization.yaml.
    """
    is_component = _any_file_matches(_KUSTOMIZE_COMPONENT, files[:1])
    return _any_file_matches(_WEBHOOK, files) and not is_component and not _any_file_matches(_OLM_BUNDLE, files)


def _any_file_matches(pattern: re.Pattern[bytes], files: list[Path]) -> bool:
    readable_files = (file for file in files if file.is_file() and file.stat().st_size < MAX_BYTES)
    return any(pattern.search(file.read_bytes()) for file in readable_files)


def _try_to_read(path: Path) -> DiscoveredInstall:
    try:
        manifest = read_any_manifests([str(path)])
    except InputError:
        return DiscoveredInstall(
            path,
            "This install cannot be read with the default settings. Run `hookrace check` on its path to see the error.",
        )
    if not manifest.every_webhook:
        return DiscoveredInstall(
            path, "This install has no webhook with the default settings. Set the values that enable a webhook."
        )
    return DiscoveredInstall(path)
