"""Installing a user's files, and waiting until they answer."""

from base64 import b64encode

import pytest
from unit.lab.manifests import WEBHOOK, gate

from hookrace.core import events, phases
from hookrace.core.errors import RejectedInput
from hookrace.core.kube import reference
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.steps import YieldReason


def first_time(bench, model):
    return bench.events(model)[0].t


def test_an_install_returns_once_its_webhook_has_answered(bench):
    bench.kubernetes.start_seconds["gate"] = 7
    assert bench.lab.install(bench.subject(gate())).exercised == [WEBHOOK]
    assert [up.broken for up in bench.events(events.ReleaseUp)] == [[]]
    assert 7 <= bench.lab.now < 8


def test_the_only_server_ends_the_variant_if_it_never_gets_ready(bench):
    bench.kubernetes.start_seconds["gate"] = None
    with pytest.raises(WaitFailed):
        bench.lab.install(bench.subject(gate()))
    assert bench.missed_waits == [("ready", "Deployment/gate")]


def test_one_of_two_servers_is_left_out_if_it_never_gets_ready(bench):
    bench.kubernetes.start_seconds["other"] = None
    installed = bench.lab.install(bench.subject([*gate("other", policy="Ignore"), *gate()]))
    bench.lab.wait_for_rollouts()
    assert installed.exercised == [WEBHOOK]
    assert [len(up.broken) for up in bench.events(events.ReleaseUp)] == [1]
    assert bench.missed_waits == [("ready", "Deployment/other")]


@pytest.mark.parametrize("policy", ["Fail", "Ignore"])
def test_calls_that_keep_failing_are_recorded_under_either_policy(bench, policy):
    bench.kubernetes.call_errors[WEBHOOK] = bench.observer.audit_log.reason = "x509: signed by unknown authority"
    with pytest.raises(WaitFailed):
        bench.lab.install(bench.subject(gate(policy=policy)))
    (failed,) = bench.events(events.WebhookCallFailed)
    assert (failed.call_error, failed.misconfiguration) == ("unknown-authority", "")
    assert bench.missed_waits == [("broken", "")]


def test_a_webhook_behind_a_broken_webhook_of_its_server_is_broken_too(bench):
    bench.kubernetes.call_errors[WEBHOOK] = "connection refused"
    objects = gate()
    (first,) = objects[-1]["webhooks"]
    objects[-1]["webhooks"].append(first | {"name": "second.gate.example.com"})
    with pytest.raises(WaitFailed):
        bench.lab.install(bench.subject(objects))
    assert len(bench.events(events.WebhookCallFailed)) == 1
    assert bench.missed_waits == [("broken", "")]


def test_a_real_server_that_fails_on_a_made_up_object_is_only_left_unexercised(bench):
    bench.kubernetes.call_errors["pods.other.example.com"] = "an error on the server"
    other = gate("other")
    other[-1]["webhooks"][0]["rules"][0]["resources"] = ["configmaps"]
    installed = bench.lab.install(bench.with_real_servers(bench.subject([*gate(), *other])))
    assert installed.exercised == [WEBHOOK]
    assert bench.events(events.WebhookCallFailed) == []
    assert len(bench.events(events.WebhookNotReached)) == 1


def test_a_later_part_waits_until_the_first_is_ready(bench):
    bench.kubernetes.start_seconds["gate"] = 9
    *server, configuration = gate()
    bench.lab.install(bench.subject(server, then=[configuration]), "as-written")
    assert first_time(bench, events.ConfigurationWritten) >= first_time(bench, events.PodReady)


def test_a_later_part_waits_until_calls_arrive_at_the_first(bench):
    bench.kubernetes.call_errors[WEBHOOK] = "connection refused"
    bench.clock.call_later(12, bench.kubernetes.call_errors.clear)
    objects = gate()
    objects[-1]["webhooks"][0]["clientConfig"]["caBundle"] = b64encode(
        bench.lab.issue_certificate(["gate"]).ca
    ).decode()
    bench.lab.install(bench.subject(objects, then=[reference("v1", "ConfigMap", "later", "gate")]), "as-written")
    assert 12 <= bench.lab.now < 13


