"""One version of an install on the cluster."""

from dataclasses import dataclass

from hookrace.install.model import Install
from hookrace.installers.apply_status import ApplyStatus
from hookrace.lab.deploying.installer_set import InstallerSet
from hookrace.lab.deploying.runtime_registration import RegistrationDiscovery, RuntimeRegistration
from hookrace.lab.deploying.stage_gate import StageGate
from hookrace.lab.deploying.staged_install import StagedInstall
from hookrace.lab.probing.answer_wait import AnswerWait
from hookrace.lab.probing.connectivity_checks import ConnectivityChecks
from hookrace.lab.probing.conversion_round_trips import ConversionRoundTrips
from hookrace.lab.probing.probe_sender import ProbeSender
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.traffic import ProbeTraffic
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.lab.servers.jobs import InstallJobs
from hookrace.lab.servers.mount_refresh import MountRefresher
from hookrace.lab.servers.pod_replacement import PodReplacement
from hookrace.lab.servers.port_scanner import PortScanner
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.server_startup import ServerStartup
from hookrace.lab.servers.startup_failures import StartupFailures

# The base timeout of one wait, in seconds. Time for the pods' kubelet probes and grace periods is added to it.
BASE_TIMEOUT_SECONDS = 90


@dataclass(frozen=True)
class KnownFailures:
    """The webhooks and servers that were found not to work. The next version does not wait for them again."""

    webhook_keys: frozenset[str] = frozenset()
    server_keys: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class DeployedVersion:
    """An `Install`, and what the lab knows of its documents, servers and webhooks.

    An upgrade or a rollback makes a new `DeployedVersion`. `Installed` controls the current one.
    `DeployedVersionBuilder` shows how the fields depend on each other.
    """

    # The install with the names that it has on the cluster. On a shared cluster, objects are renamed.
    install: Install
    # The install as loaded from the user's files. None if the objects were defined by a scenario.
    loaded_install: Install | None

    installers: InstallerSet
    apply_status: ApplyStatus
    staged_install: StagedInstall
    stage_gate: StageGate
    registration: RuntimeRegistration
    discovery: RegistrationDiscovery

    servers: ServerSet
    startup: ServerStartup
    startup_failures: StartupFailures
    pod_replacement: PodReplacement
    mount_refresher: MountRefresher
    port_scanner: PortScanner
    jobs: InstallJobs

    webhook_status: WebhookStatus
    probe_sender: ProbeSender
    prober: Prober
    answer_wait: AnswerWait
    traffic: ProbeTraffic
    connectivity: ConnectivityChecks
    conversion_round_trips: ConversionRoundTrips

    @property
    def targeted_release(self) -> str:
        """The name of the release under test, which is stopped, upgraded and uninstalled. Empty means all releases."""
        return self.installers.targeted_release

    @property
    def known_failures(self) -> KnownFailures:
        return KnownFailures(frozenset(self.webhook_status.broken_keys), frozenset(self.servers.given_up_keys))

    def default_timeout(self, *, replacing_pods: bool = False) -> float:
        """Return the timeout for a wait on the servers. `replacing_pods` adds the time for old pods to stop."""
        return BASE_TIMEOUT_SECONDS + self.servers.extra_wait_seconds(replacing_pods=replacing_pods)
