"""A digest of the input, by which the shards of a run show that they tested the same thing."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hookrace.install.model import Install
from hookrace.machine import cache
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading import own_output
from hookrace.privacy import outline_of

_CHART_ENTRIES = ("Chart.yaml", "values.yaml", "templates", "crds", "charts")
_PEM_TEXT_OR_BASE64 = re.compile(r"-----BEGIN |^LS0tLS1CRUdJTi")


def fingerprint(installs: Sequence[Install], settings: object) -> str:
    """Return the digest. It is published, so it uses scrypt: a fast hash would let a reader guess at a password."""
    contents = [json.dumps(list(_contents_of(install)), sort_keys=True, default=str) for install in installs]
    digest = hashlib.sha256(repr((sorted(contents), settings)).encode(errors="replace")).digest()
    return hashlib.scrypt(digest, salt=b"hookrace", n=2**14, r=8, p=5, dklen=6).hex()


def _contents_of(install: Install) -> Iterator[object]:
    """Yield all that tells one input from another, and that is the same on every machine."""
    for version in dict.fromkeys([install.without_overrides, install.before()]):
        inputs = version.inputs
        documents = (*version.shipped.documents, *inputs.probe_files.documents, *inputs.workload_files.documents)
        yield [_reproducible_part(document, has_chart=bool(version.shipped.charts)) for document in documents]
    for release in install.releases:
        yield release.name, release.tool, len(release.images), repr(release.sync), release.waits
        yield release.helm.sets, release.helm.strings, [cache.file_sha256(Path(file)) for file in release.helm.values]
    yield [cache.file_sha256(file) for chart in install.shipped.charts for file in _source_files_of(Path(chart))]
    yield len(install.inputs.images.for_all_releases), install.inputs.images.pull


def _reproducible_part(document: Document, *, has_chart: bool) -> object:
    """Return the object without the keys, passwords and checksums that Helm may generate anew in each rendering.

    If the chart itself is there, and not only its piped output, the digest of its files covers what is left out.
    """
    obj = document.obj
    is_rendered = document.origin.deploy_tool.installs_chart or (has_chart and document.origin.built_by)
    if not is_rendered:
        return obj
    if document.hooks:  # even a hook's name may be random
        return obj["kind"]
    if has_chart or obj["kind"] == "Secret":
        return _without_certificates_and(outline_of(obj, str), "labels")
    return _without_certificates_and(obj, "annotations")


def _without_certificates_and(value: object, field: str) -> object:
    """Return the value without any PEM text, and without `field` at any depth."""
    if isinstance(value, dict):
        return {key: _without_certificates_and(child, field) for key, child in value.items() if key != field}
    if isinstance(value, list):
        return [_without_certificates_and(child, field) for child in value]
    return None if isinstance(value, str) and _PEM_TEXT_OR_BASE64.search(value) else value


def _source_files_of(chart: Path) -> list[Path]:
    """Return the files that decide what the chart renders, and not a log that happens to lie beside them."""
    if chart.is_file():
        return [chart]
    files = [folder / name for folder, _, names in own_output.walk(chart) for name in names]
    files = [file for file in files if file.is_file()]
    templates = b"".join(file.read_bytes() for file in files if "templates" in file.relative_to(chart).parts)
    sources = []
    for file in files:
        entry = file.relative_to(chart).parts[0]
        is_read_by_a_template = b'"' + os.fsencode(entry) in templates
        # Each machine packs the archive of a dependency with its own dates.
        if file.suffix != ".tgz" and (entry in _CHART_ENTRIES or is_read_by_a_template):
            sources.append(file)
    return sorted(sources)
