"""Keep text from the cluster or the user as text, whatever it is shown in."""

import re
from collections.abc import Mapping

from hookrace.core.result import Value

LINE_LIMIT = 4000

# Controls, line separators, direction overrides, and what UTF-8 or XML cannot hold.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_COMMAND_START = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
_COMMAND_ANYWHERE = re.compile(r"##(?=\[|vso\[)", re.IGNORECASE)
# Also breaks up what GitHub would turn into a link, a mention, an emoji or mathematics.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>&|~#$@!]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )", re.IGNORECASE)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def visible(text: str) -> str:
    """Spell out control characters, keeping newlines and tabs."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def defuse(text: str) -> str:
    """Break whatever a CI runner would read as a command."""
    return _COMMAND_ANYWHERE.sub("## ", _COMMAND_START.sub(r"\1: ", text))


def one_line(text: str, limit: int = LINE_LIMIT) -> str:
    return visible(re.sub(r"\r?\n|\t", " ", clip(text, limit)))


def printable(text: str) -> str:
    """One line, of bounded length, that is safe in a terminal or a CI log."""
    return defuse(one_line(text))


def command(text: str) -> str:
    """Like `printable`, but whole: a clipped command would run something else."""
    return defuse(one_line(text, len(text)))


def markdown(text: str, limit: int = 1000) -> str:
    return _MARKDOWN.sub(lambda match: "\\" + match[0], one_line(text, limit).strip())


def tail(text: str, lines: int = 40, limit: int = 4000) -> str:
    kept = "\n".join(text[-limit:].split("\n")[-lines:])
    return kept if len(kept) == len(text) else "...\n" + kept


def seconds(span: float | None) -> str:
    return "never" if span is None else f"{span:.1f} s"


def value(item: Value) -> str:
    return f"{item:.10g}" if isinstance(item, float) else str(item)


def assignments(params: Mapping[str, Value]) -> str:
    return " ".join(f"{name}={value(item)}" for name, item in params.items())


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
