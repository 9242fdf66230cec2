"""The stand-ins of one lab together, on the fake cluster."""

import json

import pytest
from unit.install.plan.parts import may
from unit.install.sample_installs import read_plain
from unit.samples import configuration, obj, service, workload

from hookrace.core import labels
from hookrace.core.kube import labels_of, reference
from hookrace.stand_ins import StandInMemory, StandIns
from hookrace.stand_ins.node_labels import labels_for_nodes

KUBE_PROXY = obj("v1", "Pod", "kube-proxy", "kube-system", metadata={"labels": {"k8s-app": "kube-proxy"}})
KUBE_PROXY["spec"] = {"containers": [{"name": "kube-proxy"}], "volumes": [{"name": "config", "configMap": {}}]}


class ManualControllers:
    """Takes the place of BackgroundTasks, so that the test decides when each controller runs."""

    def __init__(self):
        self.controllers = []

    def start_controller(self, reconcile, pause=0):
        self.controllers.append(reconcile)

    def run(self):
        for reconcile in self.controllers * 2:
            reconcile()


@pytest.fixture
def background():
    return ManualControllers()


@pytest.fixture
def stand_ins(rig, background):
    rig.record_namespaces("guard")
    rig.server.add(obj("v1", "Namespace", "guard"))
    rig.server.add(KUBE_PROXY)
    rig.server.add(obj("v1", "ConfigMap", "kube-proxy", "kube-system", data={"config.conf": "mode: iptables"}))
    stand_ins = StandIns(rig.connection, rig.scope, rig.recorder, rig.waiter, background, StandInMemory())
    stand_ins.start()
    return stand_ins


@pytest.fixture
def sent(rig, monkeypatch):
    """Collect the instructions that are sent to the node."""
    instructions, execute = [], rig.cluster.engine.execute

    def collecting(node, script, stdin=None):
        if f"{rig.scope.lab_id}.json" in script:
            instructions.append(json.loads(stdin))
        return execute(node, script, stdin)

    monkeypatch.setattr(rig.cluster.engine, "execute", collecting)
    return instructions


def install_of(folder, *objects):
    return read_plain(folder, *objects).install


def test_the_pod_webhook_is_registered_once_and_keeps_an_earlier_releases_containers(rig, stand_ins, sent, tmp_path):
    stand_ins.configure_for(install_of(tmp_path, workload(container={"name": "old"})))
    stand_ins.configure_for(install_of(tmp_path, workload(container={"name": "new"})))
    assert [container["name"] for container in sent[-1]["containers"]] == ["new", "old"]
    assert rig.server.names("MutatingWebhookConfiguration") == [labels.STAND_IN_WEBHOOK]


def test_a_scenarios_own_pods_and_a_quota_are_made_known_to_the_pod_webhook(rig, stand_ins, sent, tmp_path):
    quota = obj("v1", "ResourceQuota", "quota", "guard", spec={"hard": {"limits.cpu": "1"}})
    stand_ins.configure_for(install_of(tmp_path, quota))
    stand_ins.exempt_from_stand_ins([obj("v1", "Pod", "mine"), obj("v1", "ConfigMap", "other", "elsewhere")])
    assert (sent[-1]["trusted"], sent[-1]["bounded"]) == ([rig.scope.namespace], ["guard"])


def test_a_ca_bundle_is_pending_until_hookrace_has_filled_it_after_the_delay(rig, stand_ins, background, tmp_path):
    stand_ins.delay_injection(3)
    stand_ins.configure_for(install_of(tmp_path))
    rig.connection.api.create(configuration())
    background.run()
    assert stand_ins.is_ca_bundle_pending(rig.connection.api.get(configuration()))
    rig.clock.advance(stand_ins.injection_delay)
    background.run()
    assert not stand_ins.is_ca_bundle_pending(rig.connection.api.get(configuration()))


def test_a_ca_bundle_that_a_pod_fills_stays_pending_whatever_hookrace_does(rig, stand_ins, background, tmp_path):
    stand_ins.configure_for(
        install_of(tmp_path, *may("validatingwebhookconfigurations", "admissionregistration.k8s.io", "update"))
    )
    rig.connection.api.create(configuration())
    background.run()
    assert stand_ins.is_ca_bundle_pending(rig.connection.api.get(configuration()))


def test_a_load_balancer_gets_an_address_and_a_deleted_object_loses_its_finalizer(rig, stand_ins, background, tmp_path):
    api, held = rig.connection.api, obj("v1", "ConfigMap", "held", "guard", metadata={"finalizers": ["acme/clean"]})
    stand_ins.configure_for(install_of(tmp_path, held))
    rig.recorder.servers.add(("guard", "Deployment/guard"))
    api.create(service(type="LoadBalancer"))
    api.create(held)
    background.run()
    assert api.get(service())["status"]["loadBalancer"]["ingress"]
    assert api.get(held)["metadata"]["finalizers"]
    api.delete(held)
    background.run()
    assert api.find(held) is None


def test_the_node_gets_the_labels_that_a_daemon_set_selects(rig, stand_ins, tmp_path):
    stand_ins.configure_for(
        install_of(tmp_path, workload("agent", "DaemonSet", pod={"nodeSelector": {"pool": "system"}}))
    )
    assert labels_of(rig.connection.api.get(reference("v1", "Node", rig.cluster.control_plane)))["pool"] == "system"


def test_workers_share_a_region_and_differ_in_each_key_that_pods_spread_over(tmp_path):
    spread = {
        "topologySpreadConstraints": [{"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    }
    by_node = labels_for_nodes(install_of(tmp_path, workload(pod=spread)), ["control-plane", "first", "second"])
    differing = {key for key, value in by_node["first"].items() if by_node["second"][key] != value}
    assert differing == {"rack", "topology.kubernetes.io/zone"}


@pytest.mark.parametrize("opts_out", [True, False])
def test_the_enforcer_edits_every_webhook_that_does_not_opt_out(rig, stand_ins, background, opts_out):
    enforcer = stand_ins.start_enforcer()
    annotations = {"admissions.enforcer/disabled": "true"} if opts_out else {}
    rig.connection.api.create(configuration(metadata={"annotations": annotations}))
    assert enforcer.is_satisfied() == opts_out
    background.run()
    assert enforcer.is_satisfied()
    assert ("namespaceSelector" in rig.connection.api.get(configuration())["webhooks"][0]) != opts_out
