"""Finds the source file of each object that kustomize built, because kustomize's output does not name the files."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hookrace.core.errors import InputError
from hookrace.core.kube import dig, name_of
from hookrace.installers.kustomize.chart_entries import ChartEntry, chart_entries_of
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES, InputAllowance, LimitError
from hookrace.manifests.reading.parsed import Parsed
from hookrace.manifests.reading.parsing import parse, refuse_excessive_aliases
from hookrace.privacy import texts_in

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
RESOURCE_LIST_FIELDS = ("resources", "bases", "components")
_PARSED_FILES_TO_KEEP = 256
_REMOTE_RESOURCE = re.compile(r"(\w+::)?(https?|ssh)://|git@|github\.com[/:]")


class _SourceObject(NamedTuple):
    file: Path
    parsed: Parsed

    @property
    def name(self) -> str:
        return name_of(self.parsed.value)


class Kustomization:
    """The local files that a kustomization is built from, including the files of its bases and components."""

    def __init__(self, folder: Path, members: Sequence[Path] = ()) -> None:
        """`members` are the resources of a folder that has no kustomization.yaml of its own."""
        self.folder = folder
        self.remote_resources: list[str] = []  # the URLs among its resources, which kustomize would fetch
        self.local_resources: list[str] = []  # the paths among its resources as they are written, even of absent files
        self.charts: list[ChartEntry] = []  # its `helmCharts`, which only `kustomize --enable-helm` accepts
        self.files: list[Path] = []  # every file that it names, including patches and the input of generators
        self._objects_by_kind: dict[str, list[_SourceObject]] = {}
        self._add_kustomization(folder)
        for member in members:
            self._add_resource(_normalized(member))

    def locate(self, kind: str, name: str, webhook_names: Sequence[str]) -> tuple[str, list[int]] | None:
        """Return an object's file, with the line of the object and of each webhook. Return None if it is generated."""
        # The build may have added a name prefix or suffix. So choose the source object with the longest name that is a
        # substring of the built name.
        candidates = [source for source in self._objects_by_kind.get(kind, []) if source.name in name]
        if not candidates:
            return None
        file, parsed = max(candidates, key=lambda source: len(source.name))
        lines = {str(dig(entry.value, "name")): entry.line for entry in parsed.part("webhooks").children()}
        return str(file), [parsed.line, *(lines.get(webhook_name, parsed.line) for webhook_name in webhook_names)]

    def _add_kustomization(self, folder: Path) -> None:
        file = kustomization_file_in(folder)
        if file is None or file in self.files:
            return
        self.files.append(file)
        for kustomization in _documents_in(file):
            resource_lists = [dig(kustomization.value, field) for field in RESOURCE_LIST_FIELDS]
            resources = set(texts_in(resource_lists, keys=False))
            for chart in chart_entries_of(kustomization.value, folder):
                self._add_chart(chart)
            self.remote_resources += [text for text in resources if _REMOTE_RESOURCE.match(text)]
            self.local_resources += [text for text in resources if not _REMOTE_RESOURCE.match(text)]
            # Many fields can name a file, so every string is tried as a path. Errors are ignored, because most strings
            # are not paths.
            for text in texts_in(kustomization.value, keys=False):
                refuse_excessive_aliases(text, str(file))  # The text may be an inline patch.
                with suppress(OSError, ValueError):
                    if text in resources:
                        self._add_resource(_normalized(folder / text))
                    else:
                        self._add_other_file(_normalized(folder / text.rpartition("=")[2]))  # KEY=PATH in a generator

    def _add_chart(self, chart: ChartEntry) -> None:
        self.charts.append(chart)
        with suppress(OSError, ValueError):
            local = _normalized(chart.chart_home / chart.path_in_chart_home)
            if (local / "Chart.yaml").is_file():
                self.files += [parent / name for parent, _, names in own_output.walk(local) for name in names]

    def _add_resource(self, path: Path) -> None:
        if path.is_dir():
            self._add_kustomization(path)
        elif path.is_file():
            self.files.append(path)
            for parsed in _documents_in(path):
                self._objects_by_kind.setdefault(str(dig(parsed.value, "kind")), []).append(_SourceObject(path, parsed))

    def _add_other_file(self, path: Path) -> None:
        if path.is_file():
            self.files.append(path)
            with path.open(encoding="utf-8-sig", errors="replace") as opened:
                refuse_excessive_aliases(opened.read(MAX_BYTES), str(path))  # A patch may have any suffix.


def kustomization_file_in(folder: Path) -> Path | None:
    """Return the folder's kustomization file, which may have any of the names in KUSTOMIZATIONS."""
    return next((folder / name for name in KUSTOMIZATIONS if (folder / name).is_file()), None)


def _normalized(path: Path) -> Path:
    """Return the resolved path, relative to the working directory if it lies below it."""
    path, working_directory = Path(os.path.realpath(path)), Path.cwd().resolve()
    return path.relative_to(working_directory) if path.is_relative_to(working_directory) else path


def _documents_in(file: Path) -> Sequence[Parsed]:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            return _parse_once(opened.read(MAX_BYTES), str(file))
    except OSError:
        return []  # kustomize will report that.


@lru_cache(maxsize=_PARSED_FILES_TO_KEEP)
def _parse_once(text: str, name: str) -> Sequence[Parsed]:
    """Return the documents up to the first error, which kustomize will report. Overlays share their large bases.

    A LimitError is raised, because kustomize has no limits of its own, and could use up the machine's memory.
    """
    documents: list[Parsed] = []
    try:
        documents.extend(parse(text, name, InputAllowance()))
    except LimitError:
        raise
    except InputError:
        pass
    return documents
