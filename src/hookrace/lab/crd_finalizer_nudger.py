"""Kubernetes can forget a CRD that is being deleted, until its next resync minutes later.

Its controller drops the CRD when a write conflicts, and is not woken by a change to the Terminating condition alone.
That is no fault of an install, and any other change wakes it.
"""

import time
from collections.abc import Callable

from hookrace.core.kube import Object, dig, name_of
from hookrace.driver.state import LabState
from hookrace.driver.writer import Writer

_STANDSTILL_SECONDS = 8  # the controller looks every 5 s whether a CRD's objects have gone


class Reminder:
    def __init__(self, state: LabState, writer: Writer, clock: Callable[[], float] = time.monotonic) -> None:
        self._state, self._writer, self._clock = state, writer, clock
        self._going, self._since = set[str](), clock()

    def __call__(self) -> None:
        crds = self._state.recorder.every("CustomResourceDefinition")
        going = [each for each in crds if dig(each, "metadata", "deletionTimestamp")]
        if (names := set(map(name_of, going))) != self._going:
            self._going, self._since = names, self._clock()
        elif self._clock() - self._since > _STANDSTILL_SECONDS:
            live = filter(None, map(self._state.api.find, going))
            self._writer.touch(each for each in live if not _may_wait_for_a_conversion(each))
            self._since = self._clock()


def _may_wait_for_a_conversion(crd: Object) -> bool:
    """A change would then keep the controller from writing down the call that fails."""
    reasons = {each.get("reason") for each in dig(crd, "status", "conditions", default=[])}
    return dig(crd, "spec", "conversion", "strategy") == "Webhook" and "InstanceDeletionPending" not in reasons
