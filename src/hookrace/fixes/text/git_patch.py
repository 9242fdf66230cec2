"""Writes the edits to one file as a diff that plain `git apply` accepts, without any line that may contain a secret."""

import difflib
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import NamedTuple

from hookrace.fixes.text.edits import Edit, apply_edits

_CONTEXT_LINES = 3


class _ChangedLines(NamedTuple):
    """The old lines from `start` up to `stop` are replaced with `added`."""

    start: int
    stop: int
    added: Sequence[str]


class _Hunk(NamedTuple):
    old_start: int
    new_start: int
    lines: list[str]  # each with its leading " ", "-" or "+"


def unified_diff(
    path: str, old_text: str, edits: Sequence[Edit], may_show: Callable[[str], bool], is_public: Callable[[str], bool]
) -> str | None:
    """Return the diff, or None if git would need a line that `may_show` rejects.

    git needs the changed lines and one line of context after them. Without that line, git would apply the hunk at the
    end of the file. Further context lines are optional, and are included only if `is_public` accepts them.

    The diff has no `diff --git` header, so that git resolves the path relative to the current folder.
    """
    lines, line_starts = _lines_and_starts(old_text)
    changes = list(_changed_lines(lines, line_starts, edits))
    hunks: list[_Hunk] = []
    old_lines_passed = 0
    lines_gained = 0
    for index, (start, stop, added) in enumerate(changes):
        next_change = changes[index + 1].start if index + 1 < len(changes) else len(lines)
        lines_after = lines[stop : min(stop + _CONTEXT_LINES, next_change)]
        lines_before = lines[max(start - _CONTEXT_LINES, old_lines_passed) : start]
        required_lines = [*lines[start:stop], *added, *lines_after[:1]]
        leading = list(takewhile(is_public, reversed(lines_before)))[::-1]
        trailing = [*lines_after[:1], *takewhile(is_public, lines_after[1:])]
        # git anchors a hunk that starts at line 1 to the start of the file. To append to a one-line file, the hunk must
        # therefore include that line.
        if not leading and not hunks and start == stop == len(lines) == 1:
            leading = lines
            required_lines += lines
        if not all(may_show(line) for line in required_lines):
            return None
        first_shown = start - len(leading)
        if not hunks or first_shown > old_lines_passed:
            hunks.append(_Hunk(first_shown, first_shown + lines_gained, []))
        for sign, hunk_lines in ((" ", leading), ("-", lines[start:stop]), ("+", added), (" ", trailing)):
            hunks[-1].lines.extend(sign + line for line in hunk_lines)
        old_lines_passed = stop + len(trailing)
        lines_gained += len(added) - (stop - start)
    if not hunks:
        return ""
    tab = "\t" if " " in path else ""
    header = f"--- {_quoted_for_git(f'a/{path}')}{tab}\n+++ {_quoted_for_git(f'b/{path}')}{tab}\n"
    return header + "".join(_format_hunk(hunk) for hunk in hunks)


def changed_file_names(diff: str) -> list[str]:
    """Return the names of the files that a diff changes, without their folders."""
    return re.findall(r'^\+\+\+ .*/(.*?)"?\t?$', diff, re.MULTILINE)


def _changed_lines(lines: Sequence[str], line_starts: Sequence[int], edits: Sequence[Edit]) -> Iterator[_ChangedLines]:
    """Yield the changed lines. Only lines that an edit touches are compared, because difflib takes quadratic time."""
    # (first line, last line, edits with offsets relative to the first line)
    groups: list[tuple[int, int, list[Edit]]] = []
    for edit in edits:
        first_line = bisect_right(line_starts, edit.start) - 1
        last_line = bisect_right(line_starts, edit.end) - 1
        earlier_edits: list[Edit] = []
        if groups and groups[-1][1] >= first_line:
            first_line, _, earlier_edits = groups.pop()
        offset = line_starts[first_line]
        shifted_edit = Edit(edit.start - offset, edit.end - offset, edit.text)
        groups.append((first_line, last_line, [*earlier_edits, shifted_edit]))
    for first_line, last_line, group_edits in groups:
        old_lines = lines[first_line : last_line + 1]
        new_lines = _split_lines(apply_edits("".join(old_lines), group_edits))
        matcher = difflib.SequenceMatcher(None, old_lines, new_lines)
        for operation, start, stop, new_start, new_stop in matcher.get_opcodes():
            if operation != "equal":
                yield _ChangedLines(first_line + start, first_line + stop, new_lines[new_start:new_stop])


@lru_cache(maxsize=4)  # Cached because every fix to a file passes the same original text.
def _lines_and_starts(text: str) -> tuple[list[str], list[int]]:
    lines = _split_lines(text)
    return lines, [0, *accumulate(len(line) for line in lines if line.endswith("\n"))]


def _split_lines(text: str) -> list[str]:
    """Split only at \\n, as git does. str.splitlines also splits at other characters."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _format_hunk(hunk: _Hunk) -> str:
    old_count = sum(not line.startswith("+") for line in hunk.lines)
    new_count = sum(not line.startswith("-") for line in hunk.lines)
    # Line numbers count from 1, but a side with no lines gives the number of the line before it.
    old_number = hunk.old_start + bool(old_count)
    new_number = hunk.new_start + bool(new_count)
    body = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in hunk.lines)
    return f"@@ -{old_number},{old_count} +{new_number},{new_count} @@\n{body}"


def _quoted_for_git(path: str) -> str:
    """Quote a path as git requires, with octal escapes, if it has control characters, quotes or backslashes."""
    path_bytes = os.fsencode(path)
    if not re.search(rb'[\x00-\x1f"\\\x7f]', path_bytes):
        return path
    characters = [chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in path_bytes]
    return f'"{"".join(characters)}"'
