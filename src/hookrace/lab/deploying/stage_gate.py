"""Delays a release, or a `--then` part of a release, until the webhooks installed before it answer."""

from collections.abc import Sequence

from hookrace.core.error_classifier import ERRORS_WITH_A_RESPONSE, classify_error
from hookrace.core.kube import ObjectRef, dig
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.model import Install
from hookrace.lab.deploying.runtime_registration import is_registered
from hookrace.lab.deploying.served_kinds import wait_until_crds_are_served
from hookrace.lab.probing.connectivity_checks import misconfigurations_that_fail_on_kind
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.server_startup import ServerStartup
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document, Webhook
from hookrace.recording.recorder import Recorder


class StageGate:
    """Waits as `helm --wait` does, and then waits for the webhooks. Each object is awaited only once."""

    def __init__(
        self,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        object_waits: ObjectWaits,
        retry_queue: RetryQueue,
        install: Install,
        servers: ServerSet,
        startup: ServerStartup,
        prober: Prober,
        status: WebhookStatus,
    ) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._object_waits = object_waits
        self._retry_queue = retry_queue
        self._install = install
        self._servers = servers
        self._startup = startup
        self._prober = prober
        self._status = status
        # The objects that an earlier call has already waited for.
        self._already_awaited: set[ObjectRef] = set()

    def wait_for(self, written: Sequence[Document], timeout: float) -> None:
        """Wait until these documents are applied, their servers are ready, and calls reach their webhooks."""
        new = {document.ref for document in written} - self._already_awaited
        servers = [
            server
            for server in self._servers.expected_to_work
            if server.ref in new and "missing" not in server.certificate_sources
        ]
        if servers and not self._servers.pods:
            # Without any server, a refused write is refused for ever. This wait has the shorter timeout for that.
            self._startup.wait_until_admitted(servers, timeout)
        self._retry_queue.wait_until_written(timeout, among=[document.obj for document in written])
        self._already_awaited |= new
        for server in servers:
            self._startup.wait_until_admitted([server], timeout)
            self._startup.wait_until_ready(server, timeout)
        wait_until_crds_are_served(self._writer, [document.obj for document in written if document.ref in new])
        webhooks = self._newly_callable(new)
        with self._waiter.measuring("the webhooks of an earlier step to answer"):
            self._waiter.holds_within(timeout, lambda: all(map(self._calls_arrive, webhooks)), poll=0.5)
        self._object_waits.wait_until_in_force(
            *(configuration for configuration in self._install.configurations if ObjectRef.of(configuration) in new)
        )

    def _newly_callable(self, new: set[ObjectRef]) -> list[Webhook]:
        """Return the webhooks that this stage completed, by writing their configuration or their server."""
        misconfigured = {
            key for fault in misconfigurations_that_fail_on_kind(self._install) for key in fault.webhook_keys
        }
        webhooks = []
        for webhook in self._install.webhooks:
            if webhook.key in self._status.broken_keys or webhook.key in misconfigured:
                continue
            configuration = self._install.renaming.rename_document(webhook.configuration).ref
            servers = {server.ref for server in self._servers.expected_to_work if webhook.key in server.webhook_keys}
            has_configuration = (
                configuration in self._already_awaited or webhook.configuration.origin.was_seen_on_cluster
            )
            if has_configuration and servers & self._already_awaited and (configuration in new or servers & new):
                webhooks.append(webhook)
        return webhooks

    def _calls_arrive(self, webhook: Webhook) -> bool:
        """Return True if calls reach the webhook.

        Even an error response counts, because the test request may depend on an object from a later stage.
        """
        if not is_registered(self._recorder, webhook) or not self._has_ca_bundle(webhook):
            return False
        error = self._prober.call_error_of_webhook(webhook.key)
        return (
            webhook.key not in self._install.webhooks_named_in(error)
            or classify_error(error).call_error in ERRORS_WITH_A_RESPONSE
        )

    def _has_ca_bundle(self, webhook: Webhook) -> bool:
        live = self._recorder.latest_state(self._install.renaming.rename_object(webhook.configuration.obj))
        name = self._status.names_on_cluster[webhook.key]
        entries = [entry for entry in dig(live, "webhooks", default=[]) if entry["name"] == name]
        return all(pem.certificates(entry["clientConfig"].get("caBundle")) for entry in entries)
