"""Restarts a cluster as when all its nodes are replaced. The nodes' containers stay, and with them their seal."""

import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from hookrace.analysis.system_components import API_SERVER, CONTROLLERS, LEADERS, PROXY, needed_by
from hookrace.cluster import dns
from hookrace.cluster.api import Refused
from hookrace.core import events, labels
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import Object, ObjectRef, annotations_of, describe, dig, reference
from hookrace.driver.state import LabState
from hookrace.lab.deployed import Deployed

# etcd is the cluster's disk. The other two are hookrace's own.
_SPARED = ("etcd", "swapper", "coredns")
_KILL = "for each in $({}); do ctr -n k8s.io tasks kill -s KILL $each 2>/dev/null || true; done"
_NAME = 'labels."io.kubernetes.container.name"'
# A new node has no rule for a Service until kube-proxy runs, and here a call is then refused at once. The rules for the
# API server and the DNS stay, so that it is not left to chance whether a real program finds those as it starts.
_FORGET_THE_SERVICES = """
rules=$(iptables-save -t nat | sed -n '/default.kubernetes:\\|kube-dns:/d; /^-A KUBE-SERVICES -d/s/^-A/-D/p')
printf '*nat\\n%s\\nCOMMIT\\n' "$rules" | iptables-restore -w --noflush
"""
_API_SECONDS = 120
# A refused write is tried again several times in this long.
_REFUSED_SECONDS = 25


class Restart:
    def __init__(self, state: LabState, deployed: Deployed) -> None:
        if not state.exclusive:
            raise InputError("restart_cluster would disturb other variants. Declare the scenario with exclusive=True.")
        self._state, self._cluster, self._servers = state, state.cluster, deployed.servers
        self._api = state.cluster.api.as_agent(labels.MARKER_AGENT)

    def run(self, timeout: float) -> None:
        state, health = self._state, self._state.observer.health
        state.record(events.Action(lane="cluster", text="the cluster is restarted", verb="reboot"))
        health.expect_harm()
        self._on_each_node("systemctl stop kubelet")
        self._kill(*(f"{_NAME}=={each}" for each in LEADERS))
        self._forget_the_pods()
        seen = len(state.recorder.observed)
        health.outage_expected = True
        state.record(events.ApiDown(lane="cluster", text="every pod is gone, and the API server stops"))
        self._kill(",".join([_NAME, *(f"{_NAME}!={each}" for each in _SPARED)]))
        self._on_each_node(f"{_FORGET_THE_SERVICES}\nsystemctl start kubelet")
        self._wait_for(API_SERVER, self._cluster.api.is_ready, seen, _API_SECONDS)
        state.record(events.ApiUp(lane="cluster", text="the API server answers again"))
        health.outage_expected = False
        for leader in LEADERS:
            self._wait_for(leader, partial(self._leads, leader), seen, timeout)
        self._wait_for(CONTROLLERS, partial(self._has_asked_for_a_pod, seen), seen, timeout)
        self._servers.wait_until_up(timeout)
        self._wait_for(PROXY, self._are_proxies_back, seen, timeout)

    def _on_each_node(self, script: str) -> None:
        for node in self._cluster.record.nodes:
            self._cluster.engine.execute(node, script)

    def _kill(self, *filters: str) -> None:
        self._on_each_node(_KILL.format(f"ctr -n k8s.io containers ls -q {shlex.join(filters)}"))

    def _forget_the_pods(self) -> None:
        """Their programs still run, so the webhooks admit this. No controller runs that would replace them."""
        for leader in LEADERS:  # as one does that shuts down. Its successor would otherwise wait 15 s
            with suppress(Refused):
                self._api.patch(_lease(leader), {"spec": {"holderIdentity": ""}})
        for pod in self._api.items(reference("v1", "Pod")):
            if "kubernetes.io/config.mirror" in annotations_of(pod) or ObjectRef.of(pod) == ObjectRef.of(dns.POD):
                continue
            try:
                if dig(pod, "metadata", "finalizers"):
                    self._api.patch(pod, {"metadata": {"finalizers": None}})
                self._api.request("DELETE", self._api.path(pod), query={"gracePeriodSeconds": 0})
            except Refused as refusal:
                if refusal.code != 404:
                    text = f"{describe(pod)} cannot be deleted, so it only starts again: {refusal.message}"
                    self._state.record(events.NotTried(text=text, what=f"replacing {describe(pod)}", why="not deleted"))

    def _wait_for(self, part: str, is_back: Callable[[], bool], seen: int, timeout: float) -> None:
        """If it stays down and no webhook has refused the system anything, that is the machine's fault."""
        state, began = self._state, time.time()
        while not is_back():
            refusals = [
                each
                for each in state.recorder.of(events.Admission, seen)
                if each.t >= began and needed_by(each) == part
            ]
            is_held = (
                refusals and refusals[-1].t - refusals[0].t > _REFUSED_SECONDS and not self._servers.may_yet_answer()
            )
            if is_held or time.time() - began > timeout:
                if not any(needed_by(each) == part for each in state.recorder.of(events.Admission, seen)):
                    raise MachineError(f"{part} did not come back after the restart")
                raise state.give_up(
                    f"{part} does not come back", "system", reference("", "Component", part), waited=time.time() - began
                )
            if part == PROXY:  # so that it is asked for again without its backoff
                state.writer.touch([reference("apps/v1", "DaemonSet", "kube-proxy", "kube-system")])
            state.sleep(0.5)

    def _leads(self, leader: str) -> bool:
        return bool(dig(self._api.find(_lease(leader)), "spec", "holderIdentity"))

    def _has_asked_for_a_pod(self, seen: int) -> bool:
        """On a busy node it holds its lease long before its controllers work. kube-proxy's pod is always wanted."""
        attempts = self._state.recorder.of(events.Admission, seen)
        return any(needed_by(each) == PROXY for each in attempts) or bool(self._proxies())

    def _are_proxies_back(self) -> bool:
        running = sum(dig(each, "status", "phase") == "Running" for each in self._proxies())
        return running >= len(self._cluster.record.nodes)

    def _proxies(self) -> list[Object]:
        return self._api.items(reference("v1", "Pod", namespace="kube-system"), "k8s-app=kube-proxy")


def _lease(leader: str) -> Object:
    return reference("coordination.k8s.io/v1", "Lease", leader, "kube-system")
