from math import inf

from hookrace.core import events, phases
from hookrace.core.kube import ObjectRef
from hookrace.core.timeline import Timeline, event_indexes, first_and_last

POD = ObjectRef("", "Pod", "app", "web-1")


def times_of(selected):
    return [event.t for event in selected]


def test_events_are_selected_by_type_lane_object_and_time():
    timeline = Timeline.numbered(
        [
            events.PodReady(t=1, lane="webhook"),
            events.PodUnready(t=2, **events.about(POD)),
            events.PodReady(t=3, **events.about(POD)),
        ]
    )
    assert times_of(timeline.events(events.PodUnready, events.PodReady)) == [1, 2, 3]
    assert times_of(timeline.events(events.PodReady, lane="webhook")) == [1]
    assert times_of(timeline.events(events.PodReady, about=POD)) == [3]
    assert times_of([timeline.first(events.PodReady, after=2), timeline.last(events.PodReady)]) == [3, 3]
    assert timeline.first(events.PodDeleted) is None


def test_objects_of_one_name_in_two_api_groups_are_told_apart():
    ours, knatives = ObjectRef("", "Service", "a", "b"), ObjectRef("serving.knative.dev", "Service", "a", "b")
    timeline = Timeline.numbered([events.LeftBehind(**events.about(knatives))])
    assert timeline.first(events.LeftBehind, about=knatives) and not timeline.first(events.LeftBehind, about=ours)


def test_a_phase_has_the_events_from_its_first_opening_on():
    timeline = Timeline.numbered(
        [
            events.PodReady(t=1),
            events.ReleaseUp(t=2),
            events.Action(t=3, phase=phases.STOP, release="gate"),
            events.PodReady(t=4),
            events.Action(t=5, phase=phases.STOP),
        ]
    )
    assert times_of(timeline.phase(phases.STOP).events(events.PodReady)) == [4]
    assert (timeline.phase(phases.UP).t, timeline.phase(phases.UPGRADE)) == (2, None)
    assert (timeline.targeted_release, timeline.first_disruption_time) == ("gate", 3)


def test_a_plain_action_opens_no_phase():
    timeline = Timeline.numbered([events.Action(text="kubectl apply")])
    assert (timeline.phase(""), timeline.phase("other"), timeline.first_disruption_time) == (None, None, inf)


def test_a_part_of_a_timeline_cites_events_by_their_place_in_the_whole():
    timeline = Timeline.numbered(events.PodReady(t=t) for t in range(5))
    part = timeline.only(lambda event: event.t >= 2)
    assert event_indexes([*first_and_last(part.events(events.PodReady)), None]) == [2, 4]


def test_a_pod_belongs_to_the_workload_that_owned_it_at_its_creation():
    fields = {"component": "web", "account": "default", "mutated": False, "missing": None}
    ready = events.PodReady(**events.about(POD))
    timeline = Timeline.numbered([events.PodCreated(owner="Deployment/web", **fields, **events.about(POD)), ready])
    assert timeline.is_pod_of(ready, ObjectRef("apps", "Deployment", "app", "web"))
    assert not timeline.is_pod_of(ready, ObjectRef("apps", "Deployment", "other", "web"))
