"""What a real cluster has around an install: labelled nodes, load balancers, and controllers that let objects go."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import yaml

from hookrace.cluster.api import Refused
from hookrace.core import labels
from hookrace.core.bundled import bundled
from hookrace.core.kube import Object, annotations_of, dig, labels_of, reference
from hookrace.driver.state import LabState
from hookrace.install.installable import Installable
from hookrace.manifests.pod_templates import is_workload, pod_of

_ADDRESS = "192.0.2.1"  # reserved for documentation
_HOSTNAME, _ZONE, _REGION = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_LABEL = re.compile(r"([a-z0-9.-]+/)?\w([\w.-]{0,61}\w)?")


class Surroundings:
    def __init__(self, state: LabState) -> None:
        self._state, self._api = state, state.cluster.api.as_agent(labels.MARKER_AGENT)
        self._with_finalizers: Sequence[Object] = ()

    def follow(self, install: Installable) -> None:
        for node, wanted in labels_for_nodes(install, self._state.cluster.record.nodes).items():
            if wanted and not wanted.items() <= labels_of(self._api.get(reference("v1", "Node", node))).items():
                self._api.patch(reference("v1", "Node", node), {"metadata": {"labels": wanted}})
        objects = [each.obj for each in install.documents if dig(each.obj, "metadata", "finalizers")]
        self._with_finalizers = () if install.images else objects  # real programs remove their own

    def make_room_for(self, install: Installable) -> None:
        """An install that brings cert-manager's CRDs must not find the stand-in issuer's."""
        if not self._state.exclusive or not any(
            dig(each.obj, "spec", "group") == "cert-manager.io" for each in install.documents
        ):
            return
        for ours in yaml.safe_load_all((bundled("fixtures") / "issuer" / "crds.yaml").read_text()):
            managers = {each["manager"] for each in dig(self._api.find(ours), "metadata", "managedFields", default=[])}
            if managers - {"kube-apiserver"} == {"hookrace"} and not annotations_of(self._api.get(ours)):
                self._api.delete(ours)
                self._state.wait(
                    partial(self._is_gone, ours), "the stand-in issuer's CRDs to go", "deletion", timeout=60, poll=0.1
                )

    def reconcile(self) -> None:
        for service in self._state.recorder.every("Service"):
            if (
                self._state.recorder.servers
                and dig(service, "spec", "type") == "LoadBalancer"
                and not dig(service, "status", "loadBalancer", "ingress")
            ):
                with suppress(Refused):
                    self._api.patch(
                        service, {"status": {"loadBalancer": {"ingress": [{"ip": _ADDRESS}]}}}, subresource="status"
                    )
        for obj in self._with_finalizers:
            with suppress(Refused):  # the audit log has it
                if dig(self._api.find(obj), "metadata", "deletionTimestamp"):
                    self._state.api.patch(obj, {"metadata": {"finalizers": None}})

    def _is_gone(self, obj: Object) -> bool:
        return not self._api.find(obj)


def labels_for_nodes(install: Installable, nodes: Sequence[str]) -> dict[str, dict[str, str]]:
    """The workers are in one region, and differ in their zone and in every other key that the input spreads over."""
    (control_plane, *workers), selected = nodes, dict(install.plan.node_labels)
    if not workers:
        return {control_plane: selected}
    pods = [pod_of(each.obj) for each in install.documents if is_workload(each.obj)]
    keys = {_ZONE, *(key for each in pods for key in _topology_keys(each) if _LABEL.fullmatch(key))} - {_HOSTNAME}
    by_node = {control_plane: {labels.NODE_ROLE: "control-plane"}}
    for number, name in enumerate(workers, 1):
        domains = {key: "region-1" if key.endswith("/region") else f"zone-{number}" for key in (*keys, _REGION)}
        by_node[name] = domains | selected | {labels.NODE_ROLE: "worker"}
    return by_node


def _topology_keys(value: object) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(key := value.get("topologyKey"), str):
        yield key
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _topology_keys(each)
