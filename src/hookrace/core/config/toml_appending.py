"""Adds tables to an array in TOML text. It only inserts, so every other character stays as it was.

Libraries that keep TOML's layout reorder split tables, and write invalid text into inline ones.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import tomli

Entry = Mapping[str, str]
_MOST_TRIES = 400


def appended(text: str, path: Sequence[str], entries: Sequence[Entry]) -> str | None:
    """The text with the entries at the end of the array at `path`. None if no insertion gives just that."""
    expected = holder = _parsed(text)
    for key in path[:-1]:
        holder = holder.setdefault(key, {})
    holder.setdefault(path[-1], []).extend(entries)
    for at, insertion in islice(_insertions(text, path, entries), _MOST_TRIES):
        changed = text[:at] + insertion + text[at:]
        with suppress(tomli.TOMLDecodeError):
            if _parsed(changed) == expected:
                return changed
    return None


def _parsed(text: str) -> dict[str, Any]:
    return tomli.loads(text, parse_float=str)  # nan would not equal itself


def _insertions(text: str, path: Sequence[str], entries: Sequence[Entry]) -> Iterator[tuple[int, str]]:
    """Each way in which TOML lets the array, or a table above it, be written."""
    newline = "\r\n" if "\r\n" in text else "\n"
    blocks = [newline.join([f"[[{'.'.join(path)}]]", *_pairs(each), ""]) for each in entries]
    gap = newline if text.endswith("\n") else 2 * newline
    yield len(text), (gap if text else "") + newline.join(blocks)

    items = ", ".join(f"{{{', '.join(_pairs(each))}}}" for each in entries)
    for depth in reversed(range(len(path) - 1)):
        pair = f"{'.'.join(path[depth + 1 :])} = [{items}]"
        for inline_table in _values_of(path[depth], "{", text):
            yield inline_table, pair  # first, since only TOML 1.1 allows a comma at the end
            yield inline_table, f"{pair}, "
    arrays = _values_of(path[-1], "[", text)
    for end in re.compile("]").finditer(text, arrays[0] if arrays else len(text)):
        yield end.start(), items
        yield end.start(), f", {items}"


def _values_of(key: str, opening: str, text: str) -> list[int]:
    """The places just inside each such value of the key."""
    return [each.end() for each in re.finditer(rf"""{key}["']?[ \t]*=[ \t]*{re.escape(opening)}""", text)]


def _pairs(entry: Entry) -> list[str]:
    # JSON's strings are TOML's, except that TOML also escapes DEL.
    return [f"{key} = {json.dumps(each, ensure_ascii=False)}".replace("\x7f", r"\u007f") for key, each in entry.items()]