@pytest.mark.parametrize(("probing", "surveys"), [(True, 2), (False, 0)])
def test_a_race_is_probed_when_the_tool_pauses_and_when_it_ends(bench, probing, surveys):
    bench.tool.steps = [YieldReason.CONFIGURATIONS_IN_FORCE, YieldReason.WAITING, YieldReason.WAITING]
    bench.kubernetes.start_seconds["gate"] = 30
    bench.lab.install(bench.subject(gate()), "as-written", probing=probing)
    assert len({probe.t for probe in bench.events(events.ProbeSent) if probe.refused_by == WEBHOOK}) == surveys


def test_a_restore_shows_a_webhook_that_locks_its_own_server_out(bench):
    installed = bench.lab.restore(bench.subject(gate(guards_itself=True)))
    with pytest.raises(WaitFailed):
        installed.wait_until_answering()
    assert bench.recorder.has_phase(phases.RESTORE)
    assert bench.missed_waits == [("server-pod", "Deployment/gate")]


def test_a_halfway_install_stops_before_the_configuration(bench):
    bench.lab.install_halfway(bench.subject(gate()))
    assert (bench.server.names("Deployment"), bench.server.names("MutatingWebhookConfiguration")) == (["gate"], [])


def test_a_verified_ordering_registers_the_webhook_after_its_server_is_ready(bench):
    *server, configuration = gate()
    installed = bench.lab.install(bench.subject([configuration, *server]), "verified")
    installed.settle()
    assert first_time(bench, events.ConfigurationWritten) >= first_time(bench, events.PodReady)
    assert installed.exercised == [WEBHOOK]


def test_a_pod_that_pod_security_would_reject_is_recorded(bench):
    objects = gate()
    objects[0]["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    message = 'pods "gate-0" is forbidden: violates PodSecurity "restricted:latest"'
    bench.server.fail("create", "Pod", name="gate-0", code=403, message=message)
    bench.lab.install(bench.subject(objects))
    (rejected,) = bench.events(events.ObjectRejected)
    assert (rejected.subject, rejected.by) == ("Deployment/gate", "Pod Security admission")


def test_a_workload_that_is_refused_in_an_outage_is_written_afterwards(bench):
    pod = reference("v1", "Pod", "client") | {"spec": {"containers": [{"name": "main", "image": "client:1"}]}}
    subject = bench.subject(gate(), workload=[pod])
    installed = bench.lab.install(subject)
    with installed.stopped():
        bench.lab.start_workload(subject, until_admitted=True)
        assert not bench.events(events.AppWritten)
    bench.clock.wait_for_sleepers()
    bench.lab.wait_for_rollouts()
    assert bench.events(events.AppWritten)
    assert "client" in bench.server.names("Pod")


def test_a_workload_of_which_every_made_up_object_is_invalid_is_rejected_input(bench):
    subject = bench.subject(gate())
    bench.lab.install(subject)
    bench.server.fail("apply", "*", code=422, message="spec is invalid")
    with pytest.raises(RejectedInput):
        bench.lab.start_workload(subject)


def test_what_a_server_registers_at_run_time_is_discovered_with_its_service(bench):
    *_, service, _, configuration = gate()
    configuration["metadata"]["name"] = "registered"
    configuration["webhooks"][0] |= {"timeoutSeconds": 10}
    configuration["webhooks"][0]["clientConfig"]["service"]["name"] = service["metadata"]["name"] = "added"
    installed = bench.lab.install(bench.subject(gate()), "as-written")
    bench.clock.call_later(3, lambda: bench.server.add(configuration, service))
    assert [obj["metadata"]["name"] for obj in installed.registered()] == ["registered", "added"]
    assert bench.lab.now > 8


def test_a_made_up_object_that_is_turned_down_is_left_out_of_the_workload(bench):
    objects = gate()
    (template,) = objects[-1]["webhooks"]
    objects[-1]["webhooks"] = [
        template | {"name": f"{resource}.example.com", "rules": [template["rules"][0] | {"resources": [resource]}]}
        for resource in ("configmaps", "services")
    ]
    subject = bench.subject(objects)
    bench.lab.install(subject)
    bench.server.fail("apply", "Service", code=422, message="spec is invalid")
    bench.lab.start_workload(subject)
    assert [left_out.ref.kind for left_out in bench.events(events.DocumentLeftOut)] == ["Service"]
    assert len(bench.events(events.AppWritten)) == 1
