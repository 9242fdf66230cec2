"""Computes a digest of the input. Shards of a run compare digests to confirm that they tested the same input."""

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
    """Return a digest of the installs and the settings.

    The digest appears in reports and the input may contain passwords. scrypt makes guessing those passwords slow.
    """
    contents = [json.dumps(list(_contents_of(install)), sort_keys=True, default=str) for install in installs]
    digest = hashlib.sha256(repr((sorted(contents), settings)).encode(errors="replace")).digest()
    return hashlib.scrypt(digest, salt=b"hookrace", n=2**14, r=8, p=5, dklen=6).hex()


def _contents_of(install: Install) -> Iterator[object]:
    """Yield the data that identifies the input, leaving out anything that differs between machines."""
    for version in dict.fromkeys([install.without_overrides, install.before_upgrade()]):
        inputs = version.inputs
        documents = (*version.input_manifest.documents, *inputs.probe_files.documents, *inputs.test_app_files.documents)
        yield [_reproducible_part(document, has_chart=bool(version.input_manifest.charts)) for document in documents]
    for release in install.releases:
        yield (
            release.name,
            release.tool,
            len(release.images),
            repr(release.sync_policy),
            release.waits_for_earlier_releases,
            *map(repr, release.prerequisites or ()),
        )
        yield (
            release.helm.set_arguments,
            release.helm.set_string_arguments,
            [cache.file_sha256(Path(file)) for file in release.helm.values_files],
        )
    yield [cache.file_sha256(file) for chart in install.input_manifest.charts for file in _source_files_of(Path(chart))]
    yield len(install.inputs.images.for_all_releases), install.inputs.images.may_pull


def _reproducible_part(document: Document, *, has_chart: bool) -> object:
    """Return the object without the keys, passwords and checksums that Helm may regenerate on every render.

    If the user gave the chart itself, and not only its rendered output, more can be left out here, because
    `_contents_of` also hashes the chart's files.
    """
    obj = document.obj
    is_rendered = document.origin.deploy_tool.installs_chart or (has_chart and document.origin.rendered_from)
    if not is_rendered:
        return obj
    if document.hooks:  # A hook's name may be random, so only its kind is reproducible.
        return obj["kind"]
    if has_chart or obj["kind"] == "Secret":
        return _strip_pem_and_field(outline_of(obj, str), "labels")
    return _strip_pem_and_field(obj, "annotations")


def _strip_pem_and_field(value: object, field: str) -> object:
    """Return the value without any PEM text, and without `field` at any depth."""
    if isinstance(value, dict):
        return {key: _strip_pem_and_field(child, field) for key, child in value.items() if key != field}
    if isinstance(value, list):
        return [_strip_pem_and_field(child, field) for child in value]
    return None if isinstance(value, str) and _PEM_TEXT_OR_BASE64.search(value) else value


def _source_files_of(chart: Path) -> list[Path]:
    """Return the files that affect how the chart renders. Unrelated files in its folder, such as logs, are skipped."""
    if chart.is_file():
        return [chart]
    files = [folder / name for folder, _, names in own_output.walk(chart) for name in names]
    files = [file for file in files if file.is_file()]
    templates = b"".join(file.read_bytes() for file in files if "templates" in file.relative_to(chart).parts)
    sources = []
    for file in files:
        entry = file.relative_to(chart).parts[0]
        is_read_by_a_template = b'"' + os.fsencode(entry) in templates
        # Skip dependency archives (.tgz): they contain timestamps, so their hashes differ between machines.
        if file.suffix != ".tgz" and (entry in _CHART_ENTRIES or is_read_by_a_template):
            sources.append(file)
    return sorted(sources)
