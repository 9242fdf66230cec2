"""Finds a chart in what `[sources]` maps its repository to: a chart, a folder of charts, or a checkout."""

import re
from contextlib import suppress
from pathlib import Path

import yaml

from hookrace.core.kube import dig
from hookrace.installers.sources.helm_pull import ARCHIVE_SUFFIXES
from hookrace.manifests.reading import own_output


def find_chart(local: Path, name: str, version: str) -> Path | None:
    """Return the chart of this name at or below `local`. Prefer the wanted version, and then the highest version."""
    for candidates in _charts_by_depth(local):
        if matches := [candidate for candidate in candidates if is_chart_named(candidate, name)]:
            exact = [chart for chart in matches if _version_of(chart, name) == version.removeprefix("v")]
            return max(exact or matches, key=lambda chart: _numbers_in(_version_of(chart, name)))
    return None


def is_chart_named(path: Path, name: str) -> bool:
    """Return True for the folder of that chart, or for its archive, which is named NAME.tgz or NAME-VERSION.tgz."""
    if path.is_dir():
        return bool(dig(read_yaml(path / "Chart.yaml"), "name") == name)
    return bool(re.fullmatch(rf"{re.escape(name)}(-v?\d.*)?\.(tgz|tar\.gz)", path.name))


def read_yaml(file: Path) -> object:
    """Return the file's content with every scalar as text, or None. Helm reports what is wrong with such a file."""
    with suppress(OSError, yaml.YAMLError):
        return yaml.load(file.read_bytes(), yaml.CBaseLoader)
    return None


def _charts_by_depth(local: Path) -> list[list[Path]]:
    by_depth: dict[int, list[Path]] = {0: [local]}
    for folder, subfolders, files in own_output.walk(local):
        if "Chart.yaml" in files:
            subfolders.clear()
        entries = [*subfolders, *(name for name in files if name.endswith(ARCHIVE_SUFFIXES))]
        by_depth.setdefault(len(folder.parts) + 1, []).extend(folder / name for name in sorted(entries))
    return [by_depth[depth] for depth in sorted(by_depth)]


def _version_of(chart: Path, name: str) -> str:
    if chart.is_dir():
        return str(dig(read_yaml(chart / "Chart.yaml"), "version", default="")).removeprefix("v")
    return re.sub(r"\.(tgz|tar\.gz)$", "", chart.name).removeprefix(name).removeprefix("-").removeprefix("v")


def _numbers_in(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
