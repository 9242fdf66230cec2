"""Lays out a deadlock for report.html: a column of boxes, with an arrow from each to the next and back to the first."""

from collections.abc import Sequence
from typing import NamedTuple

from hookrace.core.result import Step

# All sizes are in pixels.
BOX_LEFT = 48
BOX_HEIGHT = 30
_ROW_HEIGHT = 78
_MARGIN = 6
_CHARACTER_WIDTH = 8


class CycleBox(NamedTuple):
    step: Step
    top: int
    arrow: str  # an SVG path, to the box that this one waits for
    caption_y: int  # the baseline of the reason, beside the arrow


class CycleDiagram(NamedTuple):
    boxes: list[CycleBox]
    width: int
    height: int
    box_width: int


def lay_out(steps: Sequence[Step]) -> CycleDiagram:
    """Return the positions of the boxes and arrows for the steps of one cycle."""
    boxes = []
    for index, step in enumerate(steps):
        top = _MARGIN + index * _ROW_HEIGHT
        arrow_start, arrow_bottom = f"M{BOX_LEFT + 24} {top + BOX_HEIGHT}", top + _ROW_HEIGHT - 4
        if index < len(steps) - 1:
            arrow = f"{arrow_start}V{arrow_bottom}"
        else:  # down, left, up and right, into the side of the first box
            arrow = f"{arrow_start}V{arrow_bottom - 8}H14V{_MARGIN + BOX_HEIGHT // 2}H{BOX_LEFT - 4}"
        boxes.append(CycleBox(step, top, arrow, caption_y=top + BOX_HEIGHT + 26))
    box_width = 24 + _CHARACTER_WIDTH * max(len(step.waits) for step in steps)
    caption_width = 40 + _CHARACTER_WIDTH * max(len(step.why) for step in steps)
    width = BOX_LEFT + max(box_width, caption_width) + _MARGIN
    return CycleDiagram(boxes, width, len(steps) * _ROW_HEIGHT + _MARGIN, box_width)
