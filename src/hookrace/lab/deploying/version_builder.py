"""Constructs the helper objects that make up a `DeployedVersion`. This module sends no API requests."""

from functools import partial

from hookrace.core.kube import ObjectRef
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.model import Install
from hookrace.installers.apply_status import ApplyStatus
from hookrace.installers.base import installer_for
from hookrace.installers.context import InstallContext
from hookrace.installers.direct.installer import DirectInstaller
from hookrace.installers.job_failures import JobContainer, JobFailures
from hookrace.installers.webhook_servers import ServerWorkload, WebhookServers
from hookrace.lab.deploying.blocked_workloads import BlockedWorkloads
from hookrace.lab.deploying.deployed_version import DeployedVersion, KnownFailures
from hookrace.lab.deploying.installer_set import InstallerSet
from hookrace.lab.deploying.runtime_registration import (
    RegistrationDiscovery,
    RuntimeRegistration,
    registered_configurations,
)
from hookrace.lab.deploying.stage_gate import StageGate
from hookrace.lab.deploying.staged_install import StagedInstall
from hookrace.lab.probing.answer_wait import AnswerWait
from hookrace.lab.probing.connectivity_checks import ConnectivityChecks
from hookrace.lab.probing.conversion_round_trips import ConversionRoundTrips
from hookrace.lab.probing.probe_confirmation import ProbeConfirmation
from hookrace.lab.probing.probe_sender import ProbeSender
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.traffic import ProbeTraffic
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.lab.servers.jobs import InstallJobs
from hookrace.lab.servers.lockouts import Lockouts
from hookrace.lab.servers.mount_refresh import MountRefresher
from hookrace.lab.servers.pod_replacement import PodReplacement
from hookrace.lab.servers.port_scanner import PortScanner
from hookrace.lab.servers.scheduling import UnschedulablePods
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.server_startup import ServerStartup
from hookrace.lab.servers.startup_failures import CrashLoops, StartupFailures
from hookrace.manifests.manifest import Manifest
from hookrace.recording.recorder import Recorder


class DeployedVersionBuilder:
    """Builds a `DeployedVersion`, passing each helper object the dependencies that it needs."""

    def __init__(
        self,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        background: BackgroundTasks,
        writer: Writer,
        object_waits: ObjectWaits,
        retry_queue: RetryQueue,
    ) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._background = background
        self._writer = writer
        self._object_waits = object_waits
        self._retry_queue = retry_queue

    def build(
        self, install: Install, source: Install | None, targeted_release: str, known_failures: KnownFailures
    ) -> DeployedVersion:
        """Return a version that does not wait for the known failures. `DeployedVersion` describes the arguments."""
        connection, scope, recorder, waiter = self._connection, self._scope, self._recorder, self._waiter
        background, writer, object_waits = self._background, self._writer, self._object_waits

        context = self._install_context(install, known_failures)
        servers = ServerSet(recorder, install.servers)
        servers.give_up_on(known_failures.server_keys)
        ports = PortScanner(connection, recorder, background, servers)
        unschedulable = UnschedulablePods(recorder, servers)
        jobs = InstallJobs(connection, recorder, waiter, install, context.job_failures)
        failures = StartupFailures(recorder, servers, ports, unschedulable, jobs)
        startup = self._startup(install, servers, failures)
        replacement = PodReplacement(waiter, writer, object_waits, servers, unschedulable)
        mounts = MountRefresher(connection.audit_log, recorder, waiter, writer, servers)

        status = WebhookStatus(recorder, install)
        status.mark_broken(known_failures.webhook_keys)
        sender = ProbeSender(connection, scope, recorder, waiter, writer)
        prober = Prober(connection, recorder, install, sender, status)
        confirmation = ProbeConfirmation(connection.api, install, sender, prober, status)
        answers = AnswerWait(recorder, waiter, install, prober, confirmation, status, failures)
        traffic = ProbeTraffic(connection, recorder, waiter, background, servers, sender, status, ports)
        gate = StageGate(
            recorder, waiter, writer, object_waits, self._retry_queue, install, servers, startup, prober, status
        )

        return DeployedVersion(
            install=install,
            loaded_install=source,
            installers=_installers(install, context, targeted_release),
            apply_status=context.apply_status,
            staged_install=StagedInstall(waiter, gate, prober, failures),
            stage_gate=gate,
            registration=RuntimeRegistration(recorder, waiter, object_waits, install, failures),
            discovery=self._discovery(install),
            servers=servers,
            startup=startup,
            startup_failures=failures,
            pod_replacement=replacement,
            mount_refresher=mounts,
            port_scanner=ports,
            jobs=jobs,
            webhook_status=status,
            probe_sender=sender,
            prober=prober,
            answer_wait=answers,
            traffic=traffic,
            connectivity=ConnectivityChecks(connection, recorder, waiter, install, prober, status),
            conversion_round_trips=ConversionRoundTrips(connection, recorder, install, sender, status),
        )

    def _startup(self, install: Install, servers: ServerSet, failures: CrashLoops) -> ServerStartup:
        lockouts = Lockouts(self._recorder, self._background, install, servers)
        return ServerStartup(
            self._connection.api,
            self._recorder,
            self._waiter,
            self._writer,
            self._object_waits,
            servers,
            failures,
            lockouts,
        )

    def _discovery(self, install: Install) -> RegistrationDiscovery:
        workloads = ServerSet(self._recorder, install.plan.real_workloads)
        shipped = {document.ref: document.obj for document in install.documents}
        has_registered = partial(registered_configurations, self._recorder, shipped)
        startup = self._startup(install, workloads, BlockedWorkloads(self._recorder, workloads, has_registered))
        return RegistrationDiscovery(self._connection.api, self._recorder, self._waiter, install, workloads, startup)

    def _install_context(self, install: Install, known_failures: KnownFailures) -> InstallContext:
        workloads = [
            ServerWorkload(server.workload, server.selector, server.runs_real_image) for server in install.servers
        ]
        servers = WebhookServers(self._recorder, self._waiter, workloads)
        for server in install.servers:
            if server.key in known_failures.server_keys:
                servers.give_up_on(server.ref)
        job_containers = [
            JobContainer(stand_in.workload, stand_in.container["name"])
            for stand_in in install.plan.stand_ins
            if stand_in.runs_its_command
        ]
        return InstallContext(
            connection=self._connection,
            scope=self._scope,
            recorder=self._recorder,
            waiter=self._waiter,
            writer=self._writer,
            object_waits=self._object_waits,
            retry_queue=self._retry_queue,
            apply_status=ApplyStatus(install.documents, _needed_by_webhooks(install), self._recorder),
            servers=servers,
            job_failures=JobFailures(self._recorder, job_containers),
        )


def _installers(install: Install, context: InstallContext, targeted_release: str) -> InstallerSet:
    installed = [document for document in install.input_documents if document.is_in_first_install]
    direct = DirectInstaller.for_documents(installed, context)
    return InstallerSet([installer_for(batch, context) for batch in install.batches], direct, targeted_release)


def _needed_by_webhooks(install: Install) -> list[ObjectRef]:
    """Return the workloads of the webhook servers, and the CRDs of the kinds that the webhooks exist to check."""
    checked_kinds = {probe.kind for probe in install.probe_plan.probes if probe.audience == "own"}
    crds = Manifest(install.documents, []).crds
    return [
        *(server.ref for server in install.servers),
        *(ObjectRef.of(crd) for kind, crd in crds.items() if kind in checked_kinds),
    ]
