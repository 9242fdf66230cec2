"""Finds a template by the path that Helm prints for it, in a chart whose subcharts may be archives or have aliases."""

import io
import os
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import yaml

from hookrace.core.kube import dig
from hookrace.manifests.reading.limits import MAX_BYTES


class ChartFile(NamedTuple):
    """A file of a chart. In an archive, `path` continues after the archive's name: `charts/a-1.0.0.tgz/values.yaml`."""

    path: str
    text: str


class ChartFiles:
    """The files of one chart, which is a folder or the contents of an archive. `location` is how reports name it."""

    def __init__(self, location: str, source: Path | Mapping[str, bytes], added_subcharts: Sequence[Path] = ()) -> None:
        """`added_subcharts` are the dependencies that Helm was given besides those in the chart's charts/ folder."""
        self._added_subcharts = added_subcharts
        self._location = location
        self._source = source

    def find(self, path: str) -> ChartFile | None:
        """Return the file with this path, in which each subchart has the name or the alias that its parent gave it."""
        if not path.startswith("charts/"):
            data = self._read(path)
            return None if data is None else ChartFile(self._location_of(path), data.decode(errors="replace"))
        alias, _, path_in_subchart = path.removeprefix("charts/").partition("/")
        dependencies = dig(self._metadata, "dependencies", default=[])
        name = next((dig(entry, "name") for entry in dependencies if dig(entry, "alias") == alias), alias)
        subchart = next((chart for chart in self._subcharts if dig(chart._metadata, "name") == name), None)
        return subchart.find(path_in_subchart) if subchart else None

    @cached_property
    def _contents(self) -> Path | Mapping[str, bytes]:
        if isinstance(self._source, Path) and self._source.is_file():
            return dict(_unpacked(self._source.read_bytes()))
        return self._source

    @cached_property
    def _metadata(self) -> object:
        with suppress(yaml.YAMLError):
            return yaml.safe_load(self._read("Chart.yaml") or b"")
        return None

    @cached_property
    def _subcharts(self) -> list["ChartFiles"]:
        if isinstance(self._contents, Path):
            paths = sorted(self._contents.glob("charts/*"))
            archives = [path for path in self._added_subcharts if path.is_file()]
            folders = [path for path in self._added_subcharts if path.is_dir()]
            return [
                *(ChartFiles(self._location_of(f"charts/{path.name}"), path) for path in (*paths, *archives)),
                *(ChartFiles(os.path.normpath(folder), folder) for folder in folders),
            ]
        files_by_subchart: dict[str, dict[str, bytes]] = {}
        for path, data in self._contents.items():
            if path.startswith("charts/"):
                name, _, rest = path.removeprefix("charts/").partition("/")
                files_by_subchart.setdefault(name, {}).update({rest: data} if rest else _unpacked(data))
        return [ChartFiles(self._location_of(f"charts/{name}"), files) for name, files in files_by_subchart.items()]

    def _read(self, path: str) -> bytes | None:
        if isinstance(self._contents, Path):
            file = self._contents / path
            return file.read_bytes() if file.is_file() else None
        return self._contents.get(path)

    def _location_of(self, path: str) -> str:
        return f"{self._location}/{path}".removeprefix("./")


def _unpacked(archive: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield each file's path below the archive's top folder, and its content, as far as the archive can be read."""
    remaining_bytes = MAX_BYTES
    with suppress(OSError, EOFError, tarfile.TarError), tarfile.open(fileobj=io.BytesIO(archive)) as opened:
        for member in opened:
            remaining_bytes -= member.size
            if remaining_bytes < 0:
                return
            if member.isfile() and (file := opened.extractfile(member)):
                yield member.name.removeprefix("./").partition("/")[2], file.read()
