"""A change to one file, as text that plain `git apply` takes and that shows no private line of the file."""

import difflib
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import NamedTuple

from hookrace.fixes.edited_text import Edit, edited

_CONTEXT = 3


class _ChangedLines(NamedTuple):
    start: int
    stop: int
    added: Sequence[str]


def as_text(
    name: str, old: str, edits: Sequence[Edit], may_show: Callable[[str], bool], is_public: Callable[[str], bool]
) -> str | None:
    """Return None if the diff needs a line that `may_show` refuses. Further context is shown only if `is_public`.

    It needs the changed lines, and the line after them, without which git would look at the end of the file.
    It has no header of git's own, so that git counts the path from the current folder.
    """
    lines, starts = _lines_and_starts(old)
    changes = list(_changed_lines(lines, starts, edits))
    hunks: list[tuple[int, int, list[str]]] = []
    done = growth = 0  # how many old lines the hunks have passed, and how many lines they have added
    for (start, stop, added), following in zip(changes, [*changes[1:], None], strict=False):
        after = lines[stop : min(stop + _CONTEXT, following.start if following else len(lines))]
        if not all(map(may_show, [*lines[start:stop], *added, *after[:1]])):
            return None
        leading = list(takewhile(is_public, reversed(lines[max(start - _CONTEXT, done) : start])))[::-1]
        trailing = [*after[:1], *takewhile(is_public, after[1:])]
        # git pins a hunk at line 1 to the start of the file, so an addition to a file of one line must show it.
        if not leading and not hunks and start == stop == len(lines) == 1:
            if not may_show(lines[0]):
                return None
            leading = lines
        if not hunks or start - len(leading) > done:
            hunks.append((start - len(leading), start - len(leading) + growth, []))
        for sign, shown in ((" ", leading), ("-", lines[start:stop]), ("+", added), (" ", trailing)):
            hunks[-1][2].extend(sign + line for line in shown)
        done, growth = stop + len(trailing), growth + len(added) - (stop - start)
    tab = "\t" if " " in name else ""
    header = f"--- {_quoted(f'a/{name}')}{tab}\n+++ {_quoted(f'b/{name}')}{tab}\n"
    return header + "".join(_hunk(*hunk) for hunk in hunks) if hunks else ""


def files_in(diff: str) -> list[str]:
    """The names of the changed files, without their folders."""
    return re.findall(r'^\+\+\+ .*/(.*?)"?\t?$', diff, re.MULTILINE)


def _changed_lines(lines: Sequence[str], starts: Sequence[int], edits: Sequence[Edit]) -> Iterator[_ChangedLines]:
    """Only the lines that an edit touches are compared, since comparing whole files takes quadratic time."""
    groups: list[tuple[int, int, list[Edit]]] = []
    for edit in edits:
        first, last, earlier = bisect_right(starts, edit.start) - 1, bisect_right(starts, edit.end) - 1, list[Edit]()
        if groups and groups[-1][1] >= first:
            first, _, earlier = groups.pop()
        groups.append((first, last, [*earlier, Edit(edit.start - starts[first], edit.end - starts[first], edit.text)]))
    for first, last, group in groups:
        old = "".join(lines[first : last + 1])
        for start, stop, added in _compared(old, edited(old, group)):
            yield _ChangedLines(first + start, first + stop, added)


def _compared(old: str, new: str) -> list[_ChangedLines]:
    new_lines = _lines(new)
    steps = difflib.SequenceMatcher(None, _lines(old), new_lines).get_opcodes()
    return [_ChangedLines(start, stop, new_lines[a:b]) for tag, start, stop, a, b in steps if tag != "equal"]


@lru_cache(maxsize=4)  # each fix to a file asks again
def _lines_and_starts(text: str) -> tuple[list[str], list[int]]:
    lines = _lines(text)
    return lines, [0, *accumulate(len(line) for line in lines if line.endswith("\n"))]


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _hunk(start: int, new_start: int, lines: list[str]) -> str:
    old_count, new_count = (sum(not each.startswith(sign) for each in lines) for sign in "+-")
    ended = (each if each.endswith("\n") else f"{each}\n\\ No newline at end of file\n" for each in lines)
    # A side with no lines gives the number of the line before it.
    return f"@@ -{start + bool(old_count)},{old_count} +{new_start + bool(new_count)},{new_count} @@\n{''.join(ended)}"


def _quoted(path: str) -> str:
    raw = os.fsencode(path)
    if not re.search(rb'[\x00-\x1f"\\\x7f]', raw):
        return path
    return (
        '"' + "".join(chr(each) if 32 <= each < 127 and each not in b'"\\' else f"\\{each:03o}" for each in raw) + '"'
    )
