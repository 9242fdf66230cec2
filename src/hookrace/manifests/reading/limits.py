"""Bounds on input, all far above real use, and the wording of a problem."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.errors import InputError

MAX_BYTES = 64 * 2**20
MAX_ENTRIES = 2_000_000
MAX_WEBHOOKS = 500
MAX_DEPTH = 200
MAX_ALIAS_VALUES = 500_000
MAX_ALIAS_CHARACTERS = 64 * 2**20
MAX_FILES = 10_000
TOOL_SECONDS = 120
PROBLEMS_SHOWN = 20


@dataclass
class Budget:
    """What is left of the limits, which hold for all inputs together."""

    size: int = MAX_BYTES
    entries: int = MAX_ENTRIES
    alias_values: int = MAX_ALIAS_VALUES
    alias_characters: int = MAX_ALIAS_CHARACTERS


class LimitError(InputError):
    """Past a limit. Reading stops at once, while other problems are collected."""


def too_deep(name: str, line: int) -> LimitError:
    return LimitError(f"{name}:{line}: nesting is past the limit of {MAX_DEPTH} levels. Flatten it.")


def shortened(messages: Sequence[str]) -> list[str]:
    hidden = len(messages) - PROBLEMS_SHOWN
    if hidden > 0:
        return [*messages[:PROBLEMS_SHOWN], f"... and {hidden} more"]
    return list(messages)


def refuse(problems: Sequence[str]) -> InputError:
    return InputError("\n".join(shortened(problems)))
