"""The handle on a running release.

To add a verb, add a method here. If it has more than a few steps, put them in a module of `disruptions/`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.core.result import Event
from hookrace.driver.connection import Connection
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.subject import Subject
from hookrace.lab.deploying.ca_bundle_wait import CaBundleWait
from hookrace.lab.deploying.readiness import Readiness
from hookrace.lab.deploying.revision import TIMEOUT, Revision
from hookrace.lab.deploying.revision_history import OwnObjects
from hookrace.lab.disruptions.certificate_renewal import CertificateRenewal
from hookrace.lab.disruptions.cluster_restart import ClusterRestart
from hookrace.lab.disruptions.drain import Drain
from hookrace.lab.disruptions.drift_correction import DriftCorrection
from hookrace.lab.disruptions.hang import Hang
from hookrace.lab.disruptions.node_loss import NodeLoss
from hookrace.lab.disruptions.outage import Outage
from hookrace.lab.disruptions.reapply import Reapply
from hookrace.lab.event_view import EventView
from hookrace.lab.releases.uninstall import Uninstaller, default_uninstall_timeout
from hookrace.lab.releases.upgrade import Upgrader
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandIns

__all__ = ["TIMEOUT", "Installed"]

# "auto" is TIMEOUT, plus what the manifests' own probes and grace periods allow. None waits until the deadline.
Timeout = float | Literal["auto"] | None


class Installed:
    """What `lab.install` returns. A wait that reaches its `timeout`, in seconds, ends the variant as `stuck`."""

    def __init__(
        self,
        installed: Revision | OwnObjects,
        *,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        stand_ins: StandIns,
        ca_bundles: CaBundleWait,
        readiness: Readiness,
        upgrader: Upgrader,
        uninstaller: Uninstaller,
    ) -> None:
        self._installed = installed
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._stand_ins = stand_ins
        self._ca_bundles = ca_bundles
        self._readiness = readiness
        self._upgrader = upgrader
        self._uninstaller = uninstaller
        self._is_hanging = False

    # Waiting.

    def wait_until_answering(self, timeout: Timeout = "auto") -> None:
        """Wait until the servers are rolled out, real calls go through, and refused documents are written.

        The first time, a server of your own install that cannot work is recorded, and left out if there are others.
        """
        self._readiness.wait_until_answering(self._revision, self._seconds(timeout))

    def settle(self, *, with_bundle: bool = True) -> None:
        """Wait out the moment after an install, until the API server knows the endpoints and the configurations."""
        self._readiness.settle(self._revision, with_bundle=with_bundle)

    def wait_out_the_last_sync(self) -> None:
        """Wait out the kubelet's sync soon after a pod turns Ready, which would refresh the pod's mounts by luck."""
        self._revision.mounts.wait_out_the_last_sync()

    def registered(self, timeout: Timeout = "auto") -> list[Object]:
        """Wait for the real images to run. Return the configurations that they wrote, and the Services they added."""
        with self._waiter.blocking(timed=True):
            return self._revision.discovery.run(self._seconds(timeout))

    # Sending requests.

    @property
    def exercised(self) -> list[str]:
        """The names of the webhooks that have answered a probe, by the API server's own call counters."""
        confirmed = self._revision.webhook_status.confirmed_probes
        return [webhook.name for webhook in self._revision.install.webhooks if webhook.key in confirmed]

    def probe(self, *, own: bool = True) -> list[Event]:
        """Send each probe once, as a dry run. Without `own`, send only those for the system and for bystanders."""
        with self._waiter.blocking(timed=True):
            # A call to a hanging conversion webhook says nothing, because its timeout cannot be chosen.
            sent = self._revision.prober.survey(own=own, conversions=not self._is_hanging)
        return EventView(self._scope, self._recorder).as_public(sent)

    @contextmanager
    def steady_requests(self, per_second: float = 20) -> Iterator[None]:
        """Send probes to every exercised webhook for as long as the `with` block lasts."""
        if not self._revision.webhook_status.confirmed_probes:
            raise InputError(
                "steady_requests needs a webhook that has answered. See wait_until_answering and exercised."
            )
        with self._revision.traffic.sending(per_second):
            yield

    def enforce_network_policies(self) -> None:
        """Drop the API server's packets where the input's NetworkPolicies would, and record the calls that fail."""
        with self._waiter.blocking(timed=True):
            self._revision.connectivity.enforce_network_policies()

    def try_gkes_firewall(self, *, closed: bool = True) -> None:
        """Drop the API server's packets where a private GKE cluster would, and record the calls that fail.

        Without `closed`, only record the ports that GKE would keep closed.
        """
        with self._waiter.blocking(timed=True):
            self._revision.connectivity.try_gke_firewall(closed=closed)

    # Disrupting the servers.

    def restart(self, timeout: Timeout = "auto") -> None:
        """Roll the servers, as `kubectl rollout restart` does, and wait until only the new pods are left."""
        seconds = self._seconds(timeout, replacing=True)
        self._revision.replacement.restart(seconds)
        self._revision.startup.wait_until_up(seconds)

    def stop(self, timeout: Timeout = "auto") -> None:
        """Scale the servers to zero, and return only once none of them can answer."""
        self._outage().begin(self._revision.focus, self._seconds(timeout, replacing=True))

    def start(self, timeout: float | None = 10) -> None:
        """Scale the servers back up. `wait_until_answering` waits for them."""
        self._outage().end(self._revision.focus, timeout)

    @contextmanager
    def stopped(self, timeout: Timeout = "auto") -> Iterator[None]:
        """Call `stop` before the `with` block, and `start` after it."""
        self.stop(timeout)
        yield
        self.start()

    @contextmanager
    def hanging(self) -> Iterator[None]:
        """Make the servers accept calls and never answer, for as long as the `with` block lasts."""
        with Hang(self._connection, self._scope, self._recorder, self._waiter, self._revision.servers).hanging():
            self._is_hanging = True
            yield
            self._is_hanging = False

    def evict(self, timeout: Timeout = "auto") -> None:
        """Evict the servers' pods, as a node drain does. Return once each pod is evicted, or never could be.

        Workers are cordoned and drained one at a time.
        """
        revision = self._revision
        drain = Drain(
            self._connection,
            self._recorder,
            self._waiter,
            self._writer,
            revision.servers,
            revision.startup,
            revision.replacement,
        )
        drain.run(self._seconds(timeout, replacing=True))

    def restart_cluster(self, timeout: Timeout = "auto") -> None:
        """Remove every pod and start the control plane again, as when nodes are replaced. This needs `exclusive`.

        It returns once Kubernetes' own components are back. `wait_until_answering` waits for the servers.
        """
        servers, startup = self._revision.servers, self._revision.startup
        restart = ClusterRestart(
            self._connection, self._scope, self._recorder, self._waiter, self._writer, servers, startup
        )
        with self._waiter.blocking(timed=True):
            restart.run(self._seconds(timeout) or TIMEOUT)

    def lose_a_node(self, timeout: Timeout = "auto") -> None:
        """Kill a worker that runs the servers, under steady requests, and wait until Kubernetes marks it as lost.

        The servers are not waited for after that. This needs two `workers`.
        """
        revision = self._revision
        node_loss = NodeLoss(
            self._connection.cluster,
            self._recorder,
            self._waiter,
            self._writer,
            revision.servers,
            revision.startup,
            revision.replacement,
            revision.prober,
            revision.answers,
            revision.traffic,
        )
        with self._waiter.blocking(timed=True):
            node_loss.run(self._seconds(timeout, replacing=True) or TIMEOUT)

    # Changing certificates and configurations.

    def renew_certificates(self, *, merged_bundles: bool = True) -> None:
        """Renew the certificates as the install's own Issuers would: only a SelfSigned Issuer brings a new CA.

        cert-manager keeps the old CA in each caBundle. Before 1.19 it did not, which is `merged_bundles=False`.
        """
        status, failures = self._revision.webhook_status, self._revision.startup_failures
        renewal = CertificateRenewal(self._recorder, self._waiter, self._stand_ins, self._ca_bundles, status, failures)
        with self._waiter.blocking(timed=True):
            renewal.run(TIMEOUT, merged_bundles=merged_bundles)

    def apply_configurations_again(self) -> None:
        """Apply the configurations server-side, without force. A conflict over a namespaceSelector is recorded.

        A GitOps tool meets no conflict, so its configurations are left to `correct_drift`.
        """
        revision = self._revision
        reapply = Reapply(self._connection.api, self._recorder, self._writer, revision.install)
        reapply.run(revision.installers, from_files=revision.source is not None)

    def correct_drift(self) -> None:
        """Have a GitOps tool correct drift a few times, under steady requests, and record who writes it back."""
        revision = self._revision
        correction = DriftCorrection(self._recorder, self._waiter, revision.traffic, revision.mounts)
        with self._waiter.blocking(timed=True):
            correction.run(revision.installers.in_focus, revision.focus, TIMEOUT)

    # Upgrading and uninstalling.

    def upgrade(self, to: Subject, timeout: float | Literal["auto"] = "auto") -> None:
        """Store custom objects, upgrade with the install's own tool under steady requests, and write them again.

        From then on, this is the handle on the new release.
        """
        with self._waiter.blocking(timed=True):
            old = self._revision_to_upgrade(to)
            samples = self._upgrader.store_samples(to)
            self._installed = new = self._upgrader.prepare(old, to)
            self._upgrader.upgrade(old, new, self._seconds(timeout, replacing=True) or TIMEOUT)
            self.wait_until_answering(timeout)
            self._upgrader.write_samples_again(samples)

    def upgrade_halfway_and_roll_back(self, to: Subject, timeout: float | Literal["auto"] = "auto") -> None:
        """Stop an upgrade before its post-upgrade hooks, roll it back, and wait until the earlier release answers."""
        with self._waiter.blocking(timed=True):
            old = self._revision_to_upgrade(to)
            policies = self._upgrader.failure_policies(old)
            self._installed = new = self._upgrader.prepare(old, to)
            self._upgrader.upgrade_halfway(old, new, self._seconds(timeout, replacing=True) or TIMEOUT)
            self._installed = restored = self._upgrader.prepare_rollback(old)
            self._upgrader.roll_back(restored, policies, self._seconds(timeout, replacing=True) or TIMEOUT)
            self.wait_until_answering(timeout)

    def store_objects(self) -> None:
        """Store an object of each of its CRDs, with a finalizer that is removed once the object is being deleted."""
        with self._waiter.blocking(timed=True):
            self._uninstaller.store_samples(self._revision)

    def uninstall(
        self, timeout: float | Literal["auto"] = "auto", *, namespaces_too: bool = False, leftovers_too: bool = False
    ) -> None:
        """Remove what Helm or `kubectl delete` would, and wait until it is gone. It can then be installed again.

        With `namespaces_too`, go on to write and list through the webhooks that are left, and delete the namespaces.
        With `leftovers_too`, delete what the tool keeps, so that an earlier release can be installed.
        """
        revision = self._revision
        seconds = default_uninstall_timeout(revision) if timeout == "auto" else timeout
        with self._waiter.blocking(timed=True):
            self._uninstaller.uninstall(revision, seconds, namespaces_too=namespaces_too, leftovers_too=leftovers_too)

    @property
    def _revision(self) -> Revision:
        return self._installed.revision if isinstance(self._installed, OwnObjects) else self._installed

    def _outage(self) -> Outage:
        revision = self._revision
        return Outage(
            self._connection.cluster,
            self._recorder,
            self._waiter,
            self._writer,
            revision.install,
            revision.servers,
            revision.replacement,
            revision.prober,
            revision.webhook_status,
        )

    def _revision_to_upgrade(self, to: Subject) -> Revision:
        if isinstance(self._installed, OwnObjects) or to.is_toy:
            raise InputError("an upgrade needs installs of your own. Use Subject.read(PATH, from_=OLD).")
        return self._installed

    def _seconds(self, timeout: Timeout, *, replacing: bool = False) -> float | None:
        return self._revision.default_timeout(replacing=replacing) if timeout == "auto" else timeout
