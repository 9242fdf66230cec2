"""Queries and assertions on an outcome's timeline and counts."""

import re


def events(outcome, kind, lane=None):
    return [event for event in outcome.timeline if event.kind == kind and lane in (None, event.lane)]


def time_of(outcome, kind, lane=None):
    """Return the time of the first event of this kind."""
    return events(outcome, kind, lane)[0].t


def server_startup_seconds(outcome):
    """Return how long the sample webhook took to listen, by its own clock. A busy node stamps log lines late."""
    logs = "".join(text for name, text in outcome.files.items() if name.startswith("logs/"))
    return min(map(float, re.findall(r"startup took ([\d.]+) s", logs)))


def admission_attempts(outcome, result):
    """Return the admission events with this result, without hookrace's own probes."""
    return [
        request
        for request in events(outcome, "admission")
        if request.data["result"] == result and not request.data["probe"]
    ]


def mutated_and_unmutated(outcome):
    """Return how many of the workload's pods were mutated, and how many were not."""
    return outcome.admission.mutated, outcome.admission.unmutated


def verdict_and_cause(outcome):
    return outcome.verdict, outcome.cause and outcome.cause.id


def write_results(outcome):
    return {write.label: write.result for write in outcome.writes}


def reused_the_install(outcome):
    """Return True if the situation took over the cluster of an earlier one. No typed field says so."""
    return any("install is reused" in action.text for action in events(outcome, "action"))


def evidence_of(finding, outcome):
    """Return the events of the outcome that the finding cites."""
    return [outcome.timeline[index] for index in finding.evidence]


def assert_healthy(outcome, mutated=1):
    assert verdict_and_cause(outcome) == ("healthy", None)
    assert outcome.admission.rejected == 0
    assert mutated_and_unmutated(outcome) == (mutated, 0)
    assert outcome.restarts == []
    assert outcome.rollout.complete


def assert_refused_then_mutated(outcome):
    assert outcome.verdict == "delayed"
    assert outcome.admission.rejected > 0
    assert mutated_and_unmutated(outcome) == (1, 0)
    assert admission_attempts(outcome, "refused")[-1].t < time_of(outcome, "pod-created", "workload")
    assert outcome.restarts == []
    assert outcome.rollout.complete
