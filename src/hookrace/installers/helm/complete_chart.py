"""Makes the copy of a chart that Helm is given, which has the dependencies that the chart's own folder lacks.

The copy consists of links to the user's files, so nothing is written beside them.
"""

import json
import re
import tarfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import yaml

from hookrace.core.errors import InputError
from hookrace.installers.helm.dependencies import Dependency, missing_dependencies
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.helm.values import merge_values
from hookrace.installers.sources.helm_pull import RemoteChart, added_repositories
from hookrace.installers.sources.unavailable import SourcesUnavailable, UnavailableSource
from hookrace.machine import helm_binary, scratch, shell
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES, TOOL_SECONDS, LimitError

_REPOSITORY_BY_NAME = re.compile(r"(?:@|alias:)(?P<name>.+)")
_EMPTY_CHART_VERSION = "0.0.0"


class CompleteChart(NamedTuple):
    """A chart that Helm can render as it is."""

    path: Path
    added_subcharts: Sequence[Path] = ()


def complete_chart(chart: Path, options: HelmOptions, folder: Path) -> CompleteChart:
    """Return the chart itself if it lacks nothing, or else a copy in the empty `folder`."""
    if options.replaced_defaults is None and not missing_dependencies(chart):
        return CompleteChart(own_output.without_output(chart, folder))
    if chart.is_file():
        chart = unpack_chart(chart, folder / "unpacked")
    return _copy_with_dependencies(chart, options, folder / "complete", parents=())


def _copy_with_dependencies(chart: Path, options: HelmOptions, folder: Path, parents: Sequence[Path]) -> CompleteChart:
    copy = _linked_copy(chart, folder)
    if options.replaced_defaults is not None:
        _replace_default_values(copy, options.replaced_defaults)
    missing = missing_dependencies(chart)
    switched_off = _switched_off(missing, copy / "values.yaml", options)
    needed = {
        (dependency.name, dependency.version): dependency for dependency in missing if dependency not in switched_off
    }
    added, unavailable = [], []
    for number, dependency in enumerate(needed.values()):
        try:
            subchart = _find_subchart(dependency, chart, options, parents)
            added.append(subchart)
            if missing_dependencies(subchart):
                own_defaults = options.without_values()
                subchart, _ = _copy_with_dependencies(subchart, own_defaults, folder / str(number), [*parents, chart])
            if (subchart / ".helmignore").is_file():
                subchart = _package(subchart, options, folder / f"packaged-{number}")
        except SourcesUnavailable as error:
            unavailable += error.sources
        else:
            suffix = ".tgz" if subchart.is_file() else ""
            (copy / "charts" / f"{dependency.name}-{number}{suffix}").symlink_to(subchart.absolute())
    if unavailable:
        raise SourcesUnavailable(unavailable)
    # Helm insists on having every dependency, although it renders none that is switched off.
    for name in {dependency.name for dependency in switched_off} - {name for name, _ in needed}:
        _write_chart(copy / "charts" / f"{name}-switched-off", {"name": name})
    return CompleteChart(copy, added)


def _find_subchart(dependency: Dependency, chart: Path, options: HelmOptions, parents: Sequence[Path]) -> Path:
    if local := dependency.local_folder(chart):
        is_circular = any(parent.resolve().is_relative_to(local.resolve()) for parent in (*parents, chart))
        if is_circular or not (local / "Chart.yaml").is_file():
            fault = "contains the chart that depends on it" if is_circular else "has no Chart.yaml"
            raise InputError(
                f"{chart}: the dependency {dependency.name} is in {local}, which {fault}. Correct its repository."
            )
        return local
    repository = dependency.repository
    if named := _REPOSITORY_BY_NAME.fullmatch(repository):
        repository = added_repositories(helm_binary.find(options.binary)).get(named["name"], repository)
        if repository == dependency.repository and not options.sources.mapped_path(repository):
            reason = "Helm has no repository of this name. Run `helm repo add`"
            raise SourcesUnavailable([UnavailableSource(repository, reason, dependency.name)])
    return options.sources.chart(RemoteChart(repository, dependency.name, dependency.version), options.binary)


