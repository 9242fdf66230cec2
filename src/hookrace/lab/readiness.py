"""Waits for a new install until all of it answers that can, and records what cannot. Nothing is repaired."""

import time
from functools import partial

from hookrace.cluster.api import Refused
from hookrace.core import events
from hookrace.core.call_errors import NEVER_ARRIVED, WRONG_ANSWER, classify
from hookrace.core.kube import Object, ObjectRef, describe, dig, labels_of, name_of, namespace_of, reference
from hookrace.driver.state import OutOfTime
from hookrace.install.plan import Server
from hookrace.installers.apply_status import rejection_of
from hookrace.lab.connectivity_checks import Trials
from hookrace.lab.conversion_round_trips import Conversions
from hookrace.lab.deployed import Deployed
from hookrace.lab.parts import Parts
from hookrace.manifests.pod_templates import is_workload, template_of

# A real server may fail on an object that hookrace made up. That must not keep the other webhooks from being tested.
PATIENCE_SECONDS = 20
_CERTIFICATE_SECONDS = 6
_REFUSED_SECONDS = 25
_ENFORCED = "pod-security.kubernetes.io/enforce"


class BringingUp:
    def __init__(self, parts: Parts, deployed: Deployed, timeout: float | None) -> None:
        self._parts, self._state, self._deployed, self._timeout = parts, parts.state, deployed, timeout
        self._install, self._servers, self._prober = deployed.install, deployed.servers, deployed.prober

    def run(self) -> None:
        deployed, prober = self._deployed, self._prober
        self._wait_for_the_servers()
        self._wait_for_their_services()
        deployed.jobs.wait_until_ended()
        deployed.registration.wait(self._timeout)
        self._wait_for_the_bundles()
        deployed.wait_until_served()
        Trials(self._parts, deployed).try_contradictions()
        self._leave_out_what_is_broken()
        insists = any(each.real for each in self._servers.working)
        prober.wait_until_answering(self._install.probes.probes, self._timeout, PATIENCE_SECONDS, insists=insists)
        self._record_calls_that_fail()
        Conversions(self._state, self._install, prober).try_each()
        self._leave_out_what_is_broken()
        if prober.broken:  # they would refuse it for ever
            self._parts.waits.backlog.drop()
        self._parts.waits.backlog.wait(self._timeout)
        self._try_pods_as_written()
        deployed.is_up = True
        self._state.record(events.ReleaseUp(text="the install is up", broken=sorted(prober.broken)))

    def _wait_for_the_servers(self) -> None:
        """One that does not come up ends the variant only if it is the last."""
        servers, timeout, began = self._servers, self._timeout, time.monotonic()
        while True:
            try:
                servers.wait_until_admitted(timeout)
                for server in filter(self._gets_its_certificate, servers.working):
                    servers.wait_until_ready(server, timeout)
                return
            except OutOfTime as missed:
                named = (each for each in servers.working if missed.about and each.ref == ObjectRef.of(missed.about))
                lost = next(named, servers.awaited)
                if lost not in servers.working or len(servers.working) == 1 or self._timeout is None:
                    raise
                servers.leave_out(lost)
                self._prober.broken.update(lost.webhooks)
                if time.monotonic() - began >= self._timeout:  # the others have had that long too
                    timeout = min(self._timeout, PATIENCE_SECONDS)

    def _wait_for_their_services(self) -> None:
        """A webhook that refuses its own Service has a deadlock, and no wrong Service."""
        called = {
            ObjectRef("", "Service", each.namespace, name) for each in self._servers.working for name in each.services
        }
        called -= self._deployed.ledger.left_out
        timeout = self._timeout
        if timeout and not self._servers.may_yet_answer():
            timeout = min(timeout, _REFUSED_SECONDS)
        for service in (each.obj for each in self._install.shipped if each.ref in called and each.is_installed):
            what = f"a write to {describe(service)} to be admitted"
            self._state.wait(
                partial(self._state.recorder.latest, service), what, "write", about=service, timeout=timeout
            )

    def _gets_its_certificate(self, server: Server) -> bool:
        """Where the input says that it cannot, it is given only a short time to show otherwise."""
        seconds = self._parts.cast.lags.certificate + _CERTIFICATE_SECONDS
        return "missing" not in server.sources or self._state.within(
            seconds, lambda: self._servers.has_certificate(server)
        )

    def _wait_for_the_bundles(self) -> None:
        cast, latest = self._parts.cast, self._state.recorder.latest
        configurations = self._deployed.working_configurations

        def are_filled() -> bool:
            return not any((live := latest(each)) and cast.have_yet_to_fill(live) for each in configurations)

        if not any("missing" in each.sources for each in self._servers.working):
            self._state.within(PATIENCE_SECONDS + cast.lags.certificate + cast.lags.injection, are_filled)
        self._parts.waits.in_force(*configurations)

    def _record_calls_that_fail(self) -> None:
        """A real server may only have failed on a made-up object. That leaves its webhook not exercised."""
        prober, install = self._prober, self._install
        of_real = {key for each in install.servers if each.real for key in each.webhooks}
        silent = [each for each in install.webhooks if each.key not in prober.witnesses.keys() | prober.broken]
        errors = {each.key: prober.failure_of_a_call_to(each.key) for each in silent}
        if any(errors.values()):
            self._deployed.watching.look_at_ports()
        for webhook in silent:
            key, error = webhook.key, errors[webhook.key]
            if key in install.blamed_for(error) and (
                key not in of_real or classify(error) in NEVER_ARRIVED | WRONG_ANSWER
            ):
                text = f"each call to {webhook.name} fails: {error}"
                self._state.record(events.CallsFail(lane="webhook", text=text, bad=True, key=key, error=error))
                prober.broken.add(key)
        # No request for these gets past a conversion that fails.
        conversions = {each.key for each in silent if each.converts} & prober.broken
        prober.broken.update(key for key, error in errors.items() if install.blamed_for(error) & conversions)

    def _leave_out_what_is_broken(self) -> None:
        broken, keys = self._prober.broken, {each.key for each in self._install.webhooks}
        for server in self._servers.working:
            own = keys.intersection(server.webhooks) or set(server.webhooks)
            if own <= broken or ("missing" in server.sources and not self._servers.has_certificate(server)):
                self._servers.leave_out(server)
                broken.update(server.webhooks)
        if keys and keys <= broken:
            raise self._state.give_up("no call gets through to any webhook", "broken", None)

    def _try_pods_as_written(self) -> None:
        """A stand-in passes any Pod Security level, so a dry run asks whether the input's own pod would."""
        for document in (each for each in self._install.documents if is_workload(each.obj) and each.is_installed):
            home = self._state.recorder.latest(reference("v1", "Namespace", namespace_of(document.obj)))
            if _ENFORCED not in labels_of(home or {}):
                continue
            try:
                self._state.uncounted_api.create(_a_pod_of(document.obj), dry_run=True)
            except Refused as refusal:
                if "violates PodSecurity" in refusal.message:
                    self._state.record(rejection_of(document, refusal.message, by="Pod Security admission"))


def _a_pod_of(workload: Object) -> Object:
    template = template_of(workload)
    metadata = dig(template, "metadata", default={}) | {
        "name": f"{name_of(workload)[:50]}-0",
        "namespace": namespace_of(workload),
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
