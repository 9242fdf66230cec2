"""The user's manifests on the cluster: putting them there, waiting for them, and getting them back on their feet."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from hookrace import labels
from hookrace.cluster.api import Refused, UnknownKind, reference
from hookrace.errors import InputError
from hookrace.kube import CONFIGURATION_KINDS, Object, describe, dig, has_condition, labels_of, name_of, namespace_of
from hookrace.lab import tenancy
from hookrace.lab.lab import Lab, rig_of
from hookrace.lab.rig import DeadlineMissed
from hookrace.observe.recorder import key_of
from hookrace.subject.adapt import Backend, Install
from hookrace.subject.manifest import Document
from hookrace.subject.selectors import selector_matches

# A refused pod is tried again after about 1, 2, 5, 10 and 20 s.
POD_SECONDS = 25
READY_SECONDS = 90
_NO_NODE = "hookrace.dev/no-such-node"


def workload_of(backend: Backend) -> Object:
    return reference("apps/v1", backend.kind, backend.name, backend.namespace)


class Installation:
    """One for each situation's lab, all about the same objects."""

    def __init__(self, lab: Lab, install: Install, notes: list[str]) -> None:
        self.lab, self.rig, self.install, self._notes = lab, rig_of(lab), install, notes
        self.configurations = [each for each in install.documents if each.obj["kind"] in CONFIGURATION_KINDS]
        self._everything = everything = [*install.prerequisites, *(each.obj for each in install.documents)]
        self.rig.recorder.namespaces.update({namespace_of(obj): "workload" for obj in everything if namespace_of(obj)})
        self.rig.cluster_objects.update(
            {describe(obj): obj for obj in everything if obj["kind"] == "CustomResourceDefinition"}
        )
        self.rig.observer.attach(self.rig.recorder)
        self.rig.start_clock("install")

    def prepare(self, objects: list[Object]) -> None:
        """What hookrace adds is not under test, so it goes in first."""
        for obj in objects:
            if not self.write(Document(obj, "hookrace's additions", 0)):
                self._notes.append(f"hookrace could not add {describe(obj)}.")

    def in_file_order(self) -> list[Document]:
        """Write each document once, as `kubectl apply -f` does. Returns those that did not go in."""
        left, certificates = [], list(self.install.certificates)
        servers = {(each.kind, each.namespace, each.name) for each in self.install.backends}
        for document in self.install.documents:
            obj = document.obj
            possible = [
                each for each in certificates if self.rig.api.find(reference("v1", "Namespace", namespace_of(each)))
            ]
            self.prepare(possible)
            certificates = [each for each in certificates if each not in possible]
            seen = len(self.rig.recorder.notes)
            if not self.write(document):
                left.append(document)
            # Milliseconds would decide what follows these two, so each is seen through before the next write.
            elif obj["kind"] in CONFIGURATION_KINDS:
                self.lab.wait_in_force(obj)
            elif (obj["kind"], namespace_of(obj), name_of(obj)) in servers:
                self._wait_for_first_try(obj, seen)
        self.prepare(certificates)
        return left

    def write(self, document: Document) -> bool:
        """False if it is worth trying again."""
        self.rig.check()
        obj = document.obj
        try:
            self._apply(obj)
        except UnknownKind:
            return False
        except Refused as refusal:
            where = f"{document.file}:{document.line}"
            if refusal.by_webhook:
                data: Object = {"file": document.file, "line": document.line, "error": refusal.message}
                self.rig.record(
                    "document-refused", f"{describe(obj)} ({where}) is refused", subject=describe(obj), bad=True, **data
                )
                return False
            if obj["kind"] in CONFIGURATION_KINDS or labels.ROLE in labels_of(obj):
                raise InputError(
                    f"{where}: the API server rejects {describe(obj)}: {refusal.message}. Correct it and check again."
                ) from None
            self._notes.append(
                f"{where}: {describe(obj)} was left out, because the API server rejects it: {refusal.message}"
            )
        return True

    def server_pods(self) -> list[Object]:
        return [pod for pod in self.rig.recorder.every("Pod") if labels_of(pod).get(labels.ROLE) == "webhook"]

    def wait_for_servers(self) -> None:
        """Raises DeadlineMissed: soon if no pod is even admitted, later if one is and never gets ready."""
        backends = self.install.backends
        if len(backends) > 1:  # one may be refused until another is up, which is a wait and no deadlock
            self.lab.set_deadline(POD_SECONDS, from_now=True)
            self.lab.wait_until(lambda: any(map(self._has_pod, backends)), "a server's pod to be admitted")
            self.lab.set_deadline(READY_SECONDS, from_now=True)
            self.lab.wait_until(lambda: all(map(self._has_pod, backends)) or not self._starting(), "the first servers")
            self._end_backoffs()
        self.lab.set_deadline(POD_SECONDS, from_now=True)
        for backend in backends:
            self.lab.wait_until(partial(self._has_pod, backend), f"a pod of {backend.name} to be admitted")
        self.lab.set_deadline(READY_SECONDS, from_now=True)
        secrets = [
            reference("v1", "Secret", each.secret_name, each.namespace)
            for each in self.install.backends
            if each.secret_name
        ]
        self.lab.wait_until(
            lambda: all(dig(self.rig.recorder.latest(each), "data", "tls.crt") for each in secrets), "the certificates"
        )
        if self.lab.events("certificate-issued") and not self.lab.events("pod-ready", "webhook"):
            self.lab.refresh_mounts()  # a Secret that the file ships empty is mounted already
        self.lab.wait_ready(*map(workload_of, self.install.backends))
        for document in self.configurations:
            if self.rig.recorder.latest(document.obj):
                self.lab.wait_in_force(document.obj, with_bundle=True)

    def wait_until_stopped(self, backend: Backend) -> None:
        """Or until the garbage collector is refused, by the very webhook that it is removing."""
        seen = len(self.rig.recorder.notes)

        def settled() -> bool:
            refused = any(note.data.get("result") in ("refused", "denied") for note in self.rig.recorder.notes[seen:])
            return refused or not self.pods_of(backend)

        self.lab.wait_until(settled, f"the pods of {backend.name} to stop")

    def switch(self, *, on: bool) -> None:
        for backend in self.install.backends:
            workload = workload_of(backend)
            if backend.kind == "DaemonSet":
                selector = {"nodeSelector": {_NO_NODE: None if on else "true"}}
                self.lab.patch(workload, {"spec": {"template": {"spec": selector}}})
            else:
                self.lab.scale(workload, backend.replicas if on else 0)

    def rescue(self, left: list[Document]) -> bool:
        """Do what an operator would: take the configurations away until the servers are up."""
        self.rig.record("action", "the configurations are removed, so that the servers can start")
        with suppress(DeadlineMissed):
            self.lab.set_deadline(READY_SECONDS, from_now=True)
            self.lab.delete(*(each.obj for each in self.configurations))
            self.lab.wait_until_gone(*(each.obj for each in self.configurations))
            for document in left:
                self.write(document)
            self.switch(on=True)
            self._end_backoffs()
            self.wait_for_servers()
            for document in self.configurations:
                self.write(document)
            self.lab.wait_until(
                lambda: all(self.rig.recorder.latest(each.obj) for each in self.configurations), "the configurations"
            )
            self.wait_for_servers()
            return True
        return False

    def remaining(self, documents: list[Document]) -> Iterator[Document]:
        for document in documents:
            try:
                present = bool(self.rig.api.find(document.obj))
            except Refused:  # it cannot be read without its conversion webhook
                present = True
            if present:
                yield document

    def _apply(self, obj: Object) -> None:
        try:
            if obj["kind"] == "Namespace":
                tenancy.create_namespace(self.rig.api, obj)
            else:
                self.rig.api.apply(obj)
        except Refused as refusal:
            if refusal.by_webhook or isinstance(refusal, UnknownKind):
                raise
            self.rig.api.create(obj)  # server-side apply is stricter about unknown fields and repeated keys
        if obj["kind"] == "CustomResourceDefinition":
            self.lab.wait_ready(obj)

    def pods_of(self, backend: Backend) -> list[Object]:
        workload = next(each for each in self._everything if key_of(each) == key_of(workload_of(backend)))
        nearby = [pod for pod in self.server_pods() if namespace_of(pod) == backend.namespace]
        return [pod for pod in nearby if selector_matches(workload["spec"]["selector"], labels_of(pod))]

    def _starting(self) -> bool:
        staying = [pod for pod in self.server_pods() if not dig(pod, "metadata", "deletionTimestamp")]
        return not all(has_condition(pod, "Ready") for pod in staying)

    def _end_backoffs(self) -> None:
        """Any change to a ReplicaSet makes it try again."""
        for namespace in {each.namespace for each in self.install.backends}:
            for replica_set in self.rig.api.items(reference("apps/v1", "ReplicaSet", namespace=namespace)):
                with suppress(Refused):
                    self.rig.probe_api.patch(
                        replica_set, {"metadata": {"annotations": {"hookrace.dev/retry": self.rig.id}}}
                    )

    def _has_pod(self, backend: Backend) -> bool:
        return any(not dig(pod, "metadata", "deletionTimestamp") for pod in self.pods_of(backend))

    def _wait_for_first_try(self, workload: Object, seen: int) -> None:
        def tried() -> bool:
            attempts = [note.data for note in self.rig.recorder.notes[seen:] if note.kind == "admission"]
            return any((each["resource"], each["namespace"]) == ("pods", namespace_of(workload)) for each in attempts)

        self.lab.set_deadline(READY_SECONDS, from_now=True)
        self.lab.wait_until(tried, f"{describe(workload)} to ask for a pod")
