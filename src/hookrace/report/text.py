"""Escapes and shortens text from the cluster or the user, so that no terminal, CI runner or browser acts on it."""

import re
from collections.abc import Sequence

_MAX_LINE_LENGTH = 4000

# Control characters, line separators, direction overrides, and characters that UTF-8 or XML cannot hold.
_UNSAFE_CHARACTER = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# GitHub Actions runs `::command::` at the start of a line. It and Azure Pipelines run `##[command]` anywhere.
_CI_COMMAND_AT_LINE_START = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
_CI_COMMAND_ANYWHERE = re.compile(r"##(?=\[|vso\[)", re.IGNORECASE)
# Markdown's own syntax, and what GitHub would turn into a link, a mention, an emoji or mathematics.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&|~#$@!]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )", re.IGNORECASE)


def clip(text: str, limit: int) -> str:
    """Shorten the text to `limit` characters, of which the last are "..."."""
    return text if len(text) <= limit else text[: limit - 3] + "..."


def tail(text: str, lines: int = 40, limit: int = 4000) -> str:
    """Return the last lines of the text, with at most `limit` characters."""
    last_lines = "\n".join(text[-limit:].split("\n")[-lines:])
    return last_lines if len(last_lines) == len(text) else "...\n" + last_lines


def first_lines(lines: Sequence[str], limit: int, where_else: str) -> list[str]:
    """Return at most `limit` lines. If some are left out, the last line says where to find them."""
    if len(lines) <= limit:
        return list(lines)
    return [*lines[: limit - 1], f"and {len(lines) - limit + 1} more: {where_else}"]


def escape_controls(text: str) -> str:
    """Spell out control characters, except newlines and tabs."""
    return _UNSAFE_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_ci_commands(text: str) -> str:
    """Put a space into whatever a CI runner would read as a command."""
    return _CI_COMMAND_ANYWHERE.sub("## ", _CI_COMMAND_AT_LINE_START.sub(r"\1: ", text))


def escape_markdown(text: str, limit: int = 1000) -> str:
    """Return the text as one line that GitHub's Markdown shows literally."""
    return _MARKDOWN_SYNTAX.sub(lambda match: "\\" + match[0], one_line(text, limit).strip())


def one_line(text: str, limit: int = _MAX_LINE_LENGTH) -> str:
    """Return the text shortened, on one line, and without control characters."""
    return escape_controls(re.sub(r"\r?\n|\t", " ", clip(text, limit)))


def printable(text: str) -> str:
    """Return one line, of bounded length, that is safe in a terminal or a CI log."""
    return escape_ci_commands(one_line(text))


def printable_command(text: str) -> str:
    """Like `printable`, but never shortened, because a shortened command would run something else."""
    return escape_ci_commands(one_line(text, len(text)))
