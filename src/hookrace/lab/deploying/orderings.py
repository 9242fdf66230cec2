"""Installs objects in a given order, such as "register-first".

An ordering is a list of phases. Each phase writes some objects, and then waits for its gate: a condition, such as
"ready", that must hold before the next phase starts.
"""

import itertools
from collections.abc import Sequence
from typing import Protocol

from hookrace.core import events
from hookrace.core.errors import RejectedInput
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig, group_of, namespace_of, reference
from hookrace.core.scenario_spec.install_orderings import FILE_ORDER, Ordering, Phase, split_into_phases
from hookrace.driver.deadline import Deadline
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.scope import LabScope
from hookrace.driver.writer import Writer
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.lab.deploying.readiness import Readiness
from hookrace.lab.deploying.version_history import ScenarioObjects
from hookrace.lab.scenario_waits import ScenarioWaits
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import SERVING_KINDS, is_workload
from hookrace.recording.recorder import Recorder

_MAX_NAMES_SHOWN = 8
_PRECEDING_RELEASE_SECONDS = 120
_GATES_THAT_CONFIRM_WEBHOOKS = ("in-force", "mutating")


class _Steps(Protocol):
    """The steps that differ between installing a user's manifests and installing objects that a scenario defines."""

    def write(self, obj: Object) -> None: ...

    def is_server(self, obj: Object) -> bool: ...

    def wait_until_ready(self, obj: Object) -> None: ...

    def wait_for_webhook_call(self) -> None: ...


class OrderedInstall:
    """Writes directly to the API server, without a deploy tool. Most waits last until the scenario's deadline."""

    def __init__(
        self,
        scope: LabScope,
        recorder: Recorder,
        deadline: Deadline,
        writer: Writer,
        object_waits: ObjectWaits,
        retry_queue: RetryQueue,
        readiness: Readiness,
        scenario_waits: ScenarioWaits,
    ) -> None:
        self._scope = scope
        self._recorder = recorder
        self._deadline = deadline
        self._writer = writer
        self._object_waits = object_waits
        self._retry_queue = retry_queue
        self._readiness = readiness
        self._scenario_waits = scenario_waits

    def install_objects(self, own: ScenarioObjects, ordering: Ordering) -> None:
        """Install objects that a scenario defines, unchanged. While one object is refused, later objects wait."""
        steps = _OwnObjectSteps(
            own, self._scope, self._writer, self._object_waits, self._readiness, self._scenario_waits
        )
        # If the last gate confirms that the webhook works, its purpose is to protect application workloads. So those
        # workloads are created in an extra phase after that gate.
        workloads = []
        if steps.configurations and ordering[-1].gate in _GATES_THAT_CONFIRM_WEBHOOKS:
            workloads = [obj for obj in own.objects if is_workload(obj) and not steps.is_in_server_namespace(obj)]
        self._run_phases([obj for obj in own.objects if obj not in workloads], ordering, steps)
        if workloads:
            self._run_phases(workloads, [Phase("*", "ready", "workloads")], steps)

    def install_version(self, deployed_version: DeployedVersion, ordering: Ordering) -> None:
        """Run all phases for each release of a user's install, after the preceding releases' webhooks answer."""
        documents = {document.ref: document for document in _documents_to_write(deployed_version, ordering)}
        if any(phase.gate == "ready" for phase in ordering):
            for server in deployed_version.install.servers:
                if server.replaces_external_server:
                    self._object_waits.wait_until_ready(server.workload)
        deployed_version.apply_status.applies_stages_in_order = False
        written: list[Document] = []
        for release in deployed_version.install.releases:
            deployed_version.stage_gate.wait_for(
                written if release.waits_for_earlier_releases else [], _PRECEDING_RELEASE_SECONDS
            )
            release_documents = [document for document in documents.values() if document.origin.release == release.name]
            is_last = release.name == deployed_version.install.releases[-1].name
            steps = _DocumentSteps(deployed_version, documents, self._object_waits, is_last_release=is_last)
            self._run_phases([document.obj for document in release_documents], ordering, steps)
            written += release_documents

    def _run_phases(self, objects: Sequence[Object], ordering: Ordering, steps: _Steps) -> None:
        self._deadline.start_timeline_at_first_install()
        unconfirmed: list[Object] = []  # configurations that are not yet known to be in force
        for phase, members in split_into_phases(ordering, objects):
            name = phase.name or str(phase)
            self._recorder.add(events.InstallStepStarted(text=f"phase {name}: {_format_names(members)}"))
            for obj in members:
                self._write(obj, steps, wait_for_effect=phase is FILE_ORDER)
            unconfirmed += [obj for obj in members if obj["kind"] in CONFIGURATION_KINDS]
            if phase.gate == "none":
                continue
            self._retry_queue.wait_until_written(None, among=members)
            for obj in members:
                steps.wait_until_ready(obj)
            while unconfirmed and phase.gate in _GATES_THAT_CONFIRM_WEBHOOKS:
                self._object_waits.wait_until_in_force(unconfirmed.pop())
            if phase.gate == "mutating":
                steps.wait_for_webhook_call()
            self._recorder.add(events.GatePassed(text=f"phase {name} passes its gate ({phase.gate})"))

    def _write(self, obj: Object, steps: _Steps, *, wait_for_effect: bool) -> None:
        first_event_index = len(self._recorder.recorded_events)
        steps.write(obj)
        if not wait_for_effect:
            return
        # Wait for a webhook configuration or a server to take effect. Otherwise a race of a few milliseconds would
        # decide whether the next object in the file is admitted.
        if obj["kind"] in CONFIGURATION_KINDS:
            self._object_waits.wait_until_in_force(obj)
        elif steps.is_server(obj):
            self._object_waits.wait_for_pod_request(obj, first_event_index)


