"""Limits on the size of the input, all far above real use, and on how many of its problems are shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.errors import InputError

MAX_BYTES = 64 * 2**20
MAX_ENTRIES = 2_000_000  # lines, commas and brackets, which bound the number of parsed values
MAX_WEBHOOKS = 500
MAX_RELEASES = 1000
MAX_DEPTH = 200
MAX_ALIAS_VALUES = 500_000
MAX_ALIAS_CHARACTERS = 64 * 2**20
MAX_FILES = 10_000
MAX_CHECKOUT_BYTES = 1024 * 2**20  # all the files of a fetched git repository, most of which are never read
TOOL_SECONDS = 120  # for one run of git, Helm or kustomize
PROBLEMS_SHOWN = 20


@dataclass
class InputAllowance:
    """The remaining allowance under each limit while a release is read. The limits apply to all its files together."""

    size: int = MAX_BYTES
    entries: int = MAX_ENTRIES
    alias_values: int = MAX_ALIAS_VALUES
    alias_characters: int = MAX_ALIAS_CHARACTERS


class LimitError(InputError):
    """The input is over a limit. Reading stops at once, whereas other problems are collected first."""


def nesting_error(name: str, line: int) -> LimitError:
    """Return the error for a value that is nested too deeply."""
    return LimitError(f"{name}:{line}: nesting is past the limit of {MAX_DEPTH} levels. Reduce the nesting.")


def first_few_messages(messages: Sequence[str]) -> list[str]:
    """Return the first few messages, and a line that counts the rest."""
    hidden = len(messages) - PROBLEMS_SHOWN
    if hidden > 0:
        return [*messages[:PROBLEMS_SHOWN], f"... and {hidden} more"]
    return list(messages)


class InputProblems(InputError):
    """One error that lists the first few of several problems."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("\n".join(first_few_messages(problems)))
        self.problems = problems
