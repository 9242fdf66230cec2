"""Saves input that cannot be printed in the command that repeats a run, such as stdin and --helm-set values.

The input may contain secrets, so it goes into a cache folder that only the current user can read.
"""

import json
import secrets
from collections.abc import Sequence
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.machine import cache
from hookrace.manifests.reading.text_input import SAVED_STDIN_SUFFIX

_HELM_SETS_SUFFIX = ".helm-set"


def save_stdin(data: bytes) -> str:
    """Save standard input to a file, and return the path to use instead of `-`."""
    return str(_save(data, SAVED_STDIN_SUFFIX))


def save_settings(text: str) -> str:
    """Save the text as a settings file, and return its path."""
    return str(_save(text.encode(errors="replace"), ".toml"))


def save_helm_sets(assignments: Sequence[str]) -> str:
    """Save the assignments to a file, and return a single --helm-set value (`@PATH`) that refers to the file."""
    return f"@{_save(json.dumps(assignments).encode(), _HELM_SETS_SUFFIX)}"


def expand_helm_sets(values: Sequence[str]) -> tuple[str, ...]:
    """Return the --helm-set values, with each `@PATH` from `save_helm_sets` replaced by the saved assignments."""
    assignments = []
    for value in values:
        is_saved = value.startswith("@") and value.endswith(_HELM_SETS_SUFFIX)
        assignments += _load_helm_sets(value) if is_saved else [value]
    return tuple(assignments)


def _load_helm_sets(value: str) -> list[str]:
    try:
        return [str(assignment) for assignment in json.loads(Path(value.removeprefix("@")).read_bytes())]
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"--helm-set {value} refers to values that an earlier run saved, but the file cannot be read on this "
            "machine. Pass the values again, as --helm-set KEY=VALUE."
        ) from None


def _save(data: bytes, suffix: str) -> Path:
    """Save the data, and return the path of the file.

    The name is random. It appears in reports, so a name derived from the data would help a reader to guess a password.
    """
    folder = cache.saved_inputs_folder()
    with cache.explained_disk_errors():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for existing in folder.glob(f"*{suffix}"):
            if existing.stat().st_size == len(data) and existing.read_bytes() == data:
                return existing
        file = folder / f"{secrets.token_hex(6)}{suffix}"
        file.write_bytes(data)
    return file
