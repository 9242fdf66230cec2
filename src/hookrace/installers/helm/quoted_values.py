"""The private values that Helm or kustomize may quote when it fails, before there are any objects to go by."""

import re
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hookrace.core.errors import InputError
from hookrace.manifests.reading.limits import Budget
from hookrace.manifests.reading.parsing import parse
from hookrace.privacy import HIDDEN, PrivateValues

_LARGEST = 4 << 20
_FAILED_ACTION = re.compile(r"(?<= at <).*(?=>: )")
_LITERAL = re.compile(r"""(?P<name>(?:include|template) )?(?:"(?:[^"\\]|\\.)*"|`[^`]*`)|(?<=default )\d{4,}""")


def values_in(files: Iterable[Path], *, hold_objects: bool = False) -> PrivateValues:
    texts = {}
    for file in files:
        with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as opened:
            texts[str(file.absolute())] = opened.read(_LARGEST)
    return _values_of(texts, hold_objects=hold_objects)


def default_values_of(chart: Path) -> PrivateValues:
    """With those of its subcharts, which may be archives, as the chart itself may be."""
    packed = {}
    for archive in [chart] if chart.is_file() else chart.glob("**/charts/*.tgz"):
        with suppress(OSError, EOFError, tarfile.TarError), tarfile.open(archive) as opened:
            for member in opened:
                if member.name.endswith("/values.yaml") and member.isfile() and (file := opened.extractfile(member)):
                    packed[f"{archive}/{member.name}"] = file.read(_LARGEST).decode("utf-8-sig", errors="replace")
    return values_in(chart.glob("**/values.yaml")) | _values_of(packed, hold_objects=False)


def without_literals(said: str) -> str:
    """Helm quotes the action of a template that failed, which may spell out a password. A template's name stays."""

    def hidden(action: re.Match[str]) -> str:
        return _LITERAL.sub(lambda literal: literal[0] if literal["name"] else HIDDEN, action[0])

    return _FAILED_ACTION.sub(hidden, said)


def _values_of(texts: dict[str, str], *, hold_objects: bool) -> PrivateValues:
    """By file name. Of a file that is not YAML or JSON, such as one of variables, all the text counts."""
    objects: list[Any] = []
    rest: list[Any] = []
    for name, text in texts.items():
        try:
            documents = [document.value for document in parse(text, name, Budget())]
        except InputError:
            documents = [text]
        for document in documents:
            (objects if hold_objects and isinstance(document, dict) and "kind" in document else rest).append(document)
    return PrivateValues.of_objects(objects) | PrivateValues.of_data([rest, list(_bare_keys(rest))], public=texts)


def _bare_keys(value: Any) -> Iterator[str]:
    """YAML reads an unquoted password in braces as a mapping whose keys have no values."""
    if isinstance(value, dict) and all(item is None for item in value.values()):
        yield from map(str, value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _bare_keys(item)
