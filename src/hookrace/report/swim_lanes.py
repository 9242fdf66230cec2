"""Lays out a variant's timeline for report.html, with one horizontal lane for each kind of actor."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, get_args

from hookrace.core.result import Event, Lane, Outcome
from hookrace.report.scale import Scale
from hookrace.report.text import clip
from hookrace.report.wording import describe_event

# All sizes are in pixels.
WIDTH = 1120
TOP = 40
_AXIS_LEFT = 118
_AXIS_RIGHT = 930
_ROW_HEIGHT = 19
_CHARACTER_WIDTH = 6.8  # a generous guess, because the page has no script that could measure text
_MIN_MARKER_DISTANCE = 7

_MAX_ROWS_PER_LANE = 12
_MAX_SEPARATE_LABELS = 4
_LANES_SHOWN_EVEN_IF_EMPTY = ("certificate", "webhook", "configuration", "workload")
# The names of these kinds make good labels. An event of any other kind is labelled with its text.
_SELF_EXPLANATORY_KINDS = {
    *("certificate-requested", "certificate-issued", "ca-injected", "mount-failed", "deadline-set", "deadline-missed"),
    *("pod-created", "container-started", "listening", "pod-ready", "pod-unready", "pod-terminating", "pod-deleted"),
    *("container-exited", "rollout-complete", "configuration-written", "configuration-in-force"),
    *("configuration-changed", "configuration-deleted", "admission", "service-created", "server-started"),
    *("rollout-started", "container-restarted", "certificate-reloaded", "csr-filed", "csr-approved", "node-joined"),
}


class PlottedEvent(NamedTuple):
    event: Event
    x: float
    is_cited: bool  # as the evidence for a cause or a finding


class EventMarker(NamedTuple):
    """A dot or a cross, for one event or for several that are too close to tell apart."""

    x: float
    tooltip: str


@dataclass
class MarkerGroup:
    """The markers of events of one kind, which share a label and a row."""

    markers: list[EventMarker]
    label: str
    is_bad: bool
    is_cited: bool
    y: float = 0


class SwimLane(NamedTuple):
    name: str
    y: float
    height: float
    groups: list[MarkerGroup]


class SwimLaneDiagram(NamedTuple):
    time_scale: Scale
    bottom: float
    lanes: list[SwimLane]
    deadline: float | None  # None if it lies beyond the axis


def lay_out(outcome: Outcome, cited_indexes: set[int]) -> SwimLaneDiagram:
    """Return the positions of all lanes, markers and labels. The events at `cited_indexes` are highlighted."""
    scale = _time_scale(outcome)
    events_by_lane: dict[str, list[PlottedEvent]] = defaultdict(list)
    for index, event in sorted(enumerate(outcome.timeline), key=lambda indexed: indexed[1].t):
        events_by_lane[event.lane].append(PlottedEvent(event, scale(event.t), index in cited_indexes))
    lanes, bottom = [], TOP
    for name in get_args(Lane):
        if events_by_lane[name] or name in _LANES_SHOWN_EVEN_IF_EMPTY:
            groups = _group_events(events_by_lane[name])
            height = _assign_rows(groups, bottom) * _ROW_HEIGHT + 10
            lanes.append(SwimLane(name, bottom, height, groups))
            bottom += height
    deadline = outcome.rollout.deadline_seconds
    return SwimLaneDiagram(scale, bottom, lanes, deadline if deadline is not None and deadline <= scale.high else None)


def _time_scale(outcome: Outcome) -> Scale:
    times = [0.0, 1.0, *(event.t for event in outcome.timeline)]
    for window in outcome.exposed:
        times += [window.start, window.end]
    # Only a missed deadline stretches the axis. A distant one that was met would squeeze the events together.
    rollout = outcome.rollout
    if rollout.deadline_seconds is not None and not rollout.complete and outcome.verdict != "error":
        times.append(rollout.deadline_seconds)
    return Scale(min(times), max(times), _AXIS_LEFT, _AXIS_RIGHT)


def _group_events(events: list[PlottedEvent]) -> list[MarkerGroup]:
    by_kind: dict[tuple[str, bool], list[PlottedEvent]] = defaultdict(list)
    for plotted in events:
        by_kind[_kind_label(plotted.event), plotted.event.bad].append(plotted)
    groups = []
    for same_kind in by_kind.values():
        needs_text = same_kind[0].event.kind not in _SELF_EXPLANATORY_KINDS
        if needs_text and len(same_kind) <= _MAX_SEPARATE_LABELS:
            groups += [_marker_group([plotted]) for plotted in same_kind]
        else:
            groups.append(_marker_group(same_kind))
    return sorted(groups, key=lambda group: group.markers[0].x)


def _marker_group(events: list[PlottedEvent]) -> MarkerGroup:
    first, x, _ = events[0]
    if len(events) > 1:
        label = f"{clip(_kind_label(first), 20)} \N{MULTIPLICATION SIGN}{len(events)}"
    else:
        text = first.text if first.text and first.kind not in _SELF_EXPLANATORY_KINDS else _kind_label(first)
        characters_to_right_edge = int((WIDTH - x - 14) / _CHARACTER_WIDTH)
        label = clip(text, min(characters_to_right_edge, 44))
    return MarkerGroup(_markers(events), label, first.bad, is_cited=any(plotted.is_cited for plotted in events))


def _kind_label(event: Event) -> str:
    name = event.data.get("result", event.kind) if event.kind == "admission" else event.kind
    return str(name).removeprefix(f"{event.lane}-").replace("-", " ")


def _markers(events: list[PlottedEvent]) -> list[EventMarker]:
    """Events that are too close to tell apart share a marker. That also bounds the size of the page."""
    bunches: list[list[PlottedEvent]] = []
    for plotted in events:
        if bunches and plotted.x - bunches[-1][0].x < _MIN_MARKER_DISTANCE:
            bunches[-1].append(plotted)
        else:
            bunches.append([plotted])
    markers = []
    for first, *others in bunches:
        tooltip = f"{first.event.t:.2f} s {clip(describe_event(first.event), 160)}"
        markers.append(EventMarker(first.x, f"{tooltip} (+{len(others)})" if others else tooltip))
    return markers


def _assign_rows(groups: list[MarkerGroup], lane_top: float) -> int:
    """Put each group on the first row that has room for it, and return the number of rows."""
    row_ends: dict[int, float] = {}
    for group in groups:
        row = next((row for row, end in row_ends.items() if end < group.markers[0].x), len(row_ends))
        if row >= _MAX_ROWS_PER_LANE:  # all further groups share one last row, without labels
            row, group.label = _MAX_ROWS_PER_LANE, ""
        row_ends[row] = group.markers[-1].x + 22 + len(group.label) * _CHARACTER_WIDTH
        group.y = lane_top + 5 + (row + 0.5) * _ROW_HEIGHT
    return max(len(row_ends), 1)
