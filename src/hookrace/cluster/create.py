"""Creates a cluster, or finds the kept one."""

import ipaddress
import socket
from importlib.metadata import version

import yaml

from hookrace import progress, stop
from hookrace.bundled import bundled
from hookrace.cluster import config, kind, records
from hookrace.cluster.api import Api, Refused, reference
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.nodes import prepare_nodes
from hookrace.cluster.records import Record
from hookrace.cluster.settings import Settings
from hookrace.errors import MachineError
from hookrace.kube import dig, has_condition
from hookrace.machine import cache, engine, node_image, pod_image, tools
from hookrace.result import Environment
from hookrace.waiting import poll

_READY_SECONDS = 120


def create(settings: Settings, workers: int = 0) -> Cluster:
    runtime = engine.find()
    kind_bin = tools.find("kind", settings.kubernetes, settings.kind_bin)
    kubectl = tools.find("kubectl", settings.kubernetes, settings.kubectl_bin)
    image = node_image.ensure(runtime, settings.kubernetes, settings.image)
    toy = pod_image.archive(runtime, image.architecture)

    record = Record.new(runtime.choice, workers, settings.shape)
    hold = record.hold()
    try:
        record.save()
        with progress.step(f"Creating the cluster {record.name}"), cache.explained_disk_errors():
            routing = settings.aggregator_routing
            kind_config = config.write(
                record.folder, workers=workers, aggregator_routing=routing, etcd_tag=image.etcd_tag
            )
            runtime.create_network(record.name)
            with prepare_nodes(runtime, record, toy):
                kind.create(runtime, record.folder, image.name, kind_config, kind_bin, kubectl)
            _choose_endpoint(record, runtime.address_of(record.nodes[0]))
            cluster = Cluster(record, runtime, hold)
            _install_issuer_kinds(cluster.api)
            _wait_until_usable(cluster)
        record.kept, record.toy_image = settings.keep, pod_image.name()
        record.environment = Environment(
            kubernetes=cluster.api.request("GET", "/version").obj["gitVersion"],
            engine=runtime.name,
            node_image=image.name,
            aggregator_routing=routing,
            hookrace=version("hookrace"),
        )
        record.save()
    except BaseException:
        record.remove()
        hold.close()
        raise
    return cluster


def attach(record: Record) -> Cluster | None:
    """The running cluster of a record, or None if it has died."""
    hold = record.hold()
    try:
        cluster = Cluster(record, engine.named(record.engine), hold)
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
                progress.say(f"The kept cluster {record.name} no longer answers; removing it")
                record.remove()
    return None


def _choose_endpoint(record: Record, address: str) -> None:
    """Rootful Podman forwards no port into an internal network, but its bridge is on this host."""
    if record.engine == "docker" or not _is_on_this_host(address):
        return
    kubeconfig = yaml.safe_load(record.kubeconfig.read_text())
    kubeconfig["clusters"][0]["cluster"]["server"] = f"https://{address}:6443"
    record.kubeconfig.write_text(yaml.safe_dump(kubeconfig))


def _is_on_this_host(address: str) -> bool:
    gateway = ipaddress.ip_network(f"{address}/24", strict=False)[1]
    with socket.socket() as probe:
        try:
            probe.bind((str(gateway), 0))  # sends nothing
        except OSError:
            return False
    return True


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


def _is_served(api: Api, kind: str) -> bool:
    try:
        api.items(reference("cert-manager.io/v1", kind))
    except Refused:  # unknown at first, and then its cache must fill
        return False
    return True
