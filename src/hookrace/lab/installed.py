"""`Installed`, the object through which a scenario controls a running install.

An action that users' scenarios need is a method here, with its steps in a module of `disruptions/`. A step that only
one built-in situation needs belongs in that situation's folder, and uses `Installed.internals`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Literal

from hookrace.core import phases
from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.result import Event
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.plan import Server
from hookrace.install.subject import Subject
from hookrace.lab.deploying.ca_bundle_wait import CaBundleWait
from hookrace.lab.deploying.deployed_version import BASE_TIMEOUT_SECONDS, DeployedVersion
from hookrace.lab.deploying.readiness import Readiness
from hookrace.lab.deploying.version_history import ScenarioObjects
from hookrace.lab.disruptions.certificate_renewal.by_issuer_stand_in import IssuerStandInRenewal
from hookrace.lab.disruptions.certificate_renewal.rotation import Rotation
from hookrace.lab.disruptions.cluster_restart import ClusterRestart
from hookrace.lab.disruptions.drain import Drain
from hookrace.lab.disruptions.drift_correction import DriftCorrection
from hookrace.lab.disruptions.hang import Hang
from hookrace.lab.disruptions.node_loss import NodeLoss
from hookrace.lab.disruptions.outage import Outage
from hookrace.lab.disruptions.pod_deaths import PodDeaths
from hookrace.lab.disruptions.reapply import Reapply
from hookrace.lab.disruptions.workload_deletion import WorkloadDeletion
from hookrace.lab.event_view import EventView
from hookrace.lab.internals import LabInternals
from hookrace.lab.probing.blocked_ports import GKE_FIREWALL
from hookrace.lab.probing.replica_certificates import ReplicaCertificates
from hookrace.lab.releases.uninstall import Uninstaller, default_uninstall_timeout
from hookrace.lab.releases.upgrade import Upgrader
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandIns

__all__ = ["BASE_TIMEOUT_SECONDS", "Installed"]

# "auto" means BASE_TIMEOUT_SECONDS plus time for the pods' kubelet probes and grace periods.
# None waits until the deadline.
Timeout = float | Literal["auto"] | None


class Installed:
    """Controls a running install. `lab.install` returns this object.

    Timeouts are in seconds. If a wait times out, the run ends with the verdict `stuck`.
    """

    def __init__(
        self,
        installed: DeployedVersion | ScenarioObjects,
        *,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        background: BackgroundTasks,
        object_waits: ObjectWaits,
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
        self._background = background
        self._object_waits = object_waits
        self._stand_ins = stand_ins
        self._ca_bundles = ca_bundles
        self._readiness = readiness
        self._upgrader = upgrader
        self._uninstaller = uninstaller
        self._is_hanging = False

    # Waiting.

    def wait_until_answering(self, timeout: Timeout = "auto") -> None:
        """Wait until the servers are rolled out, the webhooks answer calls, and refused objects are written.

        On the first call for your own install, a server that cannot work is recorded. If other servers work, later
        waits skip the broken server.
        """
        self._readiness.wait_until_answering(self._deployed_version, self._resolve_timeout(timeout))

    def wait_until_old_pods_are_gone(self, timeout: Timeout = "auto") -> None:
        """Wait until no pod of a webhook server is terminating, as after a scale-down."""
        seconds = self._resolve_timeout(timeout, replacing=True)
        self._deployed_version.pod_replacement.wait_until_none_is_terminating(seconds)

    def settle(self, *, with_bundle: bool = True) -> None:
        """Wait until the API server knows the servers' endpoints and the new webhook configurations."""
        self._readiness.wait_until_api_server_is_current(self._deployed_version, with_bundle=with_bundle)

    def wait_out_the_last_sync(self) -> None:
        """Wait for the kubelet sync that follows shortly after a pod becomes Ready.

        Call this before changing a mounted Secret. Otherwise that sync could deliver the change unusually early.
        """
        self._deployed_version.mount_refresher.wait_out_the_last_sync()

    def registered(self, timeout: Timeout = "auto") -> list[Object]:
        """Wait for the real images to run. Return the webhook configurations and Services that they created."""
        with self._waiter.blocking_call(has_own_timeout=True):
            return self._deployed_version.discovery.run(self._resolve_timeout(timeout))

    # Finding the webhook servers, for steps that have no method here.

    def server_workloads(self) -> list[Object]:
        """Return the live Deployment, StatefulSet or DaemonSet of each working server, to use with `lab.patch`."""
        workloads = [self._recorder.latest_state(server.workload) for server in self._own_servers()]
        return [deepcopy(workload) for workload in workloads if workload]

    def server_pods(self, workload: Object) -> list[Object]:
        """Return the pods of one of `server_workloads`, except those that are terminating."""
        servers = [server for server in self._own_servers() if server.ref == ObjectRef.of(workload)]
        return [deepcopy(pod) for server in servers for pod in self._deployed_version.servers.active_pods_of(server)]

    def _own_servers(self) -> list[Server]:
        """Leave out the servers that hookrace supplied for webhooks whose server is not in the input."""
        return [
            server for server in self._deployed_version.servers.expected_to_work if not server.replaces_external_server
        ]

    # Sending requests.

    @property
    def exercised(self) -> list[str]:
        """The names of the webhooks that have answered a test request, according to the API server's metrics."""
        confirmed = self._deployed_version.webhook_status.confirmed_probes
        return [webhook.name for webhook in self._deployed_version.install.webhooks if webhook.key in confirmed]

    def probe(self, *, own: bool = True) -> list[Event]:
        """Send each test request once, as a dry run.

        With `own=False`, send only the requests that imitate Kubernetes components and unrelated applications.
        """
        with self._waiter.blocking_call(has_own_timeout=True):
            # A conversion webhook has no configurable timeout, so calling one that hangs would reveal nothing.
            sent = self._deployed_version.prober.send_and_record_probes(
                include_own_requests=own, include_conversions=not self._is_hanging
            )
        return EventView(self._scope, self._recorder).to_stored_events(sent)

    @contextmanager
    def steady_requests(self, per_second: float = 20) -> Iterator[None]:
        """Send test requests to every webhook in `exercised` while the `with` block runs."""
        if not self._deployed_version.webhook_status.confirmed_probes:
            raise InputError(
                "steady_requests needs a webhook that has answered. Call wait_until_answering "
                "first, and check that `exercised` is not empty."
            )
        with self._deployed_version.traffic.sending(per_second):
            yield

    def compare_replicas_certificates(self) -> None:
        """Open a TLS connection to each replica of a real server, and record those that the caBundle does not trust."""
        version = self._deployed_version
        replicas = ReplicaCertificates(
            self._connection.cluster.engine,
            self._recorder,
            self._waiter,
            version.install,
            version.servers,
            version.mount_refresher,
        )
        with self._waiter.blocking_call(has_own_timeout=True):
            replicas.compare()

    def enforce_network_policies(self) -> None:
        """Drop the API server's packets where the input's NetworkPolicies would, and record the calls that fail."""
        with self._waiter.blocking_call(has_own_timeout=True):
            self._deployed_version.connectivity.enforce_network_policies()

    def try_gkes_firewall(self) -> None:
        """Drop the API server's packets where a private GKE cluster would, and record the calls that fail."""
        with self._waiter.blocking_call(has_own_timeout=True):
            self._deployed_version.connectivity.blocked_ports.try_calls(GKE_FIREWALL)

    # Disrupting the servers.

    def restart(self, timeout: Timeout = "auto") -> None:
        """Roll the servers, as `kubectl rollout restart` does, and wait until only the new pods are left."""
        seconds = self._resolve_timeout(timeout, replacing=True)
        self._deployed_version.pod_replacement.restart(seconds)
        self._deployed_version.startup.wait_until_up(seconds)

    def stop(self, timeout: Timeout = "auto") -> None:
        """Scale the servers to zero, and return only once none of them can answer."""
        self._outage().begin(self._deployed_version.targeted_release, self._resolve_timeout(timeout, replacing=True))

    def start(self, timeout: float | None = 10) -> None:
        """Scale the servers back up. `wait_until_answering` waits for them."""
        self._outage().end(self._deployed_version.targeted_release, timeout)

    @contextmanager
    def stopped(self, timeout: Timeout = "auto") -> Iterator[None]:
        """Call `stop` before the `with` block, and `start` after it."""
        self.stop(timeout)
        yield
        self.start()

    @contextmanager
    def pods_killed(self, timeout: Timeout = "auto") -> Iterator[None]:
        """Kill the servers' pods, and keep their replacements from starting for as long as the `with` block lasts.

        Unlike `stopped`, this does not change the workloads. The scenario must have `exclusive=True`.
        """
        deaths = PodDeaths(
            self._connection,
            self._scope,
            self._recorder,
            self._waiter,
            self._background,
            self._stand_ins,
            self._outage(),
        )
        with deaths.lasting(self._deployed_version, self._resolve_timeout(timeout)):
            yield

    def delete_workloads_for_drift_correction(self) -> None:
        """Delete each server's workload, if a GitOps tool corrects its drift, and wait until the tool has it answering.

        Without such a tool, do nothing.
        """
        deletion = WorkloadDeletion(self._recorder, self._waiter, self._writer, self._outage())
        with self._waiter.blocking_call(has_own_timeout=True):
            were_deleted = deletion.run(
                self._deployed_version, self._deployed_version.default_timeout(replacing_pods=True)
            )
        if were_deleted:
            self.wait_until_answering()

    @contextmanager
    def hanging(self) -> Iterator[None]:
        """Make the servers accept calls and never answer, for as long as the `with` block lasts."""
        with Hang(
            self._connection, self._scope, self._recorder, self._waiter, self._deployed_version.servers
        ).hanging():
            self._is_hanging = True
            yield
            self._is_hanging = False

    def evict(self, timeout: Timeout = "auto") -> None:
        """Evict the servers' pods, as a node drain does. Return once each eviction succeeds or is given up.

        Workers are cordoned and drained one at a time.
        """
        deployed_version = self._deployed_version
        drain = Drain(
            self._connection,
            self._recorder,
            self._waiter,
            self._writer,
            deployed_version.servers,
            deployed_version.startup,
            deployed_version.pod_replacement,
        )
        drain.run(self._resolve_timeout(timeout, replacing=True))

    def restart_cluster(
        self, timeout: Timeout = "auto", *, while_no_pod_runs: Callable[[], object] = lambda: None
    ) -> None:
        """Remove every pod and start the control plane again, as if all nodes were replaced.

        The scenario must have `exclusive=True`. This method returns once Kubernetes' own components are back. Call
        `wait_until_answering` to wait for the webhook servers. `while_no_pod_runs` is called once every pod is
        gone, and before the API server stops.
        """
        servers, startup = self._deployed_version.servers, self._deployed_version.startup
        restart = ClusterRestart(
            self._connection, self._scope, self._recorder, self._waiter, self._writer, servers, startup
        )
        with self._waiter.blocking_call(has_own_timeout=True):
            restart.run(self._resolve_timeout(timeout) or BASE_TIMEOUT_SECONDS, while_no_pod_runs)

    def lose_a_node(self, timeout: Timeout = "auto") -> None:
        """Kill a worker node that runs webhook servers, and wait until Kubernetes marks the node as unreachable.

        Test requests are sent throughout. Later waits skip the servers. The scenario must have `workers=2` or more.
        """
        deployed_version = self._deployed_version
        node_loss = NodeLoss(
            self._connection.cluster,
            self._recorder,
            self._waiter,
            self._writer,
            deployed_version.servers,
            deployed_version.startup,
            deployed_version.pod_replacement,
            deployed_version.prober,
            deployed_version.answer_wait,
            deployed_version.traffic,
        )
        with self._waiter.blocking_call(has_own_timeout=True):
            node_loss.run(self._resolve_timeout(timeout, replacing=True) or BASE_TIMEOUT_SECONDS)

    # Changing certificates and configurations.

    def renew_certificates(self, *, merged_bundles: bool = True) -> None:
        """Renew the certificates as the install's Issuers would. Only a SelfSigned Issuer produces a new CA.

        Since version 1.19, cert-manager keeps the old CA in each caBundle. Pass `merged_bundles=False` to simulate
        older versions, which replace the old CA.
        """
        self._recorder.open_phase(phases.RENEW, "the certificates are renewed", lane="certificate")
        with self._waiter.blocking_call(has_own_timeout=True):
            self._issuer_stand_in().run(BASE_TIMEOUT_SECONDS, keep_old_ca=merged_bundles)

    def rotate_certificates(self) -> str | None:
        """Renew each server's certificate, whatever its origin, and record which certificate each pod then serves.

        Test requests are sent throughout. Return why no certificate could be renewed, or None if any was.
        """
        rotation = Rotation(
            self._connection,
            self._recorder,
            self._waiter,
            self._object_waits,
            self._stand_ins,
            self._issuer_stand_in(),
            self._deployed_version,
        )
        with self._waiter.blocking_call(has_own_timeout=True):
            return rotation.run()

    def apply_configurations_again(self) -> None:
        """Apply the webhook configurations again, server-side and without force. Record namespaceSelector conflicts.

        Configurations that a GitOps tool manages are skipped, because those tools force conflicts. `correct_drift`
        tests them.
        """
        deployed_version = self._deployed_version
        reapply = Reapply(self._connection.api, self._recorder, self._writer, deployed_version.install)
        reapply.run(deployed_version.installers, is_users_install=deployed_version.loaded_install is not None)

    def correct_drift(self) -> None:
        """Let the GitOps tool correct drift a few times, and record which controllers revert the corrections.

        Test requests are sent throughout.
        """
        deployed_version = self._deployed_version
        correction = DriftCorrection(
            self._recorder, self._waiter, deployed_version.traffic, deployed_version.mount_refresher
        )
        with self._waiter.blocking_call(has_own_timeout=True):
            correction.run(
                deployed_version.installers.targeted_installers, deployed_version.targeted_release, BASE_TIMEOUT_SECONDS
            )

    # Upgrading and uninstalling.

    def upgrade(self, to: Subject, timeout: float | Literal["auto"] = "auto") -> None:
        """Upgrade with the install's own deploy tool, while test requests are sent at a steady rate.

        Sample custom resources are created before the upgrade and sent again afterwards, to detect schema changes that
        reject them. After this call, this object controls the new version.
        """
        with self._waiter.blocking_call(has_own_timeout=True):
            old = self._version_to_upgrade(to)
            samples = self._upgrader.store_samples(to)
            self._installed = new = self._upgrader.prepare(old, to)
            self._upgrader.upgrade(old, new, self._resolve_timeout(timeout, replacing=True) or BASE_TIMEOUT_SECONDS)
            self.wait_until_answering(timeout)
            self._upgrader.write_samples_again(samples)

    def upgrade_halfway_and_roll_back(self, to: Subject, timeout: float | Literal["auto"] = "auto") -> None:
        """Stop an upgrade before its post-upgrade hooks, roll it back, and wait until the earlier version answers."""
        with self._waiter.blocking_call(has_own_timeout=True):
            old = self._version_to_upgrade(to)
            policies = self._upgrader.failure_policies(old)
            self._installed = new = self._upgrader.prepare(old, to)
            self._upgrader.upgrade_halfway(
                old, new, self._resolve_timeout(timeout, replacing=True) or BASE_TIMEOUT_SECONDS
            )
            self._installed = restored = self._upgrader.prepare_rollback(old)
            self._upgrader.roll_back(
                new, restored, policies, self._resolve_timeout(timeout, replacing=True) or BASE_TIMEOUT_SECONDS
            )
            self.wait_until_answering(timeout)

    def store_objects(self) -> None:
        """Create a custom resource for each of the install's CRDs.

        Each resource has a finalizer, which hookrace removes once the resource is being deleted.
        """
        with self._waiter.blocking_call(has_own_timeout=True):
            self._uninstaller.store_samples(self._deployed_version)

    def uninstall(
        self, timeout: float | Literal["auto"] = "auto", *, namespaces_too: bool = False, leftovers_too: bool = False
    ) -> None:
        """Uninstall as Helm or `kubectl delete` would, and wait for the deletions. You can then install again.

        With `namespaces_too`, also test the webhooks that remain registered, and then delete the namespaces. With
        `leftovers_too`, also delete the objects that the tool keeps, so that an earlier version can be installed.
        """
        deployed_version = self._deployed_version
        seconds = default_uninstall_timeout(deployed_version) if timeout == "auto" else timeout
        with self._waiter.blocking_call(has_own_timeout=True):
            self._uninstaller.uninstall(
                deployed_version, seconds, namespaces_too=namespaces_too, leftovers_too=leftovers_too
            )

    @property
    def internals(self) -> LabInternals:
        """Internal: the objects from which a built-in situation builds its own steps."""
        return LabInternals(self._connection, self._recorder, self._waiter, self._writer, self._deployed_version)

    @property
    def _deployed_version(self) -> DeployedVersion:
        return self._installed.deployed_version if isinstance(self._installed, ScenarioObjects) else self._installed

    def _issuer_stand_in(self) -> IssuerStandInRenewal:
        status, failures = self._deployed_version.webhook_status, self._deployed_version.startup_failures
        return IssuerStandInRenewal(self._recorder, self._waiter, self._stand_ins, self._ca_bundles, status, failures)

    def _outage(self) -> Outage:
        deployed_version = self._deployed_version
        return Outage(
            self._connection.cluster,
            self._recorder,
            self._waiter,
            self._writer,
            deployed_version.install,
            deployed_version.servers,
            deployed_version.pod_replacement,
            deployed_version.prober,
            deployed_version.webhook_status,
        )

    def _version_to_upgrade(self, to: Subject) -> DeployedVersion:
        if isinstance(self._installed, ScenarioObjects) or to.is_toy:
            raise InputError(
                "an upgrade needs your own manifests for both versions. Use Subject.read(PATH, from_=OLD)."
            )
        return self._installed

    def _resolve_timeout(self, timeout: Timeout, *, replacing: bool = False) -> float | None:
        return self._deployed_version.default_timeout(replacing_pods=replacing) if timeout == "auto" else timeout
