"""What the stand-ins for Argo CD and for Flux have in common.

A sync is a generator that yields wherever it must wait. So several can go on side by side, and in a fixed order.
"""

import itertools
import math
import time
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress

from hookrace.cluster.api import Refused, is_call_failure
from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, dig
from hookrace.driver.state import LabState, OutOfTime
from hookrace.installers.apply_errors import Refusal
from hookrace.installers.apply_status import location_of
from hookrace.installers.gitops import drift
from hookrace.installers.gitops.drift import Drift
from hookrace.installers.installer import Tool
from hookrace.installers.kubectl.kubectl_installer import Kubectl, may_pass, steps_of
from hookrace.manifests.manifest import Document

Steps = Iterator[None]
POLL_SECONDS = 0.3
STANDSTILL_SECONDS = 35  # longer than the kubelet and a ReplicaSet back off in their first minute
_RETRY_SECONDS = 2
# The others are not what a webhook rests on.
_MAY_DRIFT = (*CONFIGURATION_KINDS, "CustomResourceDefinition", "APIService", "Secret", "Service")


class _Refused(Exception):
    def __init__(self, refusals: list[Refusal]) -> None:
        self.refusals = refusals


class Syncing(Kubectl):
    """The real kubectl does the writing."""

    meets_conflicts = False
    _steps: Steps = iter(())
    _is_upgrading = False

    @abstractmethod
    def _sync(self, documents: Sequence[Document], dropped: Sequence[Document], timeout: float) -> Steps:
        """`dropped` are to be pruned."""

    @abstractmethod
    def _in_order(self, documents: Sequence[Document]) -> list[Document]: ...

    def install(self, timeout: float) -> None:
        self._record("syncs")
        self._steps = self._sync(self.batch.documents, [], timeout)
        self.advance()

    def advance(self) -> bool:
        return next(self._steps, True) is True

    def install_halfway(self, timeout: float) -> None:
        self._record("syncs")
        ordered = self._in_order([each for each in self.batch.documents if each.is_installed])
        self.apply(
            list(itertools.takewhile(lambda each: each.obj["kind"] not in CONFIGURATION_KINDS, ordered)), timeout
        )

    def upgrade(self, earlier: Sequence[Tool], timeout: float) -> list[Refusal]:
        self._record("syncs")
        had = [each for tool in earlier if type(tool) is type(self) for each in tool.batch.documents]
        dropped = [each for each in had if not self._context.ledger.has(each) and self._is_pruned(each)]
        self._is_upgrading = True
        try:
            for _ in self._sync(self.batch.documents, dropped, timeout):
                self._state.sleep(POLL_SECONDS)
        except _Refused as refused:
            return refused.refusals
        return []

    def drift(self) -> list[Drift]:
        sync = self.batch.release.sync
        return [
            found
            for each in (self._healed() if sync.heals else [])
            if (_may_drift(each.obj) or self._context.is_server(each.obj)) and (live := self._live(each))
            for found in drift.drift_of(each, live, sync.ignores)
        ]

    def correct(self, drifts: Sequence[Drift], timeout: float) -> None:
        self.apply(list({each.document.ref: each.document for each in drifts}.values()), timeout)

    def why_not_pruned(self, document: Document) -> str:
        return f"the new release lacks it, and {self.program} does not prune it"

    @property
    def _retry_seconds(self) -> float:
        """How long the real program keeps trying after a failed sync."""
        return math.inf

    def _is_pruned(self, document: Document) -> bool:
        return self.batch.release.sync.prunes and not document.hooks

    def _healed(self) -> list[Document]:
        return [each for each in self.batch.documents if not each.hooks]

    def _record(self, what: str) -> None:
        name = self.batch.release.name
        self._state.record(events.Action(text=f"the stand-in for {self.program} {what} {name}".strip()))

    def _keeping_what_is_ignored(self, document: Document) -> Document:
        sync = self.batch.release.sync
        if not sync.ignored or not (live := self._live(document)):
            return document
        return document.with_obj(drift.keeping(document.obj, live, sync.ignores))

    def _live(self, document: Document) -> Object | None:
        with suppress(Refused):  # its conversion webhook is down
            return self._state.api.find(document.obj)
        return None

    def _write(self, documents: Sequence[Document], timeout: float) -> list[Refusal]:
        refused: list[Refusal] = []
        for step in steps_of(documents, self._context.is_server):
            seen = len(self._state.recorder.observed)
            refused += self.apply(step, timeout)
            went_in = [each for each in step if all(one.document.ref != each.ref for one in refused)]
            self._context.ledger.went_in(went_in)
            self._let_take_effect(went_in, seen)
        return refused

    def _until_none_is_refused(
        self,
        attempt: Callable[[list[Document]], list[Refusal]],
        documents: Sequence[Document],
        where: str,
        timeout: float,
    ) -> Steps:
        """Each try is of all that may still go in."""
        ledger, began = self._context.ledger, time.time()
        while refused := attempt([each for each in documents if self._is_upgrading or each.ref not in ledger.left_out]):
            if self._is_upgrading and (final := [each for each in refused if not may_pass(each)]):
                raise _Refused(final)
            if not self._is_upgrading:
                refused = [each for each in refused if not ledger.is_final(*each, may_pass=may_pass(each))]
            if time.time() - began >= self._retry_seconds:
                for refusal in (refusal for refusal in refused if is_call_failure(refusal.error)):
                    ledger.tool_failed(f"{self.program}'s sync", *refusal)
            if refused and self._is_hopeless(began, timeout):
                raise stalls(self._state, self.program, where, *refused[0])
            yield from self._until(lambda: False, _RETRY_SECONDS if refused else 0)

    def _is_hopeless(self, began: float, timeout: float) -> bool:
        return time.time() - began > timeout or self._context.is_at_a_standstill(began)

    def _until(self, look: Callable[[], object], seconds: float) -> Generator[None, None, bool]:
        until = time.monotonic() + seconds
        while not look():
            if time.monotonic() >= until:
                return False
            yield
        return True

    def _remove(self, documents: Sequence[Document], timeout: float) -> Generator[None, None, bool]:
        """Whether they have gone. A refused deletion is tried again."""
        left = list(documents)

        def gone() -> bool:
            for each in left:
                with suppress(Refused):  # the audit log has it
                    self._state.api.delete(each.obj)
            left[:] = [each for each in left if self._live(each)]
            return not left

        return (yield from self._until(gone, timeout))


def _may_drift(obj: Object) -> bool:
    return obj["kind"] in _MAY_DRIFT and (
        obj["kind"] != "CustomResourceDefinition" or bool(dig(obj, "spec", "conversion", "webhook"))
    )


def stalls(state: LabState, program: str, where: str, document: Document, error: str) -> OutOfTime:
    text = f"{program} does not get past {where}, for {describe(document.obj)}: {error}"
    state.record(
        events.SyncStalled(text=text, bad=True, program=program, where=where, error=error, **location_of(document))
    )
    return state.give_up(text, "sync", document.obj, waited=STANDSTILL_SECONDS)
