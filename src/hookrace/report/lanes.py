"""The geometry of a variant's swim-lane picture."""

from dataclasses import dataclass, field
from typing import get_args

from hookrace.core.result import Event, Lane, Outcome
from hookrace.report.digest import describe
from hookrace.report.scale import Scale
from hookrace.report.text import clip

WIDTH, LEFT, RIGHT, TOP, ROW = 1120, 118, 930, 40, 19
_LETTER = 6.8  # the width of a character, generously: there is no script to measure it
_MAX_ROWS = 12
_ALWAYS = ("certificate", "webhook", "configuration", "workload")
# These read well as their own label. Any other kind is labelled with the event's text.
_SELF_EXPLAINING = {
    *("certificate-requested", "certificate-issued", "ca-injected", "mount-failed", "deadline-set", "deadline-missed"),
    *("pod-created", "container-started", "listening", "pod-ready", "pod-unready", "pod-terminating", "pod-deleted"),
    *("container-exited", "rollout-complete", "configuration-written", "configuration-in-force"),
    *("configuration-changed", "configuration-deleted", "admission", "service-created", "server-started"),
    *("rollout-started", "container-restarted", "certificate-reloaded", "csr-filed", "csr-approved", "node-joined"),
}


@dataclass
class Mark:
    x: float
    tip: str


@dataclass
class Run:
    """Events of one kind that share a label."""

    marks: list[Mark]
    label: str
    bad: bool
    cited: bool
    y: float = 0


@dataclass
class Band:
    name: str
    y: float
    height: float
    runs: list[Run]


@dataclass
class Picture:
    scale: Scale
    bottom: float = TOP
    bands: list[Band] = field(default_factory=list)
    deadline: float | None = None


def draw(outcome: Outcome, cited: set[int]) -> Picture:
    times = [0.0, 1.0, *(event.t for event in outcome.timeline)]
    times += [time for window in outcome.exposed for time in (window.start, window.end)]
    deadline = outcome.rollout.deadline_seconds
    if deadline is not None and not outcome.rollout.complete and outcome.verdict != "error":
        times.append(deadline)
    picture = Picture(Scale(min(times), max(times), LEFT, RIGHT))
    if deadline is not None and deadline <= max(times):  # a far deadline would squeeze what did happen
        picture.deadline = deadline
    for lane in get_args(Lane):
        events = [(event, index in cited) for index, event in enumerate(outcome.timeline) if event.lane == lane]
        if events or lane in _ALWAYS:
            runs = _runs(sorted(events, key=lambda pair: pair[0].t), picture.scale)
            height = _stack(runs, picture.bottom) * ROW + 10
            picture.bands.append(Band(lane, picture.bottom, height, runs))
            picture.bottom += height
    return picture


def _name(event: Event) -> str:
    name = event.data.get("result", event.kind) if event.kind == "admission" else event.kind
    return str(name).removeprefix(f"{event.lane}-").replace("-", " ")


def _runs(events: list[tuple[Event, bool]], scale: Scale) -> list[Run]:
    kinds: dict[tuple[str, bool], list[tuple[Event, bool]]] = {}
    for event, cited in events:
        kinds.setdefault((_name(event), event.bad), []).append((event, cited))
    runs = []
    for (name, bad), group in kinds.items():
        worded = group[0][0].kind not in _SELF_EXPLAINING
        for part in [[pair] for pair in group] if worded and len(group) <= 4 else [group]:
            first = part[0][0]
            if len(part) > 1:
                label = f"{clip(name, 20)} \N{MULTIPLICATION SIGN}{len(part)}"
            else:
                room = int((WIDTH - scale(first.t) - 14) / _LETTER)
                label = clip(first.text if worded and first.text else name, min(room, 44))
            runs.append(Run(_marks([event for event, _ in part], scale), label, bad, any(cited for _, cited in part)))
    return sorted(runs, key=lambda run: run.marks[0].x)


def _marks(events: list[Event], scale: Scale) -> list[Mark]:
    """Events too close to tell apart share a mark, which bounds the picture's size."""
    heaps: list[list[Event]] = []
    for event in events:
        if heaps and scale(event.t) - scale(heaps[-1][0].t) < 7:
            heaps[-1].append(event)
        else:
            heaps.append([event])
    return [
        Mark(scale(first.t), f"{first.t:.2f} s {clip(describe(first), 160)}" + (f" (+{len(rest)})" if rest else ""))
        for first, *rest in heaps
    ]


def _stack(runs: list[Run], top: float) -> int:
    """Put each run on the first row with room for it, and return the number of rows."""
    ends: list[float] = []
    for run in runs:
        row = next((row for row, end in enumerate(ends) if end < run.marks[0].x), len(ends))
        if row >= _MAX_ROWS:
            row, run.label = _MAX_ROWS, ""
        ends[row : row + 1] = [run.marks[-1].x + 22 + len(run.label) * _LETTER]
        run.y = top + 5 + (row + 0.5) * ROW
    return max(len(ends), 1)
