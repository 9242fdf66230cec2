"""Applies edits to a text, and remembers which parts of the result are new.

A diff should show only what was edited, because any other line may contain a secret.
"""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

_Piece = range | str  # a span of the original text, or new text


class Edit(NamedTuple):
    """Replaces the characters from `start` up to `end` with `text`."""

    start: int
    end: int
    text: str


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    """Return the edited text. The edits must be sorted, and must not overlap."""
    pieces = []
    position = 0
    for edit in edits:
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


@dataclass(frozen=True)
class EditedText:
    """A text after several rounds of edits, kept as spans of the original and pieces of new text."""

    original: str
    pieces: tuple[_Piece, ...]

    @classmethod
    def unedited(cls, text: str) -> "EditedText":
        return cls(text, (range(len(text)),))

    def with_edits(self, edits: Sequence[Edit]) -> "EditedText":
        """Return this text after one more round of edits, whose offsets refer to the current `text`."""
        pieces = self.pieces
        for edit in reversed(edits):
            pieces = (*_slice(pieces, 0, edit.start), edit.text, *_slice(pieces, edit.end, sys.maxsize))
        return EditedText(self.original, pieces)

    @cached_property
    def text(self) -> str:
        return apply_edits(self.original, self.edits)

    @cached_property
    def edits(self) -> list[Edit]:
        """All rounds of edits combined into one list, whose offsets refer to the original text."""
        edits = []
        position = 0
        new_text = ""
        end_of_original = range(len(self.original), len(self.original))
        for piece in (*self.pieces, end_of_original):
            if isinstance(piece, str):
                new_text += piece
                continue
            if new_text or piece.start > position:
                edits.append(Edit(position, piece.start, new_text))
            position = piece.stop
            new_text = ""
        return edits


def _slice(pieces: Sequence[_Piece], start: int, end: int) -> list[_Piece]:
    """Return the pieces that make up the text between two offsets. Only the first and the last need trimming."""
    offsets = [0, *accumulate(map(len, pieces))]
    first = bisect_right(offsets, start) - 1
    selected = list(pieces[first : bisect_left(offsets, end)])
    if selected:
        last = first + len(selected) - 1
        selected[-1] = selected[-1][: end - offsets[last]]
        selected[0] = selected[0][start - offsets[first] :]
    return [piece for piece in selected if piece]
