"""When a server that has no pod is known to get none, by replaying a real outage."""

from dataclasses import replace

import pytest
from unit.checks.test_findings import subject_of, timeline_of

from hookrace.analysis.timeline import Timeline
from hookrace.core import events
from hookrace.lab.lockouts import keeping_it_out


@pytest.fixture(scope="module")
def install():
    return subject_of("widgets.outage").installable


@pytest.fixture
def observed():
    return Timeline(timeline_of("widgets.outage")).events


def failure_in(observed):
    return next(
        each for each in observed if isinstance(each, events.RolloutCondition) and each.type == "ReplicaFailure"
    )


def blamed(install, observed, live=None, server=None):
    conditions = [{"type": "ReplicaFailure", "message": failure_in(observed).message}]
    live = {"status": {"conditions": conditions}} if live is None else live
    keys = keeping_it_out(server or install.servers[0], live, observed, install.blamed_for)
    return [install.webhook(each).name for each in keys]


def test_its_own_webhook_keeps_its_pods_out(install, observed):
    assert blamed(install, observed) == ["pods.example.com"]


def test_the_refusal_of_another_pod_says_nothing_of_its_own(install, observed):
    assert blamed(install, observed, live={"status": {"conditions": []}}) == []


def test_another_servers_webhook_may_yet_answer(install, observed):
    assert blamed(install, observed, server=replace(install.servers[0], webhooks=[])) == []


def test_a_refusal_from_before_a_change_to_a_configuration_decides_nothing(install, observed):
    assert blamed(install, [*observed, events.ConfigurationDeleted(t=observed[-1].t + 1, text="gone")]) == []


def test_a_workload_that_is_not_there_is_kept_out_only_if_it_was_refused(install, observed):
    failure = failure_in(observed)
    about = {"subject": failure.subject, "namespace": failure.namespace, "file": "widgets.yaml", "line": 1}
    refused = events.DocumentRefused(text="refused", error=failure.message, **about)
    assert blamed(install, observed, live={}) == []
    assert blamed(install, [*observed, refused], live={}) == ["pods.example.com"]
