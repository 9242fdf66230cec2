"""Probes, and calls through misconfigurations and firewalls."""

import pytest
from unit.fakes.api import Status
from unit.lab.manifests import WEBHOOK, gate, widgets

from hookrace.core import events
from hookrace.core.errors import InputError
from hookrace.core.kube import reference
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.lab.probing.blocked_ports import BlockedByFirewall
from hookrace.lab.probing.call_counters import read_call_counts
from hookrace.manifests.manifest import conversion_key

CONVERSION = conversion_key("widgets.example.com")


def drop_calls_while_a_rule_is_in_place(bench):
    errors = bench.kubernetes.call_errors
    bench.server.update(reference("v1", "Service", "gate", "gate"), {"spec": {"clusterIP": "10.96.0.10"}})
    bench.engine.on("mangle -I", lambda _: errors.update({WEBHOOK: "context deadline exceeded"}))
    bench.engine.on("mangle -D", lambda _: errors.clear())


def test_conversions_count_only_if_they_succeed_between_two_versions(rig):
    metric = "apiserver_crd_conversion_webhook_duration_seconds_count"
    rig.server.pages["/metrics"] = "\n".join(
        f'{metric}{{crd_name="widgets.example.com",from_version="v1",succeeded="{ok}",to_version="{to}"}} {count}'
        for ok, to, count in [("true", "v2", "2e+00"), ("false", "v2", 5), ("true", "v1", 7)]
    )
    assert read_call_counts(rig.connection.api) == {(CONVERSION, False): 2}


@pytest.mark.parametrize(("policy", "expected"), [("Fail", (WEBHOOK, [])), ("Ignore", ("", [WEBHOOK]))])
def test_a_probe_in_an_outage_says_which_webhook_refused_or_was_skipped(bench, policy, expected):
    installed = bench.lab.install(bench.subject(gate(policy=policy)))
    assert not any(event.bad for event in installed.probe())
    installed.stop()
    failed = [event.data for event in installed.probe() if event.bad]
    assert failed
    assert all((data["refused_by"], data["skipped"]) == expected for data in failed)


def test_webhooks_for_different_kinds_share_a_reading_of_the_counters(bench):
    objects = gate()
    (template,) = objects[-1]["webhooks"]
    objects[-1]["webhooks"] = [
        template | {"name": f"{resource}.example.com", "rules": [template["rules"][0] | {"resources": [resource]}]}
        for resource in ("configmaps", "secrets", "services", "serviceaccounts")
    ]
    subject = bench.subject(objects)
    assert len(bench.lab.install(subject).exercised) == 4
    assert len(bench.server.requests_for("get", "/metrics")) < len(subject.install.probe_plan.probes)


def test_a_webhook_for_updates_is_reached_through_an_object_that_is_created_first(bench):
    objects = gate()
    objects[-1]["webhooks"][0]["rules"][0] |= {"operations": ["UPDATE", "DELETE"], "resources": ["configmaps"]}
    installed = bench.lab.install(bench.subject(objects))
    assert installed.exercised == [WEBHOOK]
    assert bench.server.names("ConfigMap")
    installed.uninstall()
    assert bench.server.names("ConfigMap") == []


def test_a_failed_call_names_the_misconfiguration_that_it_went_through(bench):
    objects = gate()
    objects[2]["spec"]["dnsNames"] = ["elsewhere.gate.svc"]
    bench.kubernetes.call_errors[WEBHOOK] = "x509: certificate is valid for elsewhere.gate.svc"
    subject = bench.subject(objects)
    with pytest.raises(WaitFailed):
        bench.lab.install(subject)
    (failed,) = bench.events(events.WebhookCallFailed)
    assert [failed.misconfiguration] == [suspected.id for suspected in subject.install.plan.misconfigurations]
    assert bench.lab.now < 10


def test_a_suspected_misconfiguration_that_calls_get_through_is_not_recorded(bench):
    objects = gate()
    objects[2]["spec"]["dnsNames"] = ["elsewhere.gate.svc"]
    assert bench.lab.install(bench.subject(objects)).exercised == [WEBHOOK]
    assert bench.events(events.WebhookCallFailed) == []


def test_a_network_policy_is_enforced_only_for_the_test_call(bench):
    deny_all = reference("networking.k8s.io/v1", "NetworkPolicy", "deny", "gate")
    deny_all["spec"] = {"podSelector": {}, "policyTypes": ["Ingress"]}
    installed = bench.lab.install(bench.subject([*gate(), deny_all]))
    drop_calls_while_a_rule_is_in_place(bench)
    installed.enforce_network_policies()
    assert [failed.call_error for failed in bench.events(events.WebhookCallFailed)] == ["timed-out"]
    assert bench.kubernetes.call_errors == {}


def test_a_port_that_gke_keeps_closed_is_recorded(bench):
    installed = bench.lab.install(bench.subject(gate()))
    drop_calls_while_a_rule_is_in_place(bench)
    installed.try_gkes_firewall()
    (firewalled,) = bench.events(BlockedByFirewall)
    assert (firewalled.port, firewalled.platform, bool(firewalled.error)) == (8443, "gke", True)


def test_steady_requests_are_counted_for_each_server(bench):
    installed = bench.lab.install(bench.subject(gate()))
    with installed.steady_requests(per_second=4):
        bench.clock.wait_for_sleepers(4)
        bench.lab.observe(2)
    (sent,), (ended,) = bench.events(events.CallsSent), bench.events(events.SteadyRequestsEnded)
    assert sent.calls == {"gate/gate": ended.sent}
    assert ended.sent >= 8


def test_steady_requests_need_a_webhook_that_has_answered(bench):
    installed = bench.lab.install(bench.subject(gate()), "as-written")
    with pytest.raises(InputError), installed.steady_requests():
        pass


def test_a_conversion_that_loses_a_field_is_recorded(bench):
    def drop_the_size(request):
        request.body["spec"].pop("size", None)

    bench.server.before("update", "Widget", drop_the_size)
    bench.lab.install(bench.with_real_servers(bench.subject([*gate(), widgets(converted=True)])))
    losses = [(loss.written_in, loss.by_way_of, loss.fields) for loss in bench.events(events.ConversionLostFields)]
    assert losses == [("v1", "v2", ["spec.size"]), ("v2", "v1", ["spec.size"])]


def test_a_conflict_in_a_round_trip_is_no_loss(bench):
    bench.server.fail("update", "Widget", code=409, times=2)
    bench.lab.install(bench.with_real_servers(bench.subject([*gate(), widgets(converted=True)])))
    assert bench.events(events.ConversionLostFields) == bench.events(events.NotTried) == []
    assert CONVERSION in [exercised.key for exercised in bench.events(events.WebhookExercised)]


def test_a_conversion_that_fails_on_reading_is_left_out(bench):
    error = Status(500, "conversion webhook for example.com/v1, Kind=Widget failed: the server could not convert")
    bench.server.fail("get", "Widget", error)
    bench.lab.install(bench.subject([*gate(), widgets(converted=True)]))
    assert [failed.key for failed in bench.events(events.WebhookCallFailed)] == [CONVERSION]
    assert [up.broken for up in bench.events(events.ReleaseUp)] == [[CONVERSION]]


def test_a_conversion_is_not_tried_if_no_sample_is_valid(bench):
    bench.server.fail("create", "Widget", code=422, message="spec is invalid")
    bench.lab.install(bench.subject([*gate(), widgets(converted=True)]))
    assert len(bench.events(events.NotTried)) == 2
    assert bench.events(events.WebhookCallFailed) == []
