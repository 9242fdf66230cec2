"""Sends real calls through each place where an install contradicts itself, or where a network would drop them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hookrace.core import events
from hookrace.core.kube import dig, reference
from hookrace.install.firewall import GKE_PORTS
from hookrace.install.plan import Contradiction
from hookrace.install.probes import Probe
from hookrace.lab.deployed import Deployed
from hookrace.lab.parts import Parts
from hookrace.manifests.manifest import ServiceRef

# For kube-proxy to learn of the endpoints, so that its delay is not taken for the fault.
_SETTLE_SECONDS = 4
_PROXY_SECONDS = 20
_REAL_SECONDS = 90  # a real server may open its port only once it holds a lease
# Enough to meet one wrong pod among ten.
_CALLS_FOR_A_SHARE = 80


class Trials:
    def __init__(self, parts: Parts, deployed: Deployed) -> None:
        self._state, self._install, self._prober = parts.state, deployed.install, deployed.prober

    def try_contradictions(self) -> None:
        """The webhooks whose calls fail there are broken."""
        known = set(self._prober.broken)
        for found in self._install.plan.contradictions:
            if not found.on_paper and not found.dropped and not known.issuperset(found.callers) and self._fails(found):
                self._prober.broken.update(found.callers)

    def enforce_network_policies(self) -> None:
        for found in self._install.plan.contradictions:
            if found.dropped and not self._prober.broken.issuperset(found.callers):
                with self._dropping(found.dropped):
                    self._fails(found)

    def try_gkes_firewall(self, *, closed: bool) -> None:
        """One Service port at a time, so that no refusal hides another."""
        install, prober = self._install, self._prober
        ports = {key: port for each in install.servers if not each.added for key, port in each.ports.items()}
        called = [each for each in install.webhooks if each.key in ports and each.key not in prober.broken]
        for ref in dict.fromkeys(each.service for each in called):
            keys = [each.key for each in called if each.service == ref]
            tried, error = next((each for each in keys if each in prober.witnesses), None), ""
            if closed and ref and tried:
                with self._dropping(ref._replace(namespace=install.prefix + ref.namespace), unless_to=GKE_PORTS):
                    error = prober.failure_of_a_call_to(tried)
            if set(keys) & install.blamed_for(error) if closed else ports[keys[0]] not in GKE_PORTS:
                for key in keys:
                    text = f"{install.webhook(key).name} is called on port {ports[key]}, which GKE keeps closed"
                    facts = {"key": key, "port": ports[key], "error": error}
                    self._state.record(
                        events.Firewalled.model_validate({"lane": "webhook", "text": text, "bad": closed} | facts)
                    )

    def _fails(self, found: Contradiction) -> bool:
        for key, probe in self._calls(found):
            if error := self._some_fail(probe, key) if found.some_calls else self._all_fail(probe, key, found):
                text = f"{found.what} {probe.label}: {error}"
                self._state.record(
                    events.Contradicted(lane="webhook", text=text, bad=True, what=found.what, key=key, error=error)
                )
                return True
        return False

    def _calls(self, found: Contradiction) -> list[tuple[str, Probe]]:
        """Creations first, since they need nothing to exist."""
        probes = sorted(self._install.probes.probes, key=lambda each: (not each.is_creation, len(each.aimed_at)))
        return [(key, each) for each in probes for key in found.callers if key in each.aimed_at][:3]

    def _all_fail(self, probe: Probe, key: str, found: Contradiction) -> str:
        servers = [each for each in self._install.servers if key in each.webhooks]
        # With no readiness probe, a server is Ready before it listens.
        starting = sum(each.startup_delay + _SETTLE_SECONDS for each in servers if not each.has_readiness_probe)
        real = any(each.real for each in servers) and not found.certain and not found.dropped
        return self._until_one_passes(probe, key, starting + (_REAL_SECONDS if real else _SETTLE_SECONDS))

    def _some_fail(self, probe: Probe, key: str) -> str:
        if error := self._until_one_passes(probe, key, _PROXY_SECONDS):
            return error
        errors = (self._prober.failure_of(probe, key) for _ in range(_CALLS_FOR_A_SHARE))
        return next(filter(None, errors), "")

    def _until_one_passes(self, probe: Probe, key: str, seconds: float) -> str:
        until = time.monotonic() + seconds
        while (error := self._prober.failure_of(probe, key)) and time.monotonic() < until:
            self._state.sleep(0.5)
        return error

    @contextmanager
    def _dropping(self, ref: ServiceRef, unless_to: Sequence[int] = ()) -> Iterator[None]:
        """The stand-in for a network plugin, or for a firewall that leaves some of the pods' ports open.

        The kubelet's probes do not go through the Service, so they pass.
        """
        service = self._state.api.find(reference("v1", "Service", ref.name, ref.namespace))
        if (address := dig(service, "spec", "clusterIP")) in (None, "None"):
            yield
            return
        cluster = self._state.cluster
        spared = "".join(f" -m conntrack ! --ctreplsrcport {each}" for each in unless_to)
        rule = f"POSTROUTING -p tcp -m conntrack --ctorigdst {address} --ctorigdstport {ref.port}{spared} -j DROP"
        cluster.engine.execute(cluster.control_plane, f"iptables -w -t mangle -I {rule}")
        but = f", unless they are for a pod's port {' or '.join(map(str, unless_to))}" if unless_to else ""
        self._state.record(events.Action(text=f"packets from the API server to Service/{ref.name} are dropped{but}"))
        try:
            yield
        finally:
            cluster.engine.execute(cluster.control_plane, f"iptables -w -t mangle -D {rule}")
