"""A text after several rounds of edits, which still knows what of it is new. Only that may have to be published."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

_Piece = range | str  # of the original, or new


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Sequence[Edit]) -> str:
    pieces, done = [], 0
    for edit in edits:
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*pieces, text[done:]])


@dataclass(frozen=True)
class Draft:
    original: str
    pieces: tuple[_Piece, ...]

    @classmethod
    def of(cls, text: str) -> "Draft":
        return cls(text, (range(len(text)),))

    def after(self, edits: Sequence[Edit]) -> "Draft":
        """They count in its present text."""
        pieces = self.pieces
        for each in reversed(edits):
            pieces = (*_cut(pieces, 0, each.start), each.text, *_cut(pieces, each.end, sys.maxsize))
        return Draft(self.original, pieces)

    @cached_property
    def text(self) -> str:
        return edited(self.original, self.edits)

    @cached_property
    def edits(self) -> list[Edit]:
        """They count in the original."""
        edits, done, new = [], 0, ""
        for each in (*self.pieces, range(len(self.original), len(self.original))):
            if isinstance(each, str):
                new += each
                continue
            if new or each.start > done:
                edits.append(Edit(done, each.start, new))
            done, new = each.stop, ""
        return edits


def _cut(pieces: Sequence[_Piece], start: int, end: int) -> Iterator[_Piece]:
    """The pieces of the text between those two places. Only the first and the last can need cutting."""
    offsets = [0, *accumulate(map(len, pieces))]
    first, stop = bisect_right(offsets, start) - 1, bisect_left(offsets, end)
    inside = list(pieces[first:stop])
    if inside:
        inside[-1] = inside[-1][: end - offsets[first + len(inside) - 1]]
        inside[0] = inside[0][start - offsets[first] :]
    return filter(None, inside)
