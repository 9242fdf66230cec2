"""Sends real calls through each place where an install contradicts itself, and records those that fail."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from hookrace import events
from hookrace.kube import dig, reference
from hookrace.lab.parts import Parts
from hookrace.lab.placed import Placed
from hookrace.subject.adapt import Contradiction
from hookrace.subject.manifest import ServiceRef
from hookrace.subject.probes import Probe

# For kube-proxy to learn of the endpoints, so that its delay is not taken for the fault.
_SETTLE_SECONDS = 4
_PROXY_SECONDS = 20
# Enough to meet one wrong pod among ten.
_CALLS_FOR_A_SHARE = 80


class Trial:
    def __init__(self, parts: Parts, placed: Placed) -> None:
        self._state, self._waits, self._issuer, self._placed = parts.state, parts.waits, parts.issuer, placed

    def run(self, timeout: float | None) -> None:
        self._let_it_come_up(timeout)
        for found in self._placed.install.contradictions:
            with self._dropping(found.dropped):
                for key, probe in self._calls(found):
                    if error := self._some_fail(probe, key) if found.some_calls else self._all_fail(probe, key, found):
                        text = f"{found.what} {probe.label}: {error}"
                        self._state.record(
                            events.Contradicted(
                                lane="webhook", text=text, bad=True, what=found.what, key=key, error=error
                            )
                        )
                        break

    def _let_it_come_up(self, timeout: float | None) -> None:
        """As far as it can: a server whose certificate will never come is not waited for."""
        install, servers = self._placed.install, self._placed.servers
        self._state.observer.audit.catch_up()
        servers.wait_until_admitted(timeout)
        for server in install.servers:
            secret = reference("v1", "Secret", server.secret_name, server.namespace)
            if server.certificate_source in ("own", "static") or self._issuer.will_issue(secret):
                servers.wait_until_ready(server, timeout)
        for configuration in install.configurations:
            self._waits.in_force(configuration, with_bundle=self._issuer.will_inject(configuration), timeout=timeout)

    def _calls(self, found: Contradiction) -> Iterator[tuple[str, Probe]]:
        """Creations first, since they need nothing to exist."""
        plan = self._placed.install.probes
        probes = sorted(plan.probes, key=lambda each: (not each.is_creation, len(each.aimed_at)))
        calls = [(key, each) for each in probes for key in found.callers if key in each.aimed_at][:3]
        yield from [*calls, *((key, plan.conversions[key]) for key in found.callers if key in plan.conversions)]

    def _all_fail(self, probe: Probe, key: str, found: Contradiction) -> str:
        servers = [each for each in self._placed.install.servers if key in each.webhooks]
        # With no readiness probe, a server is Ready before it listens.
        starting = sum(each.startup_delay + _SETTLE_SECONDS for each in servers if not each.has_readiness_probe)
        real = any(each.real for each in servers) and not found.certain and not found.dropped
        return self._until_one_passes(probe, key, starting + (_PROXY_SECONDS if real else _SETTLE_SECONDS))

    def _some_fail(self, probe: Probe, key: str) -> str:
        if error := self._until_one_passes(probe, key, _PROXY_SECONDS):
            return error
        errors = (self._placed.prober.failure_of(probe, key) for _ in range(_CALLS_FOR_A_SHARE))
        return next(filter(None, errors), "")

    def _until_one_passes(self, probe: Probe, key: str, seconds: float) -> str:
        until = time.monotonic() + seconds
        while (error := self._placed.prober.failure_of(probe, key)) and time.monotonic() < until:
            self._state.sleep(0.5)
        return error

    @contextmanager
    def _dropping(self, ref: ServiceRef | None) -> Iterator[None]:
        """The stand-in for a network plugin. The kubelet's probes do not go through the Service, so they pass."""
        service = self._state.api.find(reference("v1", "Service", ref.name, ref.namespace)) if ref else None
        if not ref or (address := dig(service, "spec", "clusterIP")) in (None, "None"):
            yield
            return
        cluster = self._state.cluster
        rule = f"OUTPUT -p tcp -m conntrack --ctorigdst {address} --ctorigdstport {ref.port} -j DROP"
        cluster.engine.execute(cluster.control_plane, f"iptables -w -t mangle -I {rule}")
        self._state.record(events.Action(text=f"packets from the API server to Service/{ref.name} are dropped"))
        try:
            yield
        finally:
            cluster.engine.execute(cluster.control_plane, f"iptables -w -t mangle -D {rule}")
