"""Collects the possible secrets that Helm or kustomize may quote in an error, before any object has been rendered."""

import re
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hookrace.core.errors import InputError
from hookrace.manifests.reading.limits import InputAllowance
from hookrace.manifests.reading.parsing import parse
from hookrace.privacy import HIDDEN, PrivateValues

_MAX_FILE_BYTES = 4 << 20
# Helm's error quotes the template action that failed, as in `at <required "..." .Values.x>: `.
_FAILED_ACTION = re.compile(r"(?<= at <).*(?=>: )")
_LITERAL = re.compile(r"""(?P<template_call>(?:include|template) )?(?:"(?:[^"\\]|\\.)*"|`[^`]*`)|(?<=default )\d{4,}""")


def values_in_files(files: Iterable[Path], *, are_manifests: bool = False) -> PrivateValues:
    """Return all values in the files as private. With `are_manifests`, skip the public fields of Kubernetes objects."""
    texts = {}
    for file in files:
        with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as opened:
            texts[str(file.absolute())] = opened.read(_MAX_FILE_BYTES)
    return _values_in_texts(texts, are_manifests=are_manifests)


def default_values_of(chart: Path) -> PrivateValues:
    """Return the values in the values.yaml of the chart and of its subcharts. Each chart may be an archive."""
    archives = [chart] if chart.is_file() else chart.glob("**/charts/*.tgz")
    packed_texts: dict[str, str] = {}
    for archive in archives:
        packed_texts.update(_values_files_in(archive))
    return values_in_files(chart.glob("**/values.yaml")) | _values_in_texts(packed_texts, are_manifests=False)


def without_template_literals(helm_error: str) -> str:
    """Redact the literals in the failed template action, which may include a password. Template names are kept."""

    def hide_literals(action: re.Match[str]) -> str:
        return _LITERAL.sub(lambda literal: literal[0] if literal["template_call"] else HIDDEN, action[0])

    return _FAILED_ACTION.sub(hide_literals, helm_error)


def _values_files_in(archive: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each values.yaml, as far as the archive can be read."""
    with suppress(OSError, EOFError, tarfile.TarError), tarfile.open(archive) as opened:
        for member in opened:
            file = opened.extractfile(member) if member.isfile() and member.name.endswith("/values.yaml") else None
            if file:
                yield f"{archive}/{member.name}", file.read(_MAX_FILE_BYTES).decode("utf-8-sig", errors="replace")


def _values_in_texts(texts_by_file: dict[str, str], *, are_manifests: bool) -> PrivateValues:
    objects: list[Any] = []
    other_data: list[Any] = []
    for file, text in texts_by_file.items():
        try:
            documents = [parsed.value for parsed in parse(text, file, InputAllowance())]
        except InputError:
            documents = [text]  # If the file is not YAML, such as an .env file, all of its text is private.
        for document in documents:
            if are_manifests and isinstance(document, dict) and "kind" in document:
                objects.append(document)
            else:
                other_data.append(document)
    private_data = [other_data, list(_keys_without_values(other_data))]
    return PrivateValues.of_objects(objects) | PrivateValues.of_data(private_data, public=texts_by_file)


def _keys_without_values(value: Any) -> Iterator[str]:
    """Yield the keys of each mapping without values. YAML reads an unquoted password in braces as such a mapping."""
    if isinstance(value, dict):
        if all(item is None for item in value.values()):
            yield from map(str, value)
        else:
            yield from _keys_without_values(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _keys_without_values(item)
