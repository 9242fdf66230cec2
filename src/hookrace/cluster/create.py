"""Creates a cluster, or finds the kept one."""

import shlex
import threading
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version

import yaml

from hookrace.cluster import boot_failure, endpoint, kind, kind_config, records, seal
from hookrace.cluster.api import Api, Refused
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.records import Record
from hookrace.cluster.settings import Settings
from hookrace.cluster.worker_nodes import prepare_nodes
from hookrace.core import progress, stop
from hookrace.core.bundled import bundled
from hookrace.core.errors import MachineError
from hookrace.core.kube import dig, has_condition, reference
from hookrace.core.polling import poll
from hookrace.core.result import Environment
from hookrace.machine import binaries, cache, engine, node_image, pod_image

_READY_SECONDS = 120
_fetching = threading.Lock()  # so that clusters which boot side by side pull nothing twice


def create(
    settings: Settings,
    workers: int = 0,
    is_wanted: Callable[[], bool] = lambda: True,
    early: Callable[[Cluster], None] = lambda _: None,
) -> Cluster:
    """Once it is no longer wanted, this raises Interrupted. `early` is called while its last parts are starting."""
    with _fetching:
        runtime = engine.find()
        # Before the pull, so that a missing tool is reported at once.
        kind_bin = binaries.find("kind", settings.kubernetes, settings.kind_bin)
        kubectl = binaries.find("kubectl", settings.kubernetes, settings.kubectl_bin)
        image = node_image.ensure(runtime, settings.kubernetes, settings.image)
        toy = None if image.toy == pod_image.name() else pod_image.archive(runtime, image.architecture)

    record = Record.new(runtime.choice, workers, settings.shape)
    hold = record.hold()
    try:
        record.save()
        with progress.step(f"Creating the cluster {record.name}", routine=True), cache.explained_disk_errors():
            config_file = kind_config.write(
                record.folder,
                workers=workers,
                aggregator_routing=settings.aggregator_routing,
                etcd_tag=image.etcd_tag,
                kubernetes=image.kubernetes,
            )
            runtime.create_network(record.name)
            try:
                with prepare_nodes(runtime, record, toy):
                    watch = boot_failure.BootWatch(runtime, record, is_wanted)
                    kind.create(runtime, record.folder, image.name, config_file, kind_bin, kubectl, watch.check)
                _choose_endpoint(runtime, record)
                cluster = Cluster(record, runtime, hold)
                early(cluster)
                cluster.api.apply(kind_config.KUBELET_ACCESS)
                _install_issuer_kinds(cluster.api)
                _wait_until_usable(cluster)
            except MachineError as error:
                raise boot_failure.explained(error, runtime, record) from error
        record.kept, record.toy_image = settings.keep, pod_image.name()
        record.environment = Environment(
            kubernetes=cluster.api.request("GET", "/version").obj["gitVersion"],
            engine=runtime.name,
            node_image=image.name,
            aggregator_routing=settings.aggregator_routing,
            hookrace=version("hookrace"),
        )
        record.save()
    except BaseException:
        record.remove()
        hold.close()
        raise
    return cluster


def attach(record: Record) -> Cluster | None:
    """The running cluster of a record, or None if it has died or lost its seal."""
    hold = record.hold()
    try:
        cluster = Cluster(record, engine.named(record.engine), hold)
        _check_nodes(cluster)  # first, so that a dead node's address is never dialled
        if any(cluster.api.is_ready() for _ in range(3)):  # a busy one can miss a try
            if record.toy_image != pod_image.name():
                architecture = dig(cluster.api.items(reference("v1", "Node"))[0], "status", "nodeInfo", "architecture")
                cluster.load_image(pod_image.archive(cluster.engine, architecture))
                record.toy_image = pod_image.name()
                record.save()
            return cluster
    except MachineError as error:
        progress.say(f"Cannot use {record.name}: {error}")
    hold.close()
    return None


def find_kept(settings: Settings) -> Cluster | None:
    for record in records.every():
        if record.kept and record.shape == settings.shape and engine.is_allowed(record.engine):
            if cluster := attach(record):
                progress.say(f"Using the kept cluster {record.name}")
                return cluster
            stop.check()
            if not record.in_use():
                progress.say(f"The kept cluster {record.name} can no longer be used; removing it")
                record.remove()
    other = replace(settings, aggregator_routing=True).shape
    if not settings.aggregator_routing and any(each.kept and each.shape == other for each in records.every()):
        command = shlex.join(["hookrace", "up", *settings.flags()])
        progress.say(f"The kept cluster does not call webhooks through kube-proxy. `{command}` keeps one that does.")
    return None


def _check_nodes(cluster: Cluster) -> None:
    if problem := cluster.node_problem():
        raise MachineError(problem)
    for node in cluster.record.nodes:
        if not cluster.engine.execute(node, seal.CHECK).strip():
            raise MachineError(f"the node {node} is not sealed, as it was restarted or made by an older hookrace")


def _choose_endpoint(runtime: engine.Engine, record: Record) -> None:
    if runtime.podman_mode == "rootful":
        address = runtime.address_of(record.nodes[0])
        if endpoint.is_on_this_host(address):
            endpoint.use_node_address(record.kubeconfig, address)


def _install_issuer_kinds(api: Api) -> None:
    for definition in yaml.safe_load_all((bundled("fixtures") / "issuer" / "crds.yaml").read_text()):
        api.apply(definition)


def _wait_until_usable(cluster: Cluster) -> None:
    def usable() -> bool:
        nodes = cluster.api.items(reference("v1", "Node"))
        ready = all(has_condition(node, "Ready") and not dig(node, "spec", "taints") for node in nodes)
        return ready and all(_is_served(cluster.api, kind) for kind in ("Issuer", "ClusterIssuer", "Certificate"))

    # kube-proxy's rules are in place seconds before its pod is reported ready.
    proxying = "until iptables-save -t nat | grep -q default/kubernetes; do sleep 0.1; done"
    cluster.engine.execute(cluster.control_plane, proxying, timeout=_READY_SECONDS)
    poll(usable, "the nodes to be ready", _READY_SECONDS, interval=0.05)
    # Without this, pods' logs would be empty, and nothing would say why.
    poll(lambda: _reaches_kubelet(cluster), "the API server to be let in by the kubelet", _READY_SECONDS)


def _reaches_kubelet(cluster: Cluster) -> bool:
    try:
        cluster.api.request("GET", f"/api/v1/nodes/{cluster.control_plane}/proxy/healthz")
    except Refused:
        return False
    return True


def _is_served(api: Api, kind: str) -> bool:
    try:
        api.request("GET", api.collection(reference("cert-manager.io/v1", kind)), retry=False)
    except Refused:  # unknown at first, and then its cache must fill
        return False
    return True
