"""Reads which subcharts a chart depends on, and which of them its charts/ folder lacks."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hookrace.core.kube import Object, dig
from hookrace.installers.sources.helm_pull import is_one_version
from hookrace.installers.sources.local_charts import is_chart_named, read_yaml

_LOCAL_REPOSITORY_PREFIX = "file://"
# A chart with `apiVersion: v1` lists its dependencies in the second file of each pair.
_DECLARING_FILES = ("Chart.yaml", "requirements.yaml")
_LOCK_FILES = ("Chart.lock", "requirements.lock")


@dataclass(frozen=True)
class Dependency:
    """One entry of a chart's `dependencies`."""

    name: str
    repository: str
    version: str  # the version in the lock file if the chart has one, or else the declared range
    alias: str = ""
    condition: str = ""
    tags: tuple[str, ...] = ()

    @property
    def can_be_switched_off(self) -> bool:
        return bool(self.condition or self.tags)

    def local_folder(self, chart: Path) -> Path | None:
        """Return the folder that a `file://` repository names, or None for any other repository."""
        if not self.repository.startswith(_LOCAL_REPOSITORY_PREFIX):
            return None
        return chart / self.repository.removeprefix(_LOCAL_REPOSITORY_PREFIX)


def dependencies_of(chart: Path) -> list[Dependency]:
    """Return the dependencies of a chart's folder. Helm is left to refuse an entry with an invalid name."""
    locked = _entries_in(chart, _LOCK_FILES)
    dependencies = []
    for position, entry in enumerate(_entries_in(chart, _DECLARING_FILES)):
        name, version, tags = str(entry.get("name", "")), str(entry.get("version", "")), entry.get("tags")
        # A lock file lists the same entries in the same order. It matters only for a range of versions.
        lock = locked[position] if position < len(locked) else {}
        if lock.get("name") == name and not is_one_version(version):
            version = str(lock.get("version", version))
        if name and Path(name).name == name and name != ".." and name.isprintable():
            dependencies.append(
                Dependency(
                    name,
                    str(entry.get("repository", "")),
                    version,
                    str(entry.get("alias", "")),
                    str(entry.get("condition", "")),
                    tuple(map(str, tags)) if isinstance(tags, list) else (),
                )
            )
    return dependencies


def missing_dependencies(chart: Path) -> list[Dependency]:
    """Return the dependencies that `helm dependency build` would have to add to charts/."""
    return [
        dependency
        for dependency in dependencies_of(chart)
        if dependency.repository and not _vendored_copies(chart, dependency.name)
    ]


def local_dependency_folders(chart: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the folders that the chart's missing `file://` dependencies name, at any depth."""
    seen |= {chart.resolve()}
    for dependency in missing_dependencies(chart):
        folder = dependency.local_folder(chart)
        if folder and folder.is_dir() and folder.resolve() not in seen:
            yield folder
            yield from local_dependency_folders(folder, seen)


def copy_unchanged_dependencies(earlier_chart: Path, current_chart: Path) -> None:
    """Give a chart's earlier version the working tree's copy of each remote dependency whose version has not changed.

    Most repositories do not commit charts/. This spares a download, and works without a network.
    """
    current = {(entry.name, entry.repository, entry.version) for entry in dependencies_of(current_chart)}
    for dependency in missing_dependencies(earlier_chart):
        is_unchanged = (dependency.name, dependency.repository, dependency.version) in current
        if not is_unchanged or dependency.local_folder(earlier_chart):
            continue
        for source in _vendored_copies(current_chart, dependency.name):
            (earlier_chart / "charts").mkdir(exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, earlier_chart / "charts" / source.name, dirs_exist_ok=True)
            else:
                shutil.copy(source, earlier_chart / "charts")


def _vendored_copies(chart: Path, name: str) -> list[Path]:
    return sorted(path for path in chart.glob("charts/*") if is_chart_named(path, name))


def _entries_in(chart: Path, file_names: tuple[str, ...]) -> list[Object]:
    for file_name in file_names:
        entries = dig(read_yaml(chart / file_name), "dependencies")
        if isinstance(entries, list) and entries:
            return [entry for entry in entries if isinstance(entry, dict)]
    return []
