"""Servers that depend on each other, on a Secret, or on a Job."""

from base64 import b64encode
from dataclasses import replace

import pytest
from unit.lab.manifests import WEBHOOK, gate

from hookrace.core import events
from hookrace.core.kube import NAME_LABEL, reference
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.lab.probing.issued_names import webhooks_with_a_wrong_name
from hookrace.lab.servers.mount_refresh import MountRefresher
from hookrace.lab.servers.server_set import ServerSet

TLS = reference("v1", "Secret", "tls", "gate")


def with_credentials(install, **changes):
    """Return the install's only server as a real one, with those changes to where it gets its certificate."""
    (server,) = install.servers
    return replace(
        server, runs_real_image=True, certificate_supplies=(replace(server.certificate_supplies[0], **changes),)
    )


def guarding(objects, namespace):
    objects[-1]["webhooks"][0]["namespaceSelector"] = {"matchLabels": {NAME_LABEL: namespace}}
    return objects


def test_a_server_whose_pods_wait_for_a_slow_server_is_not_deadlocked(bench):
    bench.kubernetes.start_seconds["gate"] = 60
    installed = bench.lab.install(bench.subject([*guarding(gate(), "other"), *gate("other")]))
    assert len(installed.exercised) == 2
    assert bench.missed_waits == []


def test_two_servers_that_refuse_each_others_pods_end_the_wait_early(bench):
    subject = bench.subject([*guarding(gate(), "other"), *guarding(gate("other"), "gate")])
    with pytest.raises(WaitFailed):
        bench.lab.restore(subject).wait_until_answering()
    assert {reason for reason, _ in bench.missed_waits} == {"server-pod"}
    assert bench.lab.now < 60


def test_a_pod_whose_secret_keeps_being_refused_ends_the_wait_early(bench):
    def keep_the_pod_pending():
        (pod,) = bench.kubernetes.pods("gate")
        bench.server.set_status(pod, phase="Pending")

    refusal = events.Admission(result="refused", verb="create", resource="secrets", name="tls", namespace="gate")
    bench.kubernetes.start_seconds["gate"] = None
    installed = bench.lab.install(bench.subject(gate()), "as-written")
    keep_the_pod_pending()
    bench.clock.call_later(1, lambda: bench.recorder.add(refusal))
    with pytest.raises(WaitFailed):
        installed.wait_until_answering()
    assert bench.missed_waits == [("server-pod", "Deployment/gate")]
    assert 25 < bench.lab.now < 27


def test_a_pod_that_mounted_its_secret_empty_is_touched_twice_once_the_secret_is_filled(bench, rig):
    server = with_credentials(bench.subject(gate()).install, pods_start_without_certificate=True)
    pod = reference("v1", "Pod", "gate-0", "gate") | {"spec": {"containers": []}}
    pod["metadata"] |= {"labels": {"app": "gate", "pod-template-hash": "1"}}
    pod["metadata"] |= {"ownerReferences": [{"kind": "ReplicaSet", "name": "gate-1", "controller": True}]}
    rig.record_namespaces("gate")
    rig.server.add(pod)
    touched_at = []
    rig.server.after("patch", "Pod", lambda _: touched_at.append(rig.clock.elapsed))
    rig.clock.call_later(5, lambda: rig.server.add(TLS | {"data": {"tls.crt": b64encode(b"-----BEGIN X").decode()}}))
    mounts = MountRefresher(
        rig.connection.audit_log, rig.recorder, rig.waiter, rig.writer, ServerSet(rig.recorder, [server])
    )
    while rig.clock.elapsed < 8:
        rig.clock.advance(mounts.reconcile() or 1)
    assert touched_at == pytest.approx([5.2, 7], abs=0.15)
    mounts.wait_out_the_last_sync()
    assert rig.clock.elapsed == pytest.approx(touched_at[-1] + 3)


@pytest.mark.parametrize(("dns_name", "is_wrong"), [("elsewhere.gate.svc", True), ("gate.gate.svc", False)])
def test_a_certificate_that_a_server_issued_for_another_name_is_noticed(bench, rig, dns_name, is_wrong):
    install = bench.subject(gate()).install
    install = replace(install, plan=replace(install.plan, servers=(with_credentials(install, source="own"),)))
    rig.record_namespaces("gate")
    assert webhooks_with_a_wrong_name(rig.recorder, install) == set()
    rig.server.add(TLS | {"data": {"tls.crt": b64encode(bench.lab.issue_certificate([dns_name]).certificate).decode()}})
    keys = webhooks_with_a_wrong_name(rig.recorder, install)
    assert [install.webhook(key).name for key in keys] == [WEBHOOK] * is_wrong


def test_an_install_waits_for_its_job_and_an_upgrade_finds_an_expired_job_gone(bench):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.test/migrate:v1"}]}
    job = reference("batch/v1", "Job", "migrate", "gate")
    job["spec"] = {"ttlSecondsAfterFinished": 600, "template": {"spec": pod}}
    subject = bench.subject([*gate(), job])
    bench.clock.call_later(9, lambda: bench.server.set_status(job, conditions=[{"type": "Complete", "status": "True"}]))
    installed = bench.lab.install(subject)
    assert 9 <= bench.lab.now < 10
    installed.upgrade(subject)
    assert len(bench.server.requests_for("delete", "Job")) == 1
