"""Uninstalling, and what is left afterwards."""

import pytest
from unit.fakes.api import Status
from unit.lab.manifests import WEBHOOK, gate, widgets

from hookrace.core import events
from hookrace.core.kube import dig, reference
from hookrace.driver.scenario_errors import WaitFailed


def test_an_uninstalled_subject_can_be_installed_again(bench):
    subject = bench.subject(gate())
    bench.lab.install(subject).uninstall(namespaces_too=True)
    assert bench.server.names("Deployment") == bench.server.names("MutatingWebhookConfiguration") == []
    assert bench.lab.install(subject).exercised == [WEBHOOK]


def test_a_kept_configuration_is_recorded_with_its_failing_call(bench):
    bench.tool.kept_kinds = ("MutatingWebhookConfiguration",)
    bench.lab.install(bench.subject(gate())).uninstall(namespaces_too=True, leftovers_too=True)
    (left,) = bench.events(events.ConfigurationLeft)
    assert [(webhook.name, webhook.failure_policy, bool(webhook.error)) for webhook in left.webhooks] == [
        (WEBHOOK, "Fail", True)
    ]
    assert bench.server.names("MutatingWebhookConfiguration") == []


def test_a_kept_crd_is_recorded_if_its_objects_can_no_longer_be_listed(bench):
    bench.tool.kept_kinds = ("CustomResourceDefinition",)
    installed = bench.lab.install(bench.subject([*gate(), widgets(converted=True)]))
    bench.server.fail("list", "Widget", Status(500, "conversion webhook for example.com/v1, Kind=Widget failed: EOF"))
    installed.uninstall(namespaces_too=True)
    assert [(left.ref.kind, left.bad) for left in bench.events(events.ConfigurationLeft)] == [
        ("CustomResourceDefinition", True)
    ]


def test_an_object_that_stays_is_recorded_as_left_behind(bench):
    held = reference("v1", "ConfigMap", "held", "gate")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    installed = bench.lab.install(bench.subject([*gate(), held]))
    with pytest.raises(WaitFailed):
        installed.uninstall(timeout=5)
    assert [left.subject for left in bench.events(events.LeftBehind)] == ["ConfigMap/held"]


def test_a_stored_object_loses_its_finalizer_only_once_it_is_deleted(bench):
    bench.lab.install(bench.subject([*gate(), widgets()])).store_objects()
    bench.clock.wait_for_sleepers()
    bench.lab.observe(3)
    stored = bench.server.objects("Widget")
    assert stored
    assert all(dig(widget, "metadata", "finalizers") for widget in stored)
    bench.lab.delete(*stored)
    bench.lab.observe(3)
    assert bench.server.names("Widget") == []


def test_an_object_that_cannot_be_updated_gets_no_finalizer_that_would_stay(bench):
    bench.server.fail("patch", "Widget", code=422, message="no such key evaluating rule")
    bench.lab.install(bench.subject([*gate(), widgets()])).store_objects()
    assert [dig(widget, "metadata", "finalizers") for widget in bench.server.objects("Widget")] == [None]


def test_a_kind_of_which_no_object_can_be_stored_is_recorded(bench):
    bench.server.fail("create", "Widget", code=422, message="spec is invalid")
    bench.lab.install(bench.subject([*gate(), widgets()])).store_objects()
    assert [gap.what for gap in bench.events(events.NotTried)] == ["a stored Widget"]


def test_one_release_is_removed_and_installed_again_while_the_other_runs(bench):
    subject = bench.subject_of_releases(gate=gate(), other=gate("other")).at("other")
    bench.lab.install(subject).uninstall(namespaces_too=True)
    assert bench.server.names("Deployment") == ["gate"]
    assert len(bench.lab.install(subject).exercised) == 2
    assert [request.name for request in bench.server.requests_for("apply", "Deployment")] == ["gate", "other", "other"]
    assert bench.lifecycle.hand_over()
