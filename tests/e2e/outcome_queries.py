"""Short ways to ask an outcome what happened."""


def events(outcome, kind, lane=None):
    return [each for each in outcome.timeline if each.kind == kind and lane in (None, each.lane)]


def when(outcome, kind, lane=None):
    return events(outcome, kind, lane)[0].t


def attempts(outcome, result):
    return [each for each in events(outcome, "admission") if each.data["result"] == result and not each.data["probe"]]


def pods(outcome):
    """Mutated and unmutated."""
    return outcome.admission.mutated, outcome.admission.unmutated


def diagnosis(outcome):
    return outcome.verdict, outcome.cause and outcome.cause.id


def writes(outcome):
    return {each.label: each.result for each in outcome.writes}


def reused_the_install(outcome):
    """Return True if the situation took over the cluster of an earlier one. No typed field says so."""
    return any("taken over" in action.text for action in events(outcome, "action"))


def evidence_of(finding, outcome):
    """Return the events of the outcome that the finding cites."""
    return [outcome.timeline[index] for index in finding.evidence]


def assert_untroubled(outcome, mutated=1):
    assert diagnosis(outcome) == ("healthy", None)
    assert outcome.admission.rejected == 0
    assert pods(outcome) == (mutated, 0)
    assert outcome.restarts == []
    assert outcome.rollout.complete


def assert_refused_then_mutated(outcome):
    assert outcome.verdict == "delayed"
    assert outcome.admission.rejected > 0
    assert pods(outcome) == (1, 0)
    assert attempts(outcome, "refused")[-1].t < when(outcome, "pod-created", "workload")
    assert outcome.restarts == []
    assert outcome.rollout.complete