class _OwnObjectSteps:
    """The steps for a scenario's own objects."""

    def __init__(
        self,
        own: ScenarioObjects,
        scope: LabScope,
        writer: Writer,
        object_waits: ObjectWaits,
        readiness: Readiness,
        scenario_waits: ScenarioWaits,
    ) -> None:
        self._own = own
        self._default_namespace = scope.namespace
        self._writer = writer
        self._object_waits = object_waits
        self._readiness = readiness
        self._scenario_waits = scenario_waits
        self.configurations = [obj for obj in own.objects if obj["kind"] in CONFIGURATION_KINDS]
        self._server_namespaces = {scope.webhook_namespace}
        for configuration in self.configurations:
            for webhook in dig(configuration, "webhooks", default=[]):
                self._server_namespaces.add(dig(webhook, "clientConfig", "service", "namespace"))

    def write(self, obj: Object) -> None:
        self._writer.apply(obj)

    def is_in_server_namespace(self, obj: Object) -> bool:
        return (namespace_of(obj) or self._default_namespace) in self._server_namespaces

    def is_server(self, obj: Object) -> bool:
        return obj["kind"] in SERVING_KINDS and self.is_in_server_namespace(obj)

    def wait_until_ready(self, obj: Object) -> None:
        self._object_waits.wait_until_ready(obj)

    def wait_for_webhook_call(self) -> None:
        # A validating webhook does not modify the pod, so only the API server's metrics show that it was called.
        if {configuration["kind"] for configuration in self.configurations} == {"ValidatingWebhookConfiguration"}:
            self._readiness.wait_until_answering(self._own.deployed_version, None)
        else:
            self._scenario_waits.wait_until_mutating(None)


