"""Safe names for the files under variants/. The ids and names may come from someone else's result.json."""

import hashlib
import re

from hookrace.core.result import Outcome

_SAFE_NAME = re.compile(r"[a-z0-9][a-z0-9._=,+-]{0,119}")
_EXTENSION = re.compile(r"\.[a-z]{1,5}$")


def is_safe_name(name: str) -> bool:
    return _SAFE_NAME.fullmatch(name) is not None


def safe_name(name: str) -> str:
    """Return one path component. Distinct names stay distinct, even on a file system that ignores case."""
    if is_safe_name(name):
        return name
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:10]
    simplified = re.sub(r"[^a-z0-9._=,+]+", "-", name[-1000:].lower()).strip("._=,+-") or "file"
    stem = _EXTENSION.sub("", simplified)
    extension = simplified.removeprefix(stem)
    return f"{stem[:100]}-{digest}{extension}"


def variant_file_path(outcome: Outcome, name: str) -> str:
    """Return where one of a variant's files goes, counted from the output folder."""
    return f"variants/{safe_name(outcome.id)}/{safe_name(name)}"
