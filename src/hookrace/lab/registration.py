"""The configurations that real servers write for themselves."""

import time
from functools import partial

from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig, reference
from hookrace.driver.state import OutOfTime
from hookrace.install.installable import Installable
from hookrace.install.plan import Server
from hookrace.install.runtime_webhooks import is_the_servers_work
from hookrace.lab import crash_loops
from hookrace.lab.parts import Parts
from hookrace.lab.servers import Servers
from hookrace.manifests.manifest import Webhook, service_of
from hookrace.manifests.pod_templates import SERVING_KINDS, pod_of

# Nothing says that a server has registered all that it will. A leader's election comes first in some.
_FIRST_SECONDS = 30
_QUIET_SECONDS = 5


class Registration:
    def __init__(self, parts: Parts, install: Installable) -> None:
        self._parts, self._state, self._install = parts, parts.state, install
        self._webhooks = [each for each in install.webhooks if each.configuration.origin.live]

    def has(self, webhook: Webhook) -> bool:
        """A server may take its own webhook away as it stops."""
        if not webhook.configuration.origin.live or not webhook.spec.get("rules"):
            return True
        live = dig(self._state.recorder.latest(webhook.configuration.obj), "webhooks", default=[])
        return any(each["name"] == webhook.name and each.get("rules") for each in live)

    def wait(self, timeout: float | None) -> None:
        for webhook in self._webhooks:
            self._state.wait(
                partial(self.has, webhook),
                f"its server to register {webhook.name}",
                "answer",
                about=webhook.configuration.obj,
                timeout=timeout,
            )
        self._parts.waits.in_force(
            *{each.configuration.ref: each.configuration.obj for each in self._webhooks}.values()
        )

    def observe(self, timeout: float | None) -> list[Object]:
        """Once the real workloads are up: what they registered, and the Services for it that the input lacks."""
        state, servers = self._state, Servers(self._parts, self._real_workloads(), self._install)
        state.give_up_if_hopeless = lambda: crash_loops.give_up_on_one(state, servers)
        try:
            servers.wait_until_up(timeout)
        except OutOfTime:  # another of its workloads may need what a sealed cluster lacks
            if not self._found():
                raise
        if not any(each.spec.get("rules") for each in self._install.webhooks):
            state.within(_FIRST_SECONDS, lambda: bool(self._found()))
            if not self._found() and (crashed := crash_loops.restarted(servers)):
                raise state.give_up(f"{crashed.name} keeps crashing", "ready", crashed.workload)
        last, since = self._found(), time.monotonic()

        def quiet() -> bool:
            nonlocal last, since
            if (now := self._found()) != last:
                last, since = now, time.monotonic()
            return time.monotonic() - since > _QUIET_SECONDS

        state.within(_FIRST_SECONDS, quiet)
        called = {service_of(hook["clientConfig"]) for each in last for hook in each["webhooks"]}
        services = {
            ObjectRef.of(one): one for each in called if each and (one := self._service(each.name, each.namespace))
        }
        shipped = {each.ref for each in self._install.documents}
        return [*last, *(each for ref, each in services.items() if ref not in shipped)]

    def _service(self, name: str, namespace: str) -> Object | None:
        return self._state.api.find(reference("v1", "Service", name, namespace))

    def _found(self) -> list[Object]:
        written = {each.ref: each.obj for each in self._install.documents}
        live = self._state.recorder.every(*CONFIGURATION_KINDS)
        return [each for each in live if is_the_servers_work(each, written.get(ObjectRef.of(each)))]

    def _real_workloads(self) -> list[Server]:
        real = self._install.plan.real_images
        workloads = (each for each in self._install.documents if each.obj["kind"] in SERVING_KINDS)
        run = (each for each in workloads if any(one.get("image") in real for one in pod_of(each.obj)["containers"]))
        return [server for each in run if (server := Server.of(each)).replicas]
