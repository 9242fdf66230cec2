"""Waits for the webhook configurations that real servers write for themselves at run time."""

from collections.abc import Mapping
from functools import partial

from hookrace.cluster.api import Api
from hookrace.core import clock
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig, reference
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.install.runtime_webhooks import changes_what_it_intercepts
from hookrace.lab.servers.crash_loops import crash_loop_abort_reason, repeatedly_restarted_server
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.server_startup import ServerStartup
from hookrace.lab.servers.startup_failures import StartupFailures
from hookrace.manifests.manifest import Webhook, service_of
from hookrace.manifests.routing import selects
from hookrace.recording.object_events import ROLLOUT_KINDS
from hookrace.recording.recorder import Recorder

# A server gives no signal that it has finished registering its webhooks, and some servers run a leader election first.
# So wait up to 30 s, and assume that registration is complete after 5 s without a change.
REGISTRATION_SECONDS = 30
STABLE_SECONDS = 5


def is_registered(recorder: Recorder, webhook: Webhook) -> bool:
    """Return False if a webhook that is registered at run time is currently absent from the cluster.

    A server may unregister its webhook when it shuts down.
    """
    if not webhook.configuration.origin.was_seen_on_cluster or not webhook.spec.get("rules"):
        return True
    entries = dig(recorder.latest_state(webhook.configuration.obj), "webhooks", default=[])
    return any(entry["name"] == webhook.name and entry.get("rules") for entry in entries)


def registered_configurations(recorder: Recorder, shipped: Mapping[ObjectRef, Object]) -> list[Object]:
    """Return the live webhook configurations that differ from the `shipped` objects in what they intercept."""
    return [
        configuration
        for configuration in recorder.objects_of_kind(*CONFIGURATION_KINDS)
        if changes_what_it_intercepts(configuration, shipped.get(ObjectRef.of(configuration)))
    ]


class RuntimeRegistration:
    """Waits for the webhooks that the install's servers were seen to register in an earlier discovery run."""

    def __init__(
        self, recorder: Recorder, waiter: Waiter, object_waits: ObjectWaits, install: Install, failures: StartupFailures
    ) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._object_waits = object_waits
        self._failures = failures
        self._webhooks = [webhook for webhook in install.webhooks if webhook.configuration.origin.was_seen_on_cluster]

    def wait(self, timeout: float | None) -> None:
        """Wait until each webhook that is registered at run time exists and has taken effect."""
        for webhook in self._webhooks:
            self._waiter.wait(
                partial(is_registered, self._recorder, webhook),
                timeout,
                what=f"webhook {webhook.name} to be registered by its server",
                reason="answer",
                about=webhook.configuration.obj,
                abort_if=self._failures.abort_check(timeout),
            )
        configurations = {webhook.configuration.ref: webhook.configuration.obj for webhook in self._webhooks}
        self._object_waits.wait_until_in_force(*configurations.values())


class RegistrationDiscovery:
    """Discovers which webhooks are registered by the workloads that run their real images."""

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
        """Return the webhook configurations that the workloads wrote, with their Services and servers.

        A Service or a server that is in the manifests is left out.
        """
        try:
            self._startup.wait_until_up(timeout)
        # An unrelated workload may fail to start, for example because the cluster has no internet access.
        except WaitFailed:
            if not self._registered_configurations():
                raise
        if not any(webhook.spec.get("rules") for webhook in self._install.webhooks):
            self._wait_for_first_registration()
        configurations = self._wait_until_stable()
        services = self._services_called_by(configurations)
        behind_them = [*services, *self._workloads_selected_by(services)]
        return [*configurations, *(obj for obj in behind_them if ObjectRef.of(obj) not in self._shipped)]

    def _wait_for_first_registration(self) -> None:
        if self._waiter.holds_within(REGISTRATION_SECONDS, self._registered_configurations):
            return
        if crashing := repeatedly_restarted_server(self._real_workloads):
            self._waiter.raise_if_aborted(crash_loop_abort_reason(crashing))

    def _wait_until_stable(self) -> list[Object]:
        """Return the registered configurations once they have not changed for a few seconds."""
        configurations, changed_at = self._registered_configurations(), clock.monotonic()

        def is_stable() -> bool:
            nonlocal configurations, changed_at
            current = self._registered_configurations()
            if current != configurations:
                configurations, changed_at = current, clock.monotonic()
            return clock.monotonic() - changed_at > STABLE_SECONDS

        with self._waiter.measuring("the servers to finish registering webhooks"):
            self._waiter.holds_within(REGISTRATION_SECONDS, is_stable)
        return configurations

    def _registered_configurations(self) -> list[Object]:
        return registered_configurations(self._recorder, self._shipped)

    def _services_called_by(self, configurations: list[Object]) -> list[Object]:
        services: dict[ObjectRef, Object] = {}
        for configuration in configurations:
            for entry in configuration["webhooks"]:
                if called := service_of(entry["clientConfig"]):
                    service = reference("v1", "Service", called.name, called.namespace)
                    services[ObjectRef.of(service)] = service
        return list(filter(None, map(self._api.find, services.values())))

    def _workloads_selected_by(self, services: list[Object]) -> list[Object]:
        return [
            workload
            for workload in self._recorder.objects_of_kind(*ROLLOUT_KINDS)
            if any(selects(service, workload) for service in services)
        ]
