"""Outages, hangs, restarts, drains, lost nodes and drift."""

import pytest
from unit.lab.manifests import WEBHOOK, gate

from hookrace.core import events, phases
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import name_of, reference
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.gitops.drift import Drift


def pod_names(bench):
    return {name_of(pod) for pod in bench.kubernetes.pods("gate")}


def test_stopped_servers_come_back_with_their_replicas(bench):
    installed = bench.lab.install(bench.subject(gate(replicas=2)))
    with installed.stopped():
        assert pod_names(bench) == set()
    installed.wait_until_answering()
    assert len(pod_names(bench)) == 2
    assert bench.recorder.has_phase(phases.STOP)


@pytest.mark.parametrize(("has_a_controller", "seconds"), [(False, 4), (True, 25)])
def test_a_lockout_ends_the_wait_early_unless_a_controller_could_lift_it(bench, has_a_controller, seconds):
    installed = bench.lab.install(bench.subject(gate(guards_itself=True)))
    if has_a_controller:
        bench.lab.start_controller(lambda: None, pause=100)
    with installed.stopped():
        stopped_at = bench.lab.now
    with pytest.raises(WaitFailed):
        installed.wait_until_answering()
    assert bench.missed_waits == [("server-pod", "Deployment/gate")]
    assert bench.lab.now - stopped_at == pytest.approx(seconds, abs=1)


def test_a_restart_returns_once_only_new_pods_are_left(bench):
    installed = bench.lab.install(bench.subject(gate(replicas=2)))
    old_pods = pod_names(bench)
    installed.restart()
    assert len(pod_names(bench) - old_pods) == len(pod_names(bench)) == 2


def test_a_stand_in_hangs_only_within_the_block(bench):
    installed = bench.lab.install(bench.subject(gate()))
    with installed.hanging():
        assert (len(bench.engine.ran("SIGUSR1")), len(bench.engine.ran("SIGUSR2"))) == (1, 0)
    assert len(bench.engine.ran("SIGUSR2")) == 1


def test_a_real_server_is_frozen_and_thawed(bench):
    bench.engine.on("kill -STOP", "frozen\n")
    with bench.lab.install(bench.with_real_servers(bench.subject(gate()))).hanging():
        assert bench.recorder.has_phase(phases.HANG)
    assert len(bench.engine.ran("kill -CONT")) == 1


def test_a_real_server_that_is_not_seen_to_freeze_is_an_error(bench):
    installed = bench.lab.install(bench.with_real_servers(bench.subject(gate())))
    with pytest.raises(MachineError), installed.hanging():
        pass
    assert not bench.recorder.has_phase(phases.HANG)


def test_workers_are_drained_one_at_a_time_and_uncordoned(make_bench):
    bench = make_bench(workers=2)
    installed = bench.lab.install(bench.subject(gate(replicas=2)))
    old_pods = pod_names(bench)
    installed.evict()
    assert pod_names(bench).isdisjoint(old_pods)
    cordons = [request.body["spec"]["unschedulable"] for request in bench.server.requests_for("patch", "Node")]
    assert cordons == [True, False, True, False]


@pytest.mark.parametrize(("refusals", "recorded"), [(2, 0), (None, 1)])
def test_an_eviction_is_recorded_only_if_it_is_refused_for_good(bench, refusals, recorded):
    installed = bench.lab.install(bench.subject(gate()))
    message = "Cannot evict pod as it would violate the pod's disruption budget."
    bench.server.fail("create", "Pod/eviction", code=429, message=message, times=refusals)
    installed.evict()
    assert [refused.server for refused in bench.events(events.EvictionRefused)] == ["gate/gate"] * recorded


def test_every_server_has_a_pod_on_the_node_that_is_lost(make_bench):
    bench = make_bench(workers=2)
    installed = bench.lab.install(bench.subject([*gate(), *gate("other")]))

    def mark_as_lost(command):
        node = reference("v1", "Node", command.split()[-1])
        bench.server.set_status(node, conditions=[{"type": "Ready", "status": "Unknown"}])
        for pod in bench.server.objects("Pod"):
            bench.server.set_status(pod, conditions=[])

    bench.engine.on("kill hookrace-", mark_as_lost)
    installed.lose_a_node()
    bench.lab.wait_for_rollouts(timeout=1)
    (lost,) = bench.events(events.NodeLost)
    assert lost.tolerated == {"gate/gate": 0, "other/other": 0}
    assert len(bench.cluster.killed_workers) == 1


def test_losing_the_only_worker_is_an_input_error(bench):
    with pytest.raises(InputError, match="workers=2"):
        bench.lab.install(bench.subject(gate())).lose_a_node()


