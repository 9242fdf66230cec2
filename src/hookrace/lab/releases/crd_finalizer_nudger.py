"""Wakes Kubernetes' CRD finalizer controller when it has stopped processing a terminating CRD.

That controller drops a CRD from its queue after a write conflict, and a change to the Terminating condition alone does
not requeue the CRD. The CRD then remains until the next resync, minutes later. This delay is not the install's fault,
so it must not be reported as a stuck uninstall.
"""

from hookrace.cluster.api import Api
from hookrace.core import clock
from hookrace.core.kube import Object, dig, name_of
from hookrace.driver.pods import is_terminating
from hookrace.driver.writer import Writer
from hookrace.recording.recorder import Recorder

_STANDSTILL_SECONDS = 8  # the controller checks every 5 s whether a CRD's objects have gone


class CrdFinalizerNudger:
    """A controller that annotates all terminating CRDs whenever none has finished deleting for several seconds."""

    def __init__(self, api: Api, recorder: Recorder, writer: Writer) -> None:
        self._api = api
        self._recorder = recorder
        self._writer = writer
        self._terminating_names: set[str] = set()
        self._last_change = clock.monotonic()

    def reconcile(self) -> None:
        terminating = list(filter(is_terminating, self._recorder.objects_of_kind("CustomResourceDefinition")))
        names = set(map(name_of, terminating))
        if names != self._terminating_names:
            self._terminating_names = names
            self._last_change = clock.monotonic()
        elif clock.monotonic() - self._last_change > _STANDSTILL_SECONDS:
            whole_crds = filter(None, map(self._api.find, terminating))  # the watch has only their metadata
            self._writer.touch(crd for crd in whole_crds if not _may_be_calling_its_conversion(crd))
            self._last_change = clock.monotonic()


def _may_be_calling_its_conversion(crd: Object) -> bool:
    """Return True if the finalizer controller may be calling the CRD's conversion webhook.

    Such a CRD must not be annotated: the conflict would stop the controller from writing the error to its status.
    """
    reasons = {condition.get("reason") for condition in dig(crd, "status", "conditions", default=[])}
    return dig(crd, "spec", "conversion", "strategy") == "Webhook" and "InstanceDeletionPending" not in reasons
