"""Connects to a cluster that is already running: one that `hookrace up` kept, or that another process created."""

import shlex
from dataclasses import replace

from hookrace.cluster import records, seal
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.records import ClusterRecord
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import progress, stop
from hookrace.core.errors import MachineError
from hookrace.core.kube import dig, reference
from hookrace.machine import engine, pod_image

_READINESS_TRIES = 3  # A busy API server can fail a single readiness check.


def find(settings: ClusterSettings) -> Cluster | None:
    """Return a kept cluster that matches these settings, or None. A matching cluster that has died is removed."""
    for record in _kept_records(settings):
        if not engine.is_allowed(record.engine):
            continue
        if cluster := attach(record):
            progress.say(f"Using the kept cluster {record.name}")
            return cluster
        stop.raise_if_requested()
        if not record.is_in_use():
            progress.say(f"The kept cluster {record.name} can no longer be used; removing it")
            record.remove()
    if not settings.aggregator_routing and _kept_records(replace(settings, aggregator_routing=True)):
        command = shlex.join(["hookrace", "up", *settings.flags()])
        progress.say(
            f"The kept cluster does not call webhooks through kube-proxy. `{command}` starts a cluster that does."
        )
    return None


def attach(record: ClusterRecord) -> Cluster | None:
    """Connect to the cluster of a record. Return None if it has died or has lost its firewall rules (its "seal")."""
    hold = record.lock_as_in_use()
    try:
        cluster = Cluster(record, engine.named(record.engine), hold)
        # Check this first, so that no connection is made to the address of a dead node.
        _require_sealed_nodes(cluster)
        if any(cluster.api.is_ready() for _ in range(_READINESS_TRIES)):
            _update_toy_image(cluster)
            return cluster
    except MachineError as error:
        progress.say(f"Cannot use {record.name}: {error}")
    hold.close()
    return None


def _kept_records(settings: ClusterSettings) -> list[ClusterRecord]:
    return [record for record in records.all_records() if record.kept and record.reuse_key == settings.reuse_key]


def _require_sealed_nodes(cluster: Cluster) -> None:
    if problem := cluster.node_problem():
        raise MachineError(problem)
    for node in cluster.record.nodes:
        if not cluster.engine.execute(node, seal.CHECK_SCRIPT).strip():
            raise MachineError(
                f"the node {node} is not sealed off from the network, because it was restarted or was created by "
                "an older hookrace version"
            )


def _update_toy_image(cluster: Cluster) -> None:
    """Load the current sample webhook image, if another hookrace version created the cluster with a different image."""
    if cluster.record.toy_image == pod_image.name():
        return
    node = cluster.api.items(reference("v1", "Node"))[0]
    cluster.load_image(pod_image.archive(cluster.engine, dig(node, "status", "nodeInfo", "architecture")))
    cluster.record.toy_image = pod_image.name()
    cluster.record.save()
