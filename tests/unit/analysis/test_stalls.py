"""A stall of the node is never a verdict or a finding. tests/e2e/test_stalls.py stalls a real one."""

import pytest
from unit.checks.replay import subject_of, timeline_of

from hookrace.analysis.judge import judge
from hookrace.checks.findings import findings
from hookrace.core import events

TIMED_OUT = 'failed to call webhook: Post "https://a.b.svc:443/mutate?timeout=10s": context deadline exceeded'


def stalled(timeline, start, seconds):
    stall = events.NodeStalled(t=start, lane="cluster", seconds=seconds).to_stored_event()
    return judge(sorted([*timeline, stall], key=lambda event: event.t))


def first(timeline, kind, **data):
    return next(event for event in timeline if event.kind == kind and data.items() <= event.data.items())


def is_invalidated(outcome):
    return (outcome.verdict, outcome.cause and outcome.cause.id) == ("error", "node-stalled")


def timed_out():
    call = {"verb": "create", "resource": "pods", "webhook": "a.example", "seconds": 11.2, "bad": True}
    happened = [
        events.ServiceCreated(t=0),
        events.EndpointsChanged(t=2, service="b/a", ready=1),
        events.Admission(t=20, result="refused", error=TIMED_OUT, **call),
    ]
    return [event.to_stored_event() for event in happened]


@pytest.mark.parametrize(
    ("start", "seconds", "invalidates"), [(9, 10, True), (12, 0.6, False), (0, 4, False), (21, 10, False)]
)
def test_a_timeout_is_the_webhooks_only_if_the_node_was_not_stalled_then(start, seconds, invalidates):
    outcome = stalled(timed_out(), start, seconds)
    assert is_invalidated(outcome) == invalidates
    if not invalidates:
        assert outcome.cause.summary == "The webhook did not answer within its timeout of 10 s."


@pytest.mark.parametrize("recording", ["self-signed", "shutdown", "new-path"])
def test_calls_that_were_lost_in_a_stall_raise_no_finding(recording):
    timeline, subject = timeline_of(recording), subject_of(recording)
    lost = first(timeline, "admission", result="refused", dry_run=True, probe=False)
    assert findings([stalled(timeline, lost.t - 2, 2)], subject) == []
    assert findings([stalled(timeline, timeline[-1].t + 1, 2)], subject)


@pytest.mark.parametrize("recording", ["widgets.cold-start", "careful.outage", "careful.hang"])
def test_a_call_to_a_server_that_is_not_there_fails_whatever_the_machine_does(recording):
    timeline = timeline_of(recording)
    refused = first(timeline, "admission", result="refused", probe=False)
    assert stalled(timeline, refused.t - 2, 2).verdict == judge(timeline).verdict


@pytest.mark.parametrize(
    ("waited", "start", "seconds", "invalidates"),
    [(90, 20, 30, True), (90, 96, 4, True), (90, 20, 5, False), (25, 20, 30, False), (0, 96, 4, False)],
)
def test_a_wait_that_ran_out_counts_unless_the_node_took_much_of_it_or_its_end(waited, start, seconds, invalidates):
    outcome = stalled([events.DeadlineMissed(t=100, reason="ready", waited=waited).to_stored_event()], start, seconds)
    assert (is_invalidated(outcome), outcome.verdict == "stuck") == (invalidates, not invalidates)


@pytest.mark.parametrize(
    ("started", "more", "invalidates"),
    [(40, [], True), (4, [], False), (40, [events.MountFailed(t=1, subject="Pod/a", secret="tls")], False)],
)
def test_so_does_a_node_that_answers_but_has_no_time_to_start_pods(started, more, invalidates):
    happened = [
        events.PodCreated(t=0, subject="Pod/a", component="a", account="a", mutated=False, missing=None),
        *more,
        events.ContainerStarted(t=started, subject="Pod/a"),
        events.DeadlineMissed(t=60, reason="ready", waited=60),
    ]
    assert is_invalidated(judge([event.to_stored_event() for event in happened])) == invalidates


def test_a_real_server_that_exits_after_a_long_stall_is_not_said_to_crash():
    timeline = timeline_of("crashing-once")
    ended = first(timeline, "container-exited", exit_code=1)
    assert [is_invalidated(stalled(timeline, ended.t - seconds, seconds)) for seconds in (12, 1)] == [True, False]


@pytest.mark.parametrize("of_the_machine", [True, False])
def test_only_a_failure_of_the_machine_is_put_down_to_a_stall(of_the_machine):
    failure = events.HarnessError(t=30, text="it failed", of_the_machine=of_the_machine).to_stored_event()
    assert stalled([*timed_out(), failure], 9, 20).cause.id == ("node-stalled" if of_the_machine else "harness-error")


def test_a_long_stall_that_invalidated_nothing_is_still_mentioned():
    assert stalled([], 0, 8).distortions == ["the node was stalled for 8 s, which delayed whatever was under way"]
