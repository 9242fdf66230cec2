"""Gives the nodes the labels that a cloud provider and an administrator would have given them."""

import re
from collections.abc import Iterator, Sequence

from hookrace.cluster.api import Api
from hookrace.core import labels
from hookrace.core.kube import labels_of, reference
from hookrace.install.model import Install
from hookrace.manifests.pod_templates import is_workload, pod_spec_of

_HOSTNAME, _ZONE, _REGION = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_LABEL_KEY = re.compile(r"([a-z0-9.-]+/)?\w([\w.-]{0,61}\w)?")


def label_nodes(api: Api, nodes: Sequence[str], install: Install) -> None:
    for name, wanted in labels_for_nodes(install, nodes).items():
        node = reference("v1", "Node", name)
        if wanted and not wanted.items() <= labels_of(api.get(node)).items():
            api.patch(node, {"metadata": {"labels": wanted}})


def labels_for_nodes(install: Install, nodes: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return the labels of each node. The first node is the control plane.

    The workers share a region, but differ in their zone and in every other topologyKey that the install uses.
    """
    control_plane, *workers = nodes
    selected = dict(install.plan.node_labels)
    if not workers:
        return {control_plane: selected}
    topology_keys = {_ZONE, _REGION}
    for document in install.documents:
        if is_workload(document.obj):
            topology_keys |= {key for key in _topology_keys(pod_spec_of(document.obj)) if _LABEL_KEY.fullmatch(key)}
    topology_keys.discard(_HOSTNAME)
    labels_by_node = {control_plane: {labels.NODE_ROLE: "control-plane"}}
    for number, name in enumerate(workers, 1):
        topology = {key: "region-1" if key.endswith("/region") else f"zone-{number}" for key in topology_keys}
        labels_by_node[name] = topology | selected | {labels.NODE_ROLE: "worker"}
    return labels_by_node


def _topology_keys(value: object) -> Iterator[str]:
    """Yield every topologyKey at any depth, from both affinity rules and topologySpreadConstraints."""
    if isinstance(value, dict):
        if isinstance(value.get("topologyKey"), str):
            yield value["topologyKey"]
        yield from _topology_keys(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _topology_keys(item)
