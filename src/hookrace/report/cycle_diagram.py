"""Lays the steps of a deadlock out for the page: boxes from top to bottom, and an arrow from the last back up."""

from collections.abc import Sequence
from typing import NamedTuple

from hookrace.core.result import Step

BOX_LEFT, BOX_HEIGHT = 48, 30
_ROW, _MARGIN, _LETTER = 78, 6, 8


class Row(NamedTuple):
    step: Step
    top: int
    arrow: str  # an SVG path, to the one that it waits for
    caption: int  # how far down the reason stands


class Ring(NamedTuple):
    rows: list[Row]
    width: int
    height: int
    box_width: int


def ring_of(steps: Sequence[Step]) -> Ring:
    rows, stem = [], BOX_LEFT + 24
    for at, step in enumerate(steps):
        top = _MARGIN + at * _ROW
        start, end = f"M{stem} {top + BOX_HEIGHT}", top + _ROW - 4
        back = f"V{end - 8}H14V{_MARGIN + BOX_HEIGHT // 2}H{BOX_LEFT - 4}"
        rows.append(Row(step, top, start + (back if at == len(steps) - 1 else f"V{end}"), top + BOX_HEIGHT + 26))
    box_width = 24 + _LETTER * max(len(each.waits) for each in steps)
    width = BOX_LEFT + max(box_width, 40 + _LETTER * max(len(each.why) for each in steps)) + _MARGIN
    return Ring(rows, width, len(steps) * _ROW + _MARGIN, box_width)
