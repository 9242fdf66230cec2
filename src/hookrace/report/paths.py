"""File names under variants/. Ids and names may come from someone else's result.json."""

import hashlib
import re

from hookrace.core.result import Outcome

_PLAIN = re.compile(r"[a-z0-9][a-z0-9._=,+-]{0,119}")


def is_safe(name: str) -> bool:
    return _PLAIN.fullmatch(name) is not None


def safe_name(name: str) -> str:
    """One path component, distinct for distinct names even where the file system ignores case."""
    if is_safe(name):
        return name
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:10]
    plain = re.sub(r"[^a-z0-9._=,+]+", "-", name[-1000:].lower()).strip("._=,+-") or "file"
    stem, extension = re.fullmatch(r"(.*?)(\.[a-z]{1,5})?", plain).groups("")  # type: ignore[union-attr]
    return f"{stem[:100]}-{digest}{extension}"


def file_path(outcome: Outcome, name: str) -> str:
    return f"variants/{safe_name(outcome.id)}/{safe_name(name)}"
