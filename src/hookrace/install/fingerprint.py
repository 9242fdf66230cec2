"""A digest of what an input holds, by which shards show that they tested the same thing."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hookrace.install.files import Files
from hookrace.machine import cache
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading import own_output
from hookrace.privacy import outline_of

_CHART_PARTS = ("Chart.yaml", "values.yaml", "templates", "crds", "charts")
_PEM = re.compile(r"-----BEGIN |^LS0tLS1CRUdJTi")


def fingerprint(inputs: Sequence[Files], settings: object) -> str:
    """It is published, so it is slow to compute: a quick one would let a reader test guesses at a password."""
    parts = [json.dumps(list(_contents(each)), sort_keys=True, default=str) for each in inputs]
    whole = hashlib.sha256(repr((sorted(parts), settings)).encode(errors="replace")).digest()
    return hashlib.scrypt(whole, salt=b"hookrace", n=2**14, r=8, p=5, dklen=6).hex()


def _contents(files: Files) -> Iterator[object]:
    for release in dict.fromkeys([files, files.before()]):
        documents = (*release.shipped.documents, *release.extra_documents)
        yield [_stable(each, has_source=bool(release.shipped.charts)) for each in documents]
    for each in files.releases:
        yield each.name, each.tool, len(each.images), repr(each.sync), each.waits
        yield each.helm.sets, each.helm.strings, [cache.file_sha256(Path(file)) for file in each.helm.values]
    yield [cache.file_sha256(file) for chart in files.shipped.charts for file in _sources_of(Path(chart))]
    yield len(files.arguments.common.images), files.arguments.pull


def _stable(document: Document, *, has_source: bool) -> object:
    """Helm makes keys and passwords anew each time, and checksums of them. A chart's source speaks for all that."""
    obj = document.obj
    if not document.origin.by_helm and not (has_source and document.origin.built_by):
        return obj
    if document.hooks:  # even its name may be random
        return obj["kind"]
    if has_source or obj["kind"] == "Secret":
        return _without(outline_of(obj, str), "labels")
    return _without(obj, "annotations")


def _without(value: object, field: str) -> object:
    """Nor any certificate."""
    if isinstance(value, dict):
        return {key: _without(each, field) for key, each in value.items() if key != field}
    if isinstance(value, list):
        return [_without(each, field) for each in value]
    return None if isinstance(value, str) and _PEM.search(value) else value


def _sources_of(chart: Path) -> list[Path]:
    if chart.is_file():
        return [chart]
    found = [
        folder / each for folder, _, files in own_output.walk(chart) for each in files if (folder / each).is_file()
    ]
    templates = b"".join(each.read_bytes() for each in found if "templates" in each.relative_to(chart).parts)

    def counts(file: Path) -> bool:
        """Not so a log beside the chart, or the archive of a dependency, which each machine packs with new dates."""
        top = file.relative_to(chart).parts[0]
        return file.suffix != ".tgz" and (top in _CHART_PARTS or b'"' + os.fsencode(top) in templates)

    return sorted(filter(counts, found))
