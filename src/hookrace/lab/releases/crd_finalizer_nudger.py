"""Wakes Kubernetes' CRD finalizer when it has forgotten a CRD that is being deleted.

That controller drops a CRD from its queue when a write conflicts, and a change to the Terminating condition alone does
not wake it. The CRD then stays until the next resync, minutes later. That is no fault of an install.
"""

from hookrace.cluster.api import Api
from hookrace.core import clock
from hookrace.core.kube import Object, dig, name_of
from hookrace.driver.pods import is_terminating
from hookrace.driver.writer import Writer
from hookrace.recording.recorder import Recorder

_STANDSTILL_SECONDS = 8  # the controller checks every 5 s whether a CRD's objects have gone


class CrdFinalizerNudger:
    """A controller that annotates the terminating CRDs whenever none of them has gone for a while."""

    def __init__(self, api: Api, recorder: Recorder, writer: Writer) -> None:
        self._api = api
        self._recorder = recorder
        self._writer = writer
        self._terminating_names: set[str] = set()
        self._last_change = clock.monotonic()

    def reconcile(self) -> None:
        terminating = list(filter(is_terminating, self._recorder.every("CustomResourceDefinition")))
        names = set(map(name_of, terminating))
        if names != self._terminating_names:
            self._terminating_names = names
            self._last_change = clock.monotonic()
        elif clock.monotonic() - self._last_change > _STANDSTILL_SECONDS:
            whole_crds = filter(None, map(self._api.find, terminating))  # the watch has only their metadata
            self._writer.touch(crd for crd in whole_crds if not _may_be_calling_its_conversion(crd))
            self._last_change = clock.monotonic()


def _may_be_calling_its_conversion(crd: Object) -> bool:
    """A change to such a CRD would keep the controller from writing the failed call into its status."""
    reasons = {condition.get("reason") for condition in dig(crd, "status", "conditions", default=[])}
    return dig(crd, "spec", "conversion", "strategy") == "Webhook" and "InstanceDeletionPending" not in reasons
