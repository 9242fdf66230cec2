"""Loads a scenario's own manifest files, which may contain `${name}` placeholders."""

import re
from collections.abc import Mapping
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.manifests.reading.limits import InputAllowance
from hookrace.manifests.reading.parsing import parse
from hookrace.manifests.reading.text_input import Source, decode
from hookrace.manifests.reading.validation import identity_problem

_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")


def load_template(path: Path, values: Mapping[str, str]) -> list[Object]:
    """Return the file's objects as written, with each `${name}` that is in `values` replaced."""
    try:
        text = decode(Source(str(path), path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    text = _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), text)
    documents = [document for document in parse(text, str(path), InputAllowance()) if document.value]
    for document in documents:
        if problem := identity_problem(document.value):
            raise InputError(f"{path}:{document.line}: {problem}")
    return [document.value for document in documents]
