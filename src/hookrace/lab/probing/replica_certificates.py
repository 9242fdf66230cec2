"""Looks at the certificate of each replica of a real server.

Test requests cannot show a replica that is not trusted: the API server keeps using a connection to one that is.
"""

from hookrace.core import events
from hookrace.core.kube import Object, dig, name_of
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.lab.servers.mount_refresh import MountRefresher
from hookrace.lab.servers.served_certificate import served_certificate
from hookrace.lab.servers.server_set import ServerSet
from hookrace.machine.engine import Engine
from hookrace.manifests import pem
from hookrace.manifests.manifest import Webhook
from hookrace.recording.recorder import Recorder

# Replicas that start together may each write the Secret. Those that lose need a while to load the last certificate.
_SECONDS_TO_AGREE = 25


class ReplicaCertificates:
    """Records the servers of which a webhook's caBundle trusts only some pods."""

    def __init__(
        self,
        engine: Engine,
        recorder: Recorder,
        waiter: Waiter,
        install: Install,
        servers: ServerSet,
        mount_refresher: MountRefresher,
    ) -> None:
        self._engine = engine
        self._recorder = recorder
        self._waiter = waiter
        self._install = install
        self._servers = servers
        self._mount_refresher = mount_refresher

    def compare(self) -> None:
        for server in self._servers.expected_to_work:
            if not server.runs_real_image or len(self._servers.active_pods_of(server)) < 2:
                continue
            webhook_by_port = {
                server.port_by_webhook[webhook.key]: webhook
                for webhook in self._install.webhooks
                if webhook.key in server.port_by_webhook and webhook.service and not webhook.is_conversion
            }
            for port, webhook in webhook_by_port.items():
                self._compare_at(self._servers.active_pods_of(server), port, webhook)

    def _compare_at(self, pods: list[Object], port: int, webhook: Webhook) -> None:
        untrusted: list[Object] = []

        def do_replicas_agree() -> bool:
            untrusted[:] = self._untrusted_pods(pods, port, webhook)
            self._mount_refresher.refresh(untrusted)
            return not untrusted

        if not self._waiter.holds_within(_SECONDS_TO_AGREE, do_replicas_agree, poll=1):
            text = f"the caBundle of {webhook.name} does not trust {', '.join(map(name_of, untrusted))}"
            self._recorder.add(
                events.ReplicasUntrusted(
                    lane="certificate", text=text, bad=True, key=webhook.key, untrusted=len(untrusted), pods=len(pods)
                )
            )

    def _untrusted_pods(self, pods: list[Object], port: int, webhook: Webhook) -> list[Object]:
        """Return the pods that are not trusted, unless none is trusted. Failing test requests show that case."""
        assert webhook.service is not None
        host = f"{webhook.service.name}.{webhook.service.namespace}.svc"
        served = [(pod, served_certificate(self._engine, pod, port, host)) for pod in pods]
        live = self._recorder.latest_state(webhook.configuration.obj)
        entry = next((entry for entry in dig(live, "webhooks", default=[]) if entry["name"] == webhook.name), None)
        bundle = pem.certificates(dig(entry, "clientConfig", "caBundle", default=""))
        answering = [(pod, pem.is_trusted([certificate], bundle)) for pod, certificate in served if certificate]
        if not any(is_trusted for _, is_trusted in answering):
            return []
        return [pod for pod, is_trusted in answering if not is_trusted]