class _DocumentSteps:
    """The steps for one release of a user's install."""

    def __init__(
        self,
        deployed_version: DeployedVersion,
        documents: dict[ObjectRef, Document],
        object_waits: ObjectWaits,
        *,
        is_last_release: bool,
    ) -> None:
        self._deployed_version = deployed_version
        self._documents = documents
        self._object_waits = object_waits
        self._is_last_release = is_last_release

    def write(self, obj: Object) -> None:
        self._deployed_version.installers.direct_installer.write(self._documents[ObjectRef.of(obj)])

    def is_server(self, obj: Object) -> bool:
        return self._deployed_version.servers.includes(obj)

    def wait_until_ready(self, obj: Object) -> None:
        """Wait only for objects that the webhooks need. Others, such as PersistentVolumeClaims, may never be ready."""
        if ObjectRef.of(obj) in self._deployed_version.apply_status.rejected_documents:
            return
        if (group_of(obj), obj["kind"]) == ("cert-manager.io", "Certificate"):
            secret = reference("v1", "Secret", obj["spec"]["secretName"], namespace_of(obj))
            self._object_waits.wait_for_certificate(secret)
        elif obj["kind"] == "CustomResourceDefinition" or self.is_server(obj):
            self._object_waits.wait_until_ready(obj)

    def wait_for_webhook_call(self) -> None:
        """Wait until each webhook that the test app depends on has answered a call."""
        # The test app is deployed after the last release, and each other release is awaited by the next release.
        if not self._is_last_release:
            return
        deployed_version = self._deployed_version
        install, status, proofs = (
            deployed_version.install,
            deployed_version.webhook_status,
            deployed_version.install.test_app.dry_run_probes,
        )
        deployed_version.registration.wait(None)
        deployed_version.answer_wait.wait(proofs, None, patience=None)
        # A dry run of a user's object may be rejected before it reaches the webhooks, because it depends on another
        # object of the test app. For those webhooks, fall back to hookrace's own test requests.
        unproved = {key for proof in proofs for key in proof.target_webhook_keys} - status.confirmed_probes.keys()
        fallbacks = [
            probe
            for probe in install.probe_plan.probes
            if not proofs or unproved.intersection(probe.target_webhook_keys)
        ]
        if fallbacks:
            deployed_version.answer_wait.wait(fallbacks, None, patience=None)
        if not status.confirmed_probes:
            reasons = [
                *(obstacle.why for obstacle in install.probe_plan.obstacle_by_webhook.values()),
                *status.unreached_reasons.values(),
            ]
            reason = reasons[0] if reasons else ""
            raise RejectedInput(
                f"no test request reaches a webhook ({reason}). Provide objects that "
                "the webhooks accept with --workload FILE."
            )


def _documents_to_write(deployed_version: DeployedVersion, ordering: Ordering) -> list[Document]:
    """Return the documents that hookrace writes itself.

    A webhook configuration that a real server registers at run time is normally left to that server. hookrace writes it
    only if the ordering puts it in a phase before the server.
    """
    documents = [document for document in deployed_version.install.documents if document.is_in_first_install]
    phases = [members for _, members in split_into_phases(ordering, [document.obj for document in documents])]
    phases_before_a_server = itertools.takewhile(
        lambda objs: not any(map(deployed_version.servers.includes, objs)), phases
    )
    early = {ObjectRef.of(obj) for members in phases_before_a_server for obj in members}
    to_write = []
    for document in documents:
        if document.ref in early:
            if document.has_a_version_in_the_input or "webhooks" in document.obj:
                to_write.append(document)
        elif document.has_a_version_in_the_input:
            as_in_the_input = (
                document.origin.object_before_server_rewrote_it if document.origin.was_seen_on_cluster else None
            )
            to_write.append(document.with_obj(as_in_the_input) if as_in_the_input else document)
    return to_write


def _format_names(objects: Sequence[Object]) -> str:
    names = ", ".join(map(describe, objects[:_MAX_NAMES_SHOWN])) or "nothing to write"
    return f"{names} and {len(objects) - _MAX_NAMES_SHOWN} more" if len(objects) > _MAX_NAMES_SHOWN else names
