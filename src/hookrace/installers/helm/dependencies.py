"""Fills in the charts/ folder of a chart's earlier version, because most repositories do not commit that folder."""

import shutil
from pathlib import Path

import yaml

from hookrace.core.kube import Object, dig

_LOCAL_REPOSITORY_PREFIX = "file://"


def copy_missing_dependencies(chart: Path, current_chart: Path) -> str | None:
    """Copy each missing dependency into the chart's charts/ folder, if a copy of exactly the right version exists.

    `current_chart` is the same chart in the working tree. Return the name of the first dependency that could not be
    supplied, or None if no dependency is missing.
    """
    for dependency in _dependencies_in(chart / "Chart.yaml"):
        name = str(dependency.get("name"))
        is_plain_name = Path(name).name == name
        if not is_plain_name or _vendored_copies(chart, name):
            continue
        sources = _sources_of(name, str(dependency.get("repository")), chart, current_chart)
        if not sources:
            return name
        (chart / "charts").mkdir(exist_ok=True)
        for source in sources:
            if source.is_dir():
                shutil.copytree(source, chart / "charts" / name)
                copy_missing_dependencies(chart / "charts" / name, source)
            else:
                shutil.copy(source, chart / "charts")
    return None


def dependency_names(chart: Path) -> list[str]:
    return [str(dependency.get("name")) for dependency in _dependencies_in(chart / "Chart.yaml")]


def _sources_of(name: str, repository: str, chart: Path, current_chart: Path) -> list[Path]:
    """Return the folders or archives from which the dependency can be copied."""
    local_path = repository.removeprefix(_LOCAL_REPOSITORY_PREFIX)
    if repository.startswith(_LOCAL_REPOSITORY_PREFIX) and not Path(local_path).is_absolute():
        source = chart / local_path
        contains_the_chart = chart.resolve().is_relative_to(source.resolve())  # A folder cannot be copied into itself.
        return [source] if (source / "Chart.yaml").is_file() and not contains_the_chart else []
    for file in ("Chart.yaml", "Chart.lock"):
        if (chart / file).exists() and _pinned_versions(chart / file, name) != _pinned_versions(
            current_chart / file, name
        ):
            return []
    return _vendored_copies(current_chart, name)


def _vendored_copies(chart: Path, name: str) -> list[Path]:
    """Return the folders and archives in the chart's charts/ folder that hold the named dependency."""
    return sorted(path for path in chart.glob("charts/*") if _holds_chart(path, name))


def _holds_chart(path: Path, name: str) -> bool:
    if path.is_dir():
        return bool(dig(_read_yaml(path / "Chart.yaml"), "name") == name)
    version = path.name.removeprefix(f"{name}-").removeprefix("v")  # An archive is named NAME-VERSION.tgz.
    return path.suffix == ".tgz" and version[:1].isdigit()


def _pinned_versions(file: Path, name: str) -> list[tuple[object, object]]:
    entries = [entry for entry in _dependencies_in(file) if entry.get("name") == name]
    return [(entry.get("repository"), entry.get("version")) for entry in entries]


def _dependencies_in(file: Path) -> list[Object]:
    entries = dig(_read_yaml(file), "dependencies")
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _read_yaml(file: Path) -> object:
    try:
        return yaml.safe_load(file.read_bytes())
    except (OSError, yaml.YAMLError):
        return None  # Helm will report what is wrong with the file.
