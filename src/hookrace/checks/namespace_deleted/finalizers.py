"""Removes the finalizers of deleted objects by hand, as an administrator must once their operator is gone."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from hookrace.checks.namespace_deleted.events import FinalizersStuck
from hookrace.cluster.api import RequestRefused
from hookrace.core import events
from hookrace.core.kube import Object, ObjectRef, describe, dig, namespace_of, reference
from hookrace.driver.pods import is_terminating
from hookrace.lab.internals import LabInternals


class FinalizerRemoval:
    """Tries once for each object, and records the objects whose finalizers cannot be removed."""

    def __init__(self, internals: LabInternals, stored_objects: Sequence[Object]) -> None:
        self._api = internals.connection.diagnostic_api
        self._recorder = internals.recorder
        self._install = internals.deployed_version.install
        self._stored_objects = stored_objects
        self._tried: set[ObjectRef] = set()

    def remove_all_in(self, namespace: str) -> None:
        for kind in self._api.namespaced_kinds():
            with suppress(RequestRefused):  # A kind whose conversion webhook is down cannot be listed.
                for obj in self._api.items(reference(kind["apiVersion"], kind["kind"], namespace=namespace)):
                    self._remove_from(obj)

    def delete_objects_outside(self, namespaces: Collection[str]) -> None:
        """Delete each object that has finalizers and outlives these namespaces, and then remove its finalizers."""
        own_kinds = self._install.manifest.crds
        declared = [
            document.obj
            for document in self._install.documents
            if _finalizers_of(document.obj) or (document.ref.group, document.ref.kind) in own_kinds
        ]
        for obj in (*declared, *self._stored_objects):
            if namespace_of(obj) not in namespaces:
                # A refused deletion leaves the object as it was, so that object is not stuck.
                with suppress(RequestRefused):
                    if _finalizers_of(self._api.get(obj)):
                        self._api.delete(obj)
                        self._remove_from(self._api.get(obj))

    def _remove_from(self, live: Object) -> None:
        finalizers = _finalizers_of(live)
        if not finalizers or not is_terminating(live) or ObjectRef.of(live) in self._tried:
            return
        self._tried.add(ObjectRef.of(live))
        try:
            self._api.patch(live, {"metadata": {"finalizers": None}})
        except RequestRefused as refusal:
            if refusal.classified.call_failed:
                self._record_stuck(live, refusal.message)
        else:
            self._recorder.add(events.Action(text=f"the finalizers of {describe(live)} are removed by hand"))

    def _record_stuck(self, live: Object, error: str) -> None:
        self._recorder.add(
            FinalizersStuck(
                text=f"the finalizers of {describe(live)} cannot be removed: {error}",
                bad=True,
                error=error,
                resource=self._api.api_resource(live["apiVersion"], live["kind"])["name"],
                finalizers=_finalizers_of(live),
                **events.about(live),
            )
        )


def _finalizers_of(obj: Object) -> list[str]:
    return list(dig(obj, "metadata", "finalizers", default=[]))
