"""A lab's end: handing its install over, and cleaning up."""

import pytest
from unit.lab.manifests import WEBHOOK, gate

from hookrace.core import events
from hookrace.core.errors import Interrupted
from hookrace.core.kube import dig, reference


def test_the_next_lab_takes_a_healthy_install_over_without_writing_it(bench):
    subject = bench.subject(gate())
    bench.lab.install(subject)
    bench.open_next_lab(bench.lifecycle.hand_over())
    assert bench.lab.install(subject).exercised == [WEBHOOK]
    assert len(bench.server.requests_for("apply", "Deployment")) == 1


def test_the_next_lab_confirms_the_same_probes_with_two_readings_of_the_counters(bench):
    objects = gate()
    objects[-1]["webhooks"][0]["rules"][0] |= {
        "operations": ["CREATE", "UPDATE"],
        "resources": ["configmaps", "secrets"],
    }
    subject = bench.subject(objects)
    bench.lab.install(subject)
    first = bench.lifecycle.hand_over()
    readings = len(bench.server.requests_for("get", "/metrics"))
    bench.open_next_lab(first)
    assert bench.lab.install(subject).exercised == [WEBHOOK]
    assert len(bench.server.requests_for("get", "/metrics")) - readings == 2 < readings
    assert bench.lifecycle.hand_over().confirmed_probes == first.confirmed_probes


def test_the_next_lab_does_not_believe_in_a_webhook_that_is_no_longer_called(bench):
    subject = bench.subject(gate())
    bench.lab.install(subject)
    bench.open_next_lab(bench.lifecycle.hand_over())
    (webhook,) = bench.server.find("MutatingWebhookConfiguration", "gate")["webhooks"]
    bench.server.update(gate()[-1], {"webhooks": [webhook | {"rules": []}]})
    assert bench.lab.install(subject).exercised == []


def test_the_next_lab_does_not_wait_again_for_a_server_that_cannot_work(bench):
    bench.kubernetes.start_seconds["other"] = None
    subject = bench.subject([*gate(), *gate("other", policy="Ignore")])
    bench.lab.install(subject)
    bench.open_next_lab(bench.lifecycle.hand_over())
    assert bench.lab.install(subject).exercised == [WEBHOOK]
    assert bench.missed_waits == []


@pytest.mark.parametrize("verb", ["stop", "uninstall"])
def test_an_install_that_is_down_is_not_handed_over(bench, verb):
    installed = bench.lab.install(bench.subject(gate()))
    getattr(installed, verb)()
    bench.kubernetes.call_errors[WEBHOOK] = "connection refused"
    assert bench.lifecycle.hand_over() is None


def test_an_upgraded_install_is_handed_over_as_the_new_release(bench):
    subject = bench.subject(gate(image="example.test/gate:v2"), earlier=gate())
    bench.lab.install(subject.earlier).upgrade(subject)
    assert bench.lifecycle.hand_over().install is subject.install


def test_a_shared_cluster_runs_a_renamed_copy_and_reports_the_users_names(make_bench):
    bench = make_bench(exclusive=False)
    assert bench.lab.install(bench.subject(gate())).exercised == [WEBHOOK]
    assert bench.server.names("MutatingWebhookConfiguration") != ["gate"]
    assert {event.subject for event in bench.lab.events("configuration-written")} == {
        "MutatingWebhookConfiguration/gate"
    }
    bench.lifecycle.finish_recording()
    assert {pod.namespace for pod in bench.lifecycle.timeline().events(events.PodCreated)} == {"gate"}


def test_cleaning_up_removes_all_that_acts_but_leaves_the_namespaces(make_bench):
    bench = make_bench(exclusive=False)
    held = reference("v1", "ConfigMap", "held")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    bench.lab.install([*bench.lab.webhook().objects, held])
    assert bench.lifecycle.left_finalizers
    bench.lifecycle.clean_up()
    assert [bench.server.names(kind) for kind in ("MutatingWebhookConfiguration", "Deployment", "Service")] == [[]] * 3
    assert not dig(bench.server.find("ConfigMap", "held"), "metadata", "finalizers")
    assert len(bench.server.names("Namespace")) == 2


def test_a_scenario_that_outlives_its_lab_is_interrupted(bench):
    bench.lab.observe(3)
    bench.lifecycle.close()
    assert list(bench.lifecycle.seconds_waited.values()) == [pytest.approx(3)]
    with pytest.raises(Interrupted):
        bench.lab.observe(1)
