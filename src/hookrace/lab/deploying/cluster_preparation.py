"""Provides an install's prerequisites, which are not under test: images, stand-ins and supporting objects."""

from collections.abc import Collection, Sequence

from hookrace.cluster import dns
from hookrace.core.kube import Object, ObjectRef, describe, name_of, namespace_of
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.pods import is_running, pods_of
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.model import Install
from hookrace.lab.deploying.deployed_version import BASE_TIMEOUT_SECONDS, DeployedVersion
from hookrace.lab.deploying.served_kinds import wait_until_crds_are_served
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import is_workload, pod_spec_of, service_account_of
from hookrace.recording.observer import Observer
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandIns


def supplied_objects(install: Install) -> list[Object]:
    """Return the objects that hookrace creates to support an install, its test requests and its test app."""
    return [*install.prerequisites, *install.test_app.setup_objects]


def prerequisite_refs(install: Install) -> set[ObjectRef]:
    return set(map(ObjectRef.of, supplied_objects(install)))


class ClusterPreparation:
    """Prepares the cluster for each version of a user's install."""

    def __init__(
        self,
        observer: Observer,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        background: BackgroundTasks,
        writer: Writer,
        stand_ins: StandIns,
        loaded_images: Collection[str],
    ) -> None:
        self._observer = observer
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._background = background
        self._writer = writer
        self._stand_ins = stand_ins
        self.loaded_images = set(loaded_images)  # the names of the real images that the nodes have

    def prepare_cluster_for(
        self, deployed_version: DeployedVersion, present: Collection[ObjectRef], *, is_running: bool
    ) -> None:
        """Load the images, start the stand-ins, and create the supporting objects that are not in `present`.

        `is_running` is True if the install is already running, because a previous lab deployed it.
        """
        install, servers = deployed_version.install, deployed_version.servers
        self._load_images(install)
        if not present:
            self._stand_ins.delete_objects_conflicting_with(install)
        self._start_recording(install)
        missing = [obj for obj in supplied_objects(install) if ObjectRef.of(obj) not in present]
        # The stand-ins need the supplied Services, and must be configured before any pod is created. So the supplied
        # servers' workloads are created last.
        for obj in missing:
            if not servers.includes(obj):
                deployed_version.installers.direct_installer.write(Document(obj, file="", line=0))
        self._stand_ins.configure_for(install)
        for obj in filter(servers.includes, missing):
            self._start_supplied_server(deployed_version, obj)
        wait_until_crds_are_served(self._writer, missing)
        if not is_running and _mounts_a_secret_early(install):
            self._background.start_controller(deployed_version.mount_refresher.reconcile)

    def provide_crds(self, earlier: DeployedVersion, install: Install) -> None:
        """Create the third-party CRDs that the new version needs and that the earlier version did not have."""
        present = {document.ref for document in earlier.install.documents} | prerequisite_refs(earlier.install)
        for obj in install.plan.prerequisite_objects:
            if obj["kind"] == "CustomResourceDefinition" and ObjectRef.of(obj) not in present:
                earlier.installers.direct_installer.write(Document(obj, file="", line=0))
                wait_until_crds_are_served(self._writer, [obj])

    def _load_images(self, install: Install) -> None:
        cluster = self._observer.cluster
        for image in install.real_images:
            if image.name not in self.loaded_images:
                with self._waiter.measuring("the nodes to load the images"), image.archive() as archive:
                    image.require_usable(archive, cluster.node_architecture())
                    cluster.load_image(archive, image.name if image.pulled_for_manifest_name else "")
                self.loaded_images.add(image.name)
        if install.real_images:
            dns.start(cluster)

    def _start_recording(self, install: Install) -> None:
        """Tell the recorder the install's namespaces, its webhook servers, and the ServiceAccounts of real images.

        Each namespace is assigned to a lane, which is the row of the timeline that shows the namespace's events.
        """
        lane_by_namespace, default_namespace = self._recorder.namespaces, self._scope.namespace
        for write in install.test_app.writes:
            lane_by_namespace.setdefault(namespace_of(write.obj) or default_namespace, "workload")
        input_objects = [document.obj for document in install.documents]
        objects = [*install.prerequisites, *input_objects] if self._scope.has_cluster_to_itself else install.objects
        for obj in objects:
            namespace = name_of(obj) if obj["kind"] == "Namespace" else namespace_of(obj)
            lane_by_namespace.setdefault(namespace or default_namespace, "install")
        self._recorder.servers |= {(server.namespace, describe(server.workload)) for server in install.servers}
        self._observer.attach(self._recorder)
        self._recorder.accounts_of_real_images |= _accounts_running(install.plan.real_images.keys(), input_objects)

    def _start_supplied_server(self, deployed_version: DeployedVersion, workload: Object) -> None:
        deployed_version.installers.direct_installer.write(Document(workload, file="", line=0))
        self._waiter.wait(
            lambda: any(map(is_running, pods_of(self._recorder, workload))),
            BASE_TIMEOUT_SECONDS,
            what=f"{describe(workload)} to start",
            reason="ready",
            about=workload,
            abort_if=deployed_version.startup_failures.find_abort_reason,
        )


def _mounts_a_secret_early(install: Install) -> bool:
    return any(
        credentials.pods_start_without_certificate
        for server in install.servers
        for credentials in server.certificate_supplies
    )


def _accounts_running(images: Collection[str], objects: Sequence[Object]) -> set[str]:
    """Return the usernames of the ServiceAccounts of the workloads that run any of these images."""
    accounts = set()
    for workload in filter(is_workload, objects):
        pod = pod_spec_of(workload)
        if any(container.get("image") in images for container in pod["containers"]):
            accounts.add(f"system:serviceaccount:{namespace_of(workload)}:{service_account_of(pod)}")
    return accounts
