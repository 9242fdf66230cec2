from hookrace.core.result import Step
from hookrace.report import cycle_diagram


def test_the_boxes_of_a_cycle_stack_inside_the_diagram_and_the_last_arrow_returns():
    steps = [Step(waits=waits, on=on, why="admits its pods") for waits, on in ("ab", "bc", "ca")]
    diagram = cycle_diagram.lay_out(steps)
    first, second, last = diagram.boxes
    assert first.top + cycle_diagram.BOX_HEIGHT < second.top < last.top < diagram.height - cycle_diagram.BOX_HEIGHT
    assert cycle_diagram.BOX_LEFT + diagram.box_width < diagram.width
    has_horizontal_segment = ["H" in box.arrow for box in diagram.boxes]
    assert has_horizontal_segment == [False, False, True]
