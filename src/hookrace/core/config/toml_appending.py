"""Adds tables to an array in TOML text. It only inserts text, so the existing formatting and comments are preserved.

Format-preserving TOML libraries reorder split tables, and write invalid text into inline tables. So this module tries
each position where the new tables could go, and uses the first at which the text parses to the expected document.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import tomli

TomlTable = Mapping[str, str]
_MAX_ATTEMPTS = 400  # bounds the time spent, because each attempt parses the whole file


def append_tables(text: str, array_path: Sequence[str], tables: Sequence[TomlTable]) -> str | None:
    """Return the text with the tables at the end of the array, or None if no single insertion achieves that."""
    expected = parent = _parse(text)
    for key in array_path[:-1]:
        parent = parent.setdefault(key, {})
    parent.setdefault(array_path[-1], []).extend(tables)
    for offset, insertion in islice(_candidate_insertions(text, array_path, tables), _MAX_ATTEMPTS):
        candidate = text[:offset] + insertion + text[offset:]
        with suppress(tomli.TOMLDecodeError):
            if _parse(candidate) == expected:
                return candidate
    return None


def _parse(text: str) -> dict[str, Any]:
    return tomli.loads(text, parse_float=str)  # keep floats as text, because nan != nan would break the comparison


def _candidate_insertions(
    text: str, array_path: Sequence[str], tables: Sequence[TomlTable]
) -> Iterator[tuple[int, str]]:
    """Yield an offset and a text to insert, for each way in which TOML lets the array or its parents be written."""
    # As [[blocks]] at the end of the file.
    newline = "\r\n" if "\r\n" in text else "\n"
    blocks = [newline.join([f"[[{'.'.join(array_path)}]]", *_key_value_pairs(table), ""]) for table in tables]
    blank_line = newline if text.endswith("\n") else 2 * newline
    yield len(text), (blank_line if text else "") + newline.join(blocks)

    # As a new array inside a parent that is an inline table.
    inline_tables = ", ".join("{" + ", ".join(_key_value_pairs(table)) + "}" for table in tables)
    for depth in reversed(range(len(array_path) - 1)):
        assignment = f"{'.'.join(array_path[depth + 1 :])} = [{inline_tables}]"
        for offset in _offsets_after_opening(text, array_path[depth], "{"):
            yield offset, assignment  # tried first, because only TOML 1.1 allows a trailing comma
            yield offset, f"{assignment}, "

    # At the end of an existing inline array. Any later bracket may be the one that closes it.
    if array_starts := _offsets_after_opening(text, array_path[-1], "["):
        for bracket in re.compile("]").finditer(text, array_starts[0]):
            yield bracket.start(), inline_tables
            yield bracket.start(), f", {inline_tables}"


def _offsets_after_opening(text: str, key: str, bracket: str) -> list[int]:
    """Return the offset just after the bracket, for each `key = {` or `key = [` in the text."""
    return [match.end() for match in re.finditer(rf"""{key}["']?[ \t]*=[ \t]*{re.escape(bracket)}""", text)]


def _key_value_pairs(table: TomlTable) -> list[str]:
    # A JSON string is a valid TOML string, except that TOML also wants DEL escaped.
    pairs = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()]
    return [pair.replace("\x7f", r"\u007f") for pair in pairs]
