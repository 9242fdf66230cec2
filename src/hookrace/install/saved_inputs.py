"""Input that no command may spell out. It is kept in the cache, where only its owner can read it."""

import json
import secrets
from collections.abc import Sequence
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.machine import cache

STDIN_SUFFIX = ".stdin"
_SETS_SUFFIX = ".helm-set"


def saved_stdin(data: bytes) -> str:
    return str(_saved(data, STDIN_SUFFIX))


def saved_settings(text: str) -> str:
    return str(_saved(text.encode(errors="replace"), ".toml"))


def saved_sets(sets: Sequence[str]) -> str:
    """What stands for them after --helm-set."""
    return f"@{_saved(json.dumps(sets).encode(), _SETS_SUFFIX)}"


def sets_in(given: str) -> list[str]:
    if not (given.startswith("@") and given.endswith(_SETS_SUFFIX)):
        return [given]
    try:
        return [str(each) for each in json.loads(Path(given[1:]).read_bytes())]
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"--helm-set {given} stands for the values of an earlier run, and this machine does not have them. "
            "Give them again, as --helm-set KEY=VALUE."
        ) from None


def _saved(data: bytes, suffix: str) -> Path:
    """Its name is random. One made from its content would let a reader of the report test guesses at a password."""
    folder = cache.replays()
    with cache.explained_disk_errors():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for each in folder.glob(f"*{suffix}"):
            if each.stat().st_size == len(data) and each.read_bytes() == data:
                return each
        (file := folder / f"{secrets.token_hex(6)}{suffix}").write_bytes(data)
    return file
