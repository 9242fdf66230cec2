"""What is read of a real server: its sockets, its requests, its denials and how it stopped."""

import re

import pytest
from unit.checks.test_findings import found, timeline_of, without

from hookrace.analysis.coverage import remarks
from hookrace.analysis.judge import judge
from hookrace.core import events, labels
from hookrace.lab.processes import listeners_in
from hookrace.recording.admissions import admission

SOCKETS = """
lrwx------ 1 65532 65532 64 Jan  1 00:00 3 -> socket:[101]
lrwx------ 1 65532 65532 64 Jan  1 00:00 4 -> socket:[102]
lrwx------ 1 65532 65532 64 Jan  1 00:00 5 -> socket:[103]
lrwx------ 1 65532 65532 64 Jan  1 00:00 6 -> socket:[104]
   0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000 65532        0 101 1 0 100 0 0 10 0
   1: 0500F40A:24E3 0100F40A:D431 01 00000000:00000000 00:00000000 00000000 65532        0 102 1 0 20 4 30 10 -1
   2: 00000000:280A 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 999 1 0 100 0 0 10 0
   0: 00000000000000000000000000000000:24E3 00000000000000000000000000000000:0000 0A 0:0 0:0 0 65532 0 103 1 0 100
   1: 00000000000000000000000001000000:1F91 00000000000000000000000000000000:0000 0A 0:0 0:0 0 65532 0 104 1 0 100
"""


def test_only_the_pods_own_listeners_count_and_loopback_is_told_apart():
    assert listeners_in(SOCKETS) == ([9443], [8080, 8081])


def attempt(agent, message, code=403, **annotations):
    entry = {
        "verb": "create",
        "userAgent": f"{agent}/lab",
        "requestURI": "/apis?dryRun=All",
        "objectRef": {"resource": "widgets", "apiGroup": "acme.example"},
        "responseStatus": {"code": code, "message": message},
        "annotations": annotations,
    }
    read = admission(entry, "workload", 0, 0)
    return read and (read.result, read.webhook)


def test_a_denial_is_an_answer_to_a_probe_and_a_refusal_of_anything_else():
    denial = 'admission webhook "gate" denied the request: no'
    assert (attempt(labels.PROBE_AGENT, denial), attempt(labels.AGENT, denial)) == (None, ("denied", "gate"))
    assert attempt(labels.PROBE_AGENT, denial, **{"failed-open.mutation": "other"}) == ("failed-open", "other")


def test_a_failed_conversion_is_a_refusal_by_its_crds_webhook():
    failure = "conversion webhook for acme.example/v2, Kind=Widget failed: EOF"
    assert attempt(labels.DENSE_AGENT, failure, 500) == ("refused", "conversion/widgets.acme.example")


def test_without_the_ports_nothing_is_said_of_them():
    assert [each.id for each in found("listener-moved", without("listener-moved", "ports-seen"))] == ["never-answers"]


def test_without_its_requests_a_crash_is_no_deadlock():
    assert "self-deadlock" not in {
        each.id for each in found("reads-its-settings", without("reads-its-settings", "asked"))
    }


def test_a_pod_that_is_seen_ready_and_closed_is_a_finding_with_no_call_lost():
    timeline = timeline_of("stops-at-once-fixed")
    ready = next(each for each in reversed(timeline) if each.kind == "pod-ready" and each.lane == "webhook")
    seen = ready.model_copy(update={"kind": "ready-and-closed"})
    assert [each.id for each in found("stops-at-once-fixed", [*timeline, seen])] == ["ready-too-early"]


def test_a_server_that_lingers_is_not_told_to_and_its_times_are_given():
    (gap,) = found("drops-connections")
    assert re.search(r"listened for (9|10)\.\d s after SIGTERM", gap.summary)
    assert ("5 s" in gap.fix, gap.patch) == (False, None)


@pytest.mark.parametrize(("lane", "verdict"), [("install", "healthy"), ("webhook", "degraded")])
def test_a_siblings_restarts_are_one_note_and_no_verdict(lane, verdict):
    def crashes(pod):
        about = {"lane": lane, "subject": f"Pod/{pod}", "namespace": "acme", "t": 99}
        return judge(
            [
                *timeline_of("careful.drain"),
                events.PodCreated(
                    component="", account="", mutated=False, missing=None, owner="Deployment/audit", **about
                ).as_event(),
                events.ContainerExited(
                    container="manager", exit_code=1, reason="", log=[], bad=True, **about
                ).as_event(),
                events.ContainerRestarted(container="manager", count=1, **about).as_event(),
            ]
        )

    outcomes = [crashes("audit-1"), crashes("audit-2")]
    assert [each.verdict for each in outcomes] == [verdict] * 2
    assert ["Deployment/audit" in each for each in remarks(outcomes)] == [True] * (lane == "install")