def come_back_after_a_restart(bench, *, with_kube_proxy):
    def start_control_plane():
        for leader in ("kube-controller-manager", "kube-scheduler"):
            lease = reference("coordination.k8s.io/v1", "Lease", leader, "kube-system")
            bench.server.add(lease | {"spec": {"holderIdentity": "node"}})
        if with_kube_proxy:
            proxy = reference("v1", "Pod", "kube-proxy-a", "kube-system") | {"spec": {"containers": []}}
            proxy["metadata"]["labels"] = {"k8s-app": "kube-proxy"}
            bench.server.add(proxy | {"status": {"phase": "Running"}})

    bench.engine.on("systemctl start kubelet", lambda _: bench.clock.call_later(5, start_control_plane))


def test_a_cluster_restart_replaces_every_pod(bench):
    installed = bench.lab.install(bench.subject(gate()))
    old_pods = pod_names(bench)
    come_back_after_a_restart(bench, with_kube_proxy=True)
    installed.restart_cluster()
    assert pod_names(bench).isdisjoint(old_pods)
    assert bench.events(events.ApiUp)


def test_a_component_that_stays_down_with_no_refusal_is_the_machines_fault(bench):
    installed = bench.lab.install(bench.subject(gate()))
    come_back_after_a_restart(bench, with_kube_proxy=False)
    with pytest.raises(MachineError, match="kube-controller-manager"):
        installed.restart_cluster(timeout=10)


def test_a_component_that_a_webhook_keeps_refusing_ends_the_wait_early(bench):
    installed = bench.lab.install(bench.subject(gate()))
    come_back_after_a_restart(bench, with_kube_proxy=False)
    request = {"verb": "create", "resource": "pods", "namespace": "kube-system", "user": "a:daemon-set-controller"}
    for second in range(5, 200, 5):
        bench.clock.call_later(second, lambda: bench.recorder.add(events.Admission(result="refused", **request)))
    with pytest.raises(WaitFailed):
        installed.restart_cluster()
    assert bench.missed_waits == [("system", "Component/kube-proxy")]
    assert bench.lab.now < 60


@pytest.mark.parametrize(("manager", "rounds"), [("cainjector", 3), ("hookrace", 0)])
def test_drift_is_corrected_again_while_another_writer_takes_it_back(bench, manager, rounds):
    subject = bench.subject(gate())
    installed = bench.lab.install(subject)
    bench.tool.drifts = [Drift(subject.install.documents[-1], "webhooks[0].clientConfig.caBundle", [manager])]
    installed.correct_drift()
    assert bench.tool.corrections == rounds
    assert [taken.managers for taken in bench.events(events.FieldTakenBack)] == [[manager]] * rounds


def test_a_conflict_over_a_namespace_selector_is_recorded(bench):
    installed = bench.lab.install(bench.subject(gate()))
    message = f'Apply failed with 1 conflict: conflict with "aks": .webhooks[name="{WEBHOOK}"].namespaceSelector'
    bench.server.fail("apply", "MutatingWebhookConfiguration", code=409, message=message)
    installed.apply_configurations_again()
    assert [refused.webhooks for refused in bench.events(events.ReapplyRefused)] == [[WEBHOOK]]


@pytest.mark.parametrize("merged", [True, False])
def test_a_renewal_says_whether_the_old_ca_was_dropped(bench, merged):
    bench.lab.install(bench.subject(gate())).renew_certificates(merged_bundles=merged)
    assert bench.recorder.has_phase(phases.RENEW)
    assert bool(bench.events(events.BundlesReplaced)) is not merged


def test_a_situation_can_delete_a_server_pod_with_no_method_of_its_own(bench):
    release = bench.lab.install(bench.subject(gate()))
    (workload,) = release.server_workloads()
    (pod,) = release.server_pods(workload)
    with bench.lab.phase("pod-deleted"):
        bench.lab.delete(pod)
        bench.lab.wait_until_gone(pod)
        release.wait_until_answering()
    (replacement,) = release.server_pods(workload)
    assert name_of(replacement) != name_of(pod)
    timeline = bench.recorder.timeline()
    assert timeline.first_disruption_time == timeline.phase("pod-deleted").t


def test_a_situation_can_wait_for_a_terminating_pod_to_be_gone(bench):
    release = bench.lab.install(bench.subject(gate()))
    (workload,) = release.server_workloads()
    (pod,) = release.server_pods(workload)
    bench.server.api.patch(pod, {"metadata": {"finalizers": ["example.com/slow-to-stop"]}})
    bench.lab.delete(pod)
    bench.lab.wait_until(lambda: bench.events(events.PodTerminating), "the pod to terminate")
    bench.clock.call_later(5, lambda: bench.server.api.patch(pod, {"metadata": {"finalizers": None}}))
    assert not bench.events(events.PodDeleted)
    release.wait_until_old_pods_are_gone()
    assert len(bench.events(events.PodDeleted)) == 1
