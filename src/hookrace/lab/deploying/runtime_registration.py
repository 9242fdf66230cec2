"""Waits for the webhook configurations that real servers write for themselves at run time."""

from functools import partial

from hookrace.cluster.api import Api
from hookrace.core import clock
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig, reference
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.scenario_errors import OutOfTime
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.install.runtime_webhooks import changes_what_it_intercepts
from hookrace.lab.servers.crash_loops import keeps_crashing, repeatedly_restarted_server
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.server_startup import ServerStartup
from hookrace.lab.servers.startup_failures import StartupFailures
from hookrace.manifests.manifest import Webhook, service_of
from hookrace.recording.recorder import Recorder

# Nothing says when a server has registered all that it will. Some servers hold a leader election first.
_REGISTRATION_SECONDS = 30
_QUIET_SECONDS = 5


def is_registered(recorder: Recorder, webhook: Webhook) -> bool:
    """Return False while a webhook that its server registers is absent. A server may remove it as it stops."""
    if not webhook.configuration.origin.live or not webhook.spec.get("rules"):
        return True
    entries = dig(recorder.latest(webhook.configuration.obj), "webhooks", default=[])
    return any(entry["name"] == webhook.name and entry.get("rules") for entry in entries)


class RuntimeRegistration:
    """Waits for the webhooks that an earlier run has shown the install's servers to register."""

    def __init__(
        self, recorder: Recorder, waiter: Waiter, object_waits: ObjectWaits, install: Install, failures: StartupFailures
    ) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._object_waits = object_waits
        self._failures = failures
        self._webhooks = [webhook for webhook in install.webhooks if webhook.configuration.origin.live]

    def wait(self, timeout: float | None) -> None:
        """Wait until each of those webhooks is registered and in force."""
        for webhook in self._webhooks:
            self._waiter.wait(
                partial(is_registered, self._recorder, webhook),
                timeout,
                what=f"its server to register {webhook.name}",
                reason="answer",
                about=webhook.configuration.obj,
                abort_if=self._failures.abort_check(timeout),
            )
        configurations = {webhook.configuration.ref: webhook.configuration.obj for webhook in self._webhooks}
        self._object_waits.wait_until_in_force(*configurations.values())


class RegistrationDiscovery:
    """Finds out which webhooks the install's real workloads register."""

    def __init__(
        self,
        api: Api,
        recorder: Recorder,
        waiter: Waiter,
        install: Install,
        real_workloads: ServerSet,
        startup: ServerStartup,
    ) -> None:
        self._api = api
        self._recorder = recorder
        self._waiter = waiter
        self._install = install
        self._real_workloads = real_workloads
        self._startup = startup
        self._shipped = {document.ref: document.obj for document in install.documents}

    def run(self, timeout: float | None) -> list[Object]:
        """Return the configurations that the workloads wrote, and the Services for them that the input lacks."""
        try:
            self._startup.wait_until_up(timeout)
        except OutOfTime:  # another of the workloads may need something that a sealed cluster lacks
            if not self._registered():
                raise
        if not any(webhook.spec.get("rules") for webhook in self._install.webhooks):
            self._wait_for_the_first()
        configurations = self._wait_until_quiet()
        return [*configurations, *self._unshipped_services(configurations)]

    def _wait_for_the_first(self) -> None:
        if self._waiter.holds_within(_REGISTRATION_SECONDS, self._registered):
            return
        if crashing := repeatedly_restarted_server(self._real_workloads):
            self._waiter.raise_if_aborted(keeps_crashing(crashing))

    def _wait_until_quiet(self) -> list[Object]:
        """Return the registered configurations once they have not changed for a few seconds."""
        configurations, changed_at = self._registered(), clock.monotonic()

        def is_quiet() -> bool:
            nonlocal configurations, changed_at
            current = self._registered()
            if current != configurations:
                configurations, changed_at = current, clock.monotonic()
            return clock.monotonic() - changed_at > _QUIET_SECONDS

        self._waiter.holds_within(_REGISTRATION_SECONDS, is_quiet)
        return configurations

    def _registered(self) -> list[Object]:
        configurations = self._recorder.every(*CONFIGURATION_KINDS)
        return [
            configuration
            for configuration in configurations
            if changes_what_it_intercepts(configuration, self._shipped.get(ObjectRef.of(configuration)))
        ]

    def _unshipped_services(self, configurations: list[Object]) -> list[Object]:
        services: dict[ObjectRef, Object] = {}
        for configuration in configurations:
            for entry in configuration["webhooks"]:
                if called := service_of(entry["clientConfig"]):
                    service = reference("v1", "Service", called.name, called.namespace)
                    services[ObjectRef.of(service)] = service
        unshipped = [service for ref, service in services.items() if ref not in self._shipped]
        return list(filter(None, map(self._api.find, unshipped)))
