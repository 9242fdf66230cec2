"""Creates a kind cluster that is "sealed": isolated from outside networks. `create` and `_boot` list the steps."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import yaml

from hookrace.cluster import boot_failure, endpoint, kind, kind_config
from hookrace.cluster.api import Api, RequestRefused
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.node_setup import setting_up_nodes_in_background
from hookrace.cluster.records import ClusterRecord
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import progress
from hookrace.core.bundled import bundled
from hookrace.core.errors import MachineError
from hookrace.core.kube import dig, has_condition, reference
from hookrace.core.polling import poll
from hookrace.core.result import Environment
from hookrace.machine import binaries, cache, engine, node_image, open_files, pod_image
from hookrace.machine.engine import Engine
from hookrace.machine.node_image import NodeImage

_READY_SECONDS = 120
_CERT_MANAGER_KINDS = ("Issuer", "ClusterIssuer", "Certificate")
_fetch_lock = threading.Lock()  # Keeps clusters that boot in parallel from pulling the same image twice.


@dataclass(frozen=True)
class _Prerequisites:
    engine: Engine
    kind: Path
    kubectl: Path
    node_image: NodeImage
    # the archive of the sample webhook's image, or None if the node image includes that image
    toy_archive: Path | None


def create(
    settings: ClusterSettings,
    workers: int = 0,
    once_api_is_up: Callable[[Cluster], None] = lambda cluster: None,
) -> Cluster:
    """Return a new cluster that is ready to run pods. If a step fails, the cluster is removed completely.

    `once_api_is_up` is called as soon as the API server answers, so that the caller's own setup can run during the last
    seconds of the boot.
    """
    prerequisites = _fetch_prerequisites(settings)
    open_files.raise_limit()
    record = ClusterRecord.new(prerequisites.engine.choice, workers, settings.reuse_key)
    hold = record.lock_as_in_use()
    try:
        record.save()  # Save the record first, so that the next run can clean up if this run is killed.
        with progress.step(f"Creating the cluster {record.name}", routine=True), cache.explained_disk_errors():
            cluster = _boot(settings, prerequisites, record, hold, once_api_is_up)
        _complete_record(cluster, settings, prerequisites.node_image)
    except BaseException:
        record.remove()
        hold.close()
        raise
    return cluster


def _boot(
    settings: ClusterSettings,
    prerequisites: _Prerequisites,
    record: ClusterRecord,
    hold: BinaryIO,
    once_api_is_up: Callable[[Cluster], None],
) -> Cluster:
    container_engine = prerequisites.engine
    config_file = _write_kind_config(record, settings, prerequisites.node_image)
    container_engine.create_network(record.name)
    try:
        with setting_up_nodes_in_background(container_engine, record, prerequisites.toy_archive):
            _run_kind(prerequisites, record, config_file)
        _point_kubeconfig_at_reachable_address(container_engine, record)
        cluster = Cluster(record, container_engine, hold)
        once_api_is_up(cluster)
        _grant_api_server_access_to_kubelets(cluster.api)
        _install_cert_manager_crds(cluster.api)
        _wait_for_kube_proxy(cluster)
        _wait_for_nodes_and_crds(cluster.api)
        _wait_for_kubelet_access(cluster)
    except MachineError as error:
        raise boot_failure.with_node_logs(error, container_engine, record) from error
    return cluster


def _fetch_prerequisites(settings: ClusterSettings) -> _Prerequisites:
    with _fetch_lock:
        container_engine = engine.find()
        # Look for the programs before the image, so that a missing program is reported before a long image pull.
        kind_bin = binaries.find("kind", settings.kubernetes_version, settings.kind_bin)
        kubectl_bin = binaries.find("kubectl", settings.kubernetes_version, settings.kubectl_bin)
        image = node_image.ensure(container_engine, settings.kubernetes_version, settings.node_image)
        toy_archive = None
        if image.toy_image != pod_image.name():
            toy_archive = pod_image.archive(container_engine, image.architecture)
    return _Prerequisites(container_engine, kind_bin, kubectl_bin, image, toy_archive)


def _write_kind_config(record: ClusterRecord, settings: ClusterSettings, image: NodeImage) -> Path:
    return kind_config.write(
        record.folder,
        workers=record.workers,
        aggregator_routing=settings.aggregator_routing,
        etcd_tag=image.etcd_tag,
        kubernetes=image.kubernetes,
    )


def _run_kind(prerequisites: _Prerequisites, record: ClusterRecord, config_file: Path) -> None:
    crash_loops = boot_failure.CrashLoopDetector(prerequisites.engine, record.nodes[0])
    with kind.creating_cluster(
        prerequisites.engine,
        record.folder,
        image=prerequisites.node_image.name,
        config=config_file,
        kind=prerequisites.kind,
        kubectl=prerequisites.kubectl,
    ) as process:
        while not process.wait():
            if kind.nodes_have_booted(record.folder):
                crash_loops.raise_if_crash_looping()
    process.raise_if_failed()


def _point_kubeconfig_at_reachable_address(container_engine: Engine, record: ClusterRecord) -> None:
    if container_engine.podman_mode == "rootful":
        address = container_engine.address_of(record.nodes[0])
        if endpoint.is_on_this_host(address):
            endpoint.use_node_address(record.kubeconfig, address)


def _grant_api_server_access_to_kubelets(api: Api) -> None:
    """Allow the API server to call the kubelets. Without this ClusterRoleBinding, pod logs cannot be read.

    Newer versions of kubeadm create such a binding in the bootstrap-token phase (kubernetes/kubernetes#138957), and may
    move that step to kubelet-finalize (kubernetes/kubeadm#3325). hookrace skips both phases.
    """
    rbac = "rbac.authorization.k8s.io"
    binding = {
        "apiVersion": f"{rbac}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "hookrace:apiserver-kubelet-client"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "system:kubelet-api-admin"},
        "subjects": [{"apiGroup": rbac, "kind": "User", "name": "kube-apiserver-kubelet-client"}],
    }
    api.apply(binding)


def _install_cert_manager_crds(api: Api) -> None:
    for crd in yaml.safe_load_all((bundled("fixtures") / "issuer" / "crds.yaml").read_text()):
        api.apply(crd)


def _wait_for_kube_proxy(cluster: Cluster) -> None:
    """Wait for kube-proxy's iptables rules, which exist some seconds before the kube-proxy pod is reported Ready."""
    script = "until iptables-save -t nat | grep -q default/kubernetes; do sleep 0.1; done"
    cluster.engine.execute(cluster.control_plane, script, timeout=_READY_SECONDS)


def _wait_for_nodes_and_crds(api: Api) -> None:
    def are_ready() -> bool:
        for node in api.items(reference("v1", "Node")):
            if not has_condition(node, "Ready") or dig(node, "spec", "taints"):
                return False
        return all(_is_served(api, kind_name) for kind_name in _CERT_MANAGER_KINDS)

    poll(are_ready, "the nodes to be ready", _READY_SECONDS, interval=0.05)


def _is_served(api: Api, kind_name: str) -> bool:
    try:
        api.request("GET", api.collection_path(reference("cert-manager.io/v1", kind_name)), retry=False)
    except RequestRefused:  # Requests fail until the API server has discovered the kind and filled its watch cache.
        return False
    return True


def _wait_for_kubelet_access(cluster: Cluster) -> None:
    """Wait until the kubelet authorizes the API server. Until then, pod logs would be empty without any error."""

    def reaches_kubelet() -> bool:
        try:
            cluster.api.request("GET", f"/api/v1/nodes/{cluster.control_plane}/proxy/healthz")
        except RequestRefused:
            return False
        return True

    poll(reaches_kubelet, "the kubelet to accept requests from the API server", _READY_SECONDS)


def _complete_record(cluster: Cluster, settings: ClusterSettings, image: NodeImage) -> None:
    """Save the final record. `kept` is set only now, so that no run reuses a cluster whose boot was interrupted."""
    record = cluster.record
    record.kept = settings.keep_cluster
    record.toy_image = pod_image.name()
    record.environment = Environment(
        kubernetes=cluster.api.request("GET", "/version").obj["gitVersion"],
        engine=cluster.engine.name,
        node_image=image.name,
        aggregator_routing=settings.aggregator_routing,
        hookrace=version("hookrace"),
    )
    record.save()
