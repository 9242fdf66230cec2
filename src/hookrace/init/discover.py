"""Finds what a repository ships with webhooks: charts, kustomizations, or plain files with the whole install."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers import render_commands
from hookrace.installers.helm.dependencies import local_dependency_folders, missing_dependencies
from hookrace.installers.kustomize.origins import Kustomization
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES

# Files are searched as text, because a chart's templates are not YAML.
_WEBHOOK = re.compile(rb"""^[ \t"-]*(kind\b.*WebhookConfiguration|strategy: *["']?Webhook)""", re.MULTILINE)
_WORKLOAD = re.compile(rb"""\bkind["']?: *["']?(Deployment|StatefulSet|DaemonSet)\b""")
_CRD = re.compile(rb"^kind: *CustomResourceDefinition\b", re.MULTILINE)
_KUSTOMIZE_COMPONENT = re.compile(rb"^kind: *Component\b", re.MULTILINE)
_OLM_BUNDLE = re.compile(rb"^kind: *ClusterServiceVersion\b", re.MULTILINE)
_OTHER_PEOPLES_FOLDERS = ("node_modules", "vendor", "third_party")
# A folder with one of these words in its name is for the project's own developers, and not for its users.
_NOT_SHIPPED = re.compile(
    r"(?<![a-z0-9])(tests?|testing|testdata|e2e|integration|fixtures?|hack|examples?|samples?|demos?|docs?|debug|tilt)(?![a-z0-9])"
)
# kubebuilder and the Operator SDK put the whole install into a kustomization of this name.
_USUAL_KUSTOMIZATION = "default"


def discover_charts_and_kustomizations(root: Path) -> list[Path]:
    """Return the folders below `root` that may install a webhook, without subcharts and other installs' bases."""
    folders = sorted(path for path in _shipped_paths(root) if path.is_dir())
    charts = _top_level_charts([folder for folder in folders if render_commands.is_chart(folder)])
    kustomizations = _top_level_kustomizations([folder for folder in folders if not render_commands.is_chart(folder)])
    return sorted([*charts, *kustomizations])


def discover_plain_install(root: Path) -> list[Path]:
    """Return a file with a webhook and its server, after any files beside it that hold its CRDs. Or return []."""
    files = sorted(_shipped_paths(root))
    whole_installs = [
        file for file in files if _any_file_matches(_WEBHOOK, [file]) and _any_file_matches(_WORKLOAD, [file])
    ]
    if not whole_installs:
        return []
    # Where there are several such files, they are usually generated from one source, or are successive releases.
    chosen = max(whole_installs, key=lambda file: (-len(file.parts), file))
    if _any_file_matches(_CRD, [chosen]):
        return [chosen]
    beside = [file for file in files if file.parent == chosen.parent and not _any_file_matches(_WORKLOAD, [file])]
    return [*(file for file in beside if _any_file_matches(_CRD, [file])), chosen]


def has_webhook_in_its_own_files(chart: Path) -> bool:
    """Return True if the chart's files, or those of a local dependency, define a webhook under some values."""
    return _any_file_matches(_WEBHOOK, _files_of(chart))


def is_shipped_name(name: str) -> bool:
    """Return False if a folder or a file of this name is another project's, or is for the project's own developers."""
    return name not in _OTHER_PEOPLES_FOLDERS and not _NOT_SHIPPED.search(name.lower())


def _shipped_paths(root: Path) -> Iterator[Path]:
    """Yield the folders of charts and of kustomizations, and the YAML files outside such folders."""
    for folder, subfolders, names in own_output.walk(root):
        is_chart = render_commands.is_chart(folder)
        subfolders[:] = [
            name
            for name in subfolders
            if _is_shipped(folder / name) and not (is_chart and name in ("charts", "templates"))
        ]
        if render_commands.needs_rendering(folder):
            yield folder
        else:
            yield from (folder / name for name in names if name.endswith((".yaml", ".yml")))


def _is_shipped(folder: Path) -> bool:
    if folder.name in _OTHER_PEOPLES_FOLDERS or (folder / "pyvenv.cfg").exists():
        return False
    # A chart's folder has the product's name, which may contain any word.
    return render_commands.is_chart(folder) or is_shipped_name(folder.name)


def _top_level_charts(charts: list[Path]) -> list[Path]:
    candidates = [chart for chart in charts if has_webhook_in_its_own_files(chart) or _has_unsearchable_subchart(chart)]
    subcharts = {folder.resolve() for chart in candidates for folder in local_dependency_folders(chart)}
    return [chart for chart in candidates if chart.resolve() not in subcharts]


def _has_unsearchable_subchart(chart: Path) -> bool:
    """Return True if the chart has a packed or a remote subchart, so that only rendering it can show its webhooks."""
    has_remote_subchart = any(not dependency.local_folder(chart) for dependency in missing_dependencies(chart))
    return has_remote_subchart or any(map(render_commands.needs_rendering, _files_of(chart)))


def _files_of(chart: Path) -> list[Path]:
    tops = [
        folder / name
        for folder in (chart, *local_dependency_folders(chart))
        for name in ("templates", "crds", "charts")
    ]
    return [folder / name for top in tops for folder, _, names in own_output.walk(top) for name in names]


def _top_level_kustomizations(folders: list[Path]) -> list[Path]:
    """Return the kustomizations that install a webhook, except for the bases and the parts of other such installs."""
    files_by_folder = {}
    for folder in folders:
        with suppress(InputError):  # A file is over a limit.
            files_by_folder[folder] = Kustomization(folder).files
    installs = [folder for folder, files in files_by_folder.items() if _is_installable(files)]
    # A folder such as config/webhook has the webhooks without their server. That is an install only if nothing else is.
    installs = [folder for folder in installs if _any_file_matches(_WORKLOAD, files_by_folder[folder])] or installs
    bases = set()
    for folder in installs:
        kustomization_files = [
            file for file in files_by_folder[folder] if file == render_commands.defining_file(file.parent)
        ]
        bases |= {file.resolve().parent for file in kustomization_files} - {folder.resolve()}
    return [folder for folder in installs if folder.resolve() not in bases or folder.name == _USUAL_KUSTOMIZATION]


def _is_installable(files: list[Path]) -> bool:
    """Return True if a kustomization has a webhook, and is neither a component nor the source of an OLM bundle.

    `files` are all the files that the kustomization reads, starting with its own kustomization.yaml.
    """
    is_component = _any_file_matches(_KUSTOMIZE_COMPONENT, files[:1])
    return _any_file_matches(_WEBHOOK, files) and not is_component and not _any_file_matches(_OLM_BUNDLE, files)


def _any_file_matches(pattern: re.Pattern[bytes], files: list[Path]) -> bool:
    readable_files = (file for file in files if file.is_file() and file.stat().st_size < MAX_BYTES)
    return any(pattern.search(file.read_bytes()) for file in readable_files)
