"""Saves the input that a replay command may not spell out. It goes into the cache, where only its owner can read it."""

import json
import secrets
from collections.abc import Sequence
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.machine import cache
from hookrace.manifests.reading.text_input import SAVED_STDIN_SUFFIX

_HELM_SETS_SUFFIX = ".helm-set"


def save_stdin(data: bytes) -> str:
    """Return the path that stands for `-`."""
    return str(_save(data, SAVED_STDIN_SUFFIX))


def save_settings(text: str) -> str:
    """Return the path of a settings file with this text."""
    return str(_save(text.encode(errors="replace"), ".toml"))


def save_helm_sets(assignments: Sequence[str]) -> str:
    """Return the one value of --helm-set that stands for all these assignments."""
    return f"@{_save(json.dumps(assignments).encode(), _HELM_SETS_SUFFIX)}"


def expand_helm_sets(values: Sequence[str]) -> tuple[str, ...]:
    """Return the values of --helm-set, with the saved assignments in place of what `save_helm_sets` returned."""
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
            f"--helm-set {value} stands for the values of an earlier run, and this machine does not have them. "
            "Give them again, as --helm-set KEY=VALUE."
        ) from None


def _save(data: bytes, suffix: str) -> Path:
    """Return a file with the data. Its name is random: a digest would let a report's reader guess at a password."""
    folder = cache.replays()
    with cache.explained_disk_errors():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for existing in folder.glob(f"*{suffix}"):
            if existing.stat().st_size == len(data) and existing.read_bytes() == data:
                return existing
        file = folder / f"{secrets.token_hex(6)}{suffix}"
        file.write_bytes(data)
    return file