def _package(chart: Path, options: HelmOptions, folder: Path) -> Path:
    """Return an archive of the chart. Helm heeds a subchart's own .helmignore only when it packages that subchart."""
    folder.mkdir()
    command = [str(helm_binary.find(options.binary)), "package", f"--destination={folder}", "--", str(chart.absolute())]
    process = shell.run_unchecked(command, env=helm_binary.environment(folder, None), timeout=TOOL_SECONDS)
    if process.exit_status:
        raise InputError(f"{chart}: `helm package` fails for this dependency. Run it yourself to see why.")
    return next(folder.glob("*.tgz"))


def _switched_off(dependencies: Sequence[Dependency], default_values: Path, options: HelmOptions) -> list[Dependency]:
    """Return the dependencies that the values switch off.

    Helm decides that: it renders a chart with the same values, whose subcharts only print their names.
    """
    optional = [dependency for dependency in dependencies if dependency.can_be_switched_off]
    if not optional:
        return []
    entries = [
        {"name": entry.name, "version": _EMPTY_CHART_VERSION, "condition": entry.condition, "tags": entry.tags}
        | ({"alias": entry.alias} if entry.alias else {})
        for entry in optional
    ]
    with scratch.folder() as folder:
        _write_chart(folder / "chart", {"name": "conditions", "dependencies": entries})
        if default_values.is_file():
            (folder / "chart/values.yaml").symlink_to(default_values.absolute())
        for name in {dependency.name for dependency in optional}:
            _write_chart(folder / "chart/charts" / name, {"name": name}, "enabled: <{{ .Chart.Name }}>")
        command = replace(options, post_renderers=(), kubeconfig=None).template_command(folder / "chart", "default")
        process = shell.run_unchecked(command, env=helm_binary.environment(folder, None), timeout=TOOL_SECONDS)
    if process.exit_status:  # The values are invalid. Rendering the real chart reports why.
        return optional
    return [entry for entry in optional if f"enabled: <{entry.alias or entry.name}>".encode() not in process.stdout]


def _write_chart(folder: Path, metadata: dict[str, object], template: str = "") -> None:
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "version": _EMPTY_CHART_VERSION} | metadata))
    (folder / "templates/all.yaml").write_text(template)


def _linked_copy(chart: Path, folder: Path) -> Path:
    """Return a copy of the chart in which only the top folder and charts/ are real folders."""
    (folder / "clean").mkdir(parents=True)
    source, copy = own_output.without_output(chart, folder / "clean").absolute(), folder / "chart"
    (copy / "charts").mkdir(parents=True)
    for entry in (*source.iterdir(), *source.glob("charts/*")):
        if entry != source / "charts" and entry.name != ".git":
            (copy / entry.relative_to(source)).symlink_to(entry)
    return copy


def _replace_default_values(copy: Path, files: Sequence[str]) -> None:
    merged: object = {}
    for file in files:
        try:
            merged = merge_values(merged, yaml.load(Path(file).read_bytes(), yaml.CSafeLoader) or {})
        except yaml.YAMLError:
            raise InputError(f"{file}: this values file is not valid YAML. Correct it.") from None
    (copy / "values.yaml").unlink(missing_ok=True)
    (copy / "values.yaml").write_text(json.dumps(merged, default=str))


def unpack_chart(archive: Path, folder: Path) -> Path:
    """Unpack a chart's regular files, and return the chart's folder. No member can be written outside `folder`."""
    remaining_bytes = MAX_BYTES
    try:
        with tarfile.open(archive) as opened:
            for member in opened:
                remaining_bytes -= member.size + tarfile.BLOCKSIZE
                if remaining_bytes < 0:
                    raise LimitError(f"{archive.name}: the chart's files are over the limit of {MAX_BYTES >> 20} MB.")
                if member.name.startswith("/") or ".." in member.name.split("/"):
                    raise tarfile.TarError
                if member.isfile() and (content := opened.extractfile(member)):
                    (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / member.name).write_bytes(content.read())
        return next(folder.glob("*/Chart.yaml")).parent
    except (OSError, EOFError, StopIteration, tarfile.TarError):
        raise InputError(f"{archive.name} is not a valid archive of a chart. Check its source.") from None
