"""Builds one lab from its pieces, and gives the runner control over its start and its end."""

from functools import partial

from hookrace.cluster.settings import Settings
from hookrace.core import events
from hookrace.core.kube import reference
from hookrace.core.timeline import Timeline
from hookrace.driver import namespaces
from hookrace.driver.connection import Connection
from hookrace.driver.state import LabState
from hookrace.lab import cleanup
from hookrace.lab.handover import Handover
from hookrace.lab.installing import Installing
from hookrace.lab.lab import Lab
from hookrace.lab.parts import Parts
from hookrace.manifests.renaming import Renaming
from hookrace.recording.observer import Observer


class LabLifecycle:
    """One lab on one cluster. The runner calls `open`, runs the scenario, and calls `complete` and then `close`."""

    def __init__(
        self, observer: Observer, settings: Settings, run_id: str, *, exclusive: bool, inherited: Handover | None = None
    ) -> None:
        self._observer, self._site = observer, inherited or Handover()
        kubectl = partial(Connection.kubectl, Connection(observer, settings, self._site.lab_id))
        self._state = LabState(observer, run_id, self._site.lab_id, exclusive=exclusive, kubectl=kubectl)
        self.recorder = self._state.recorder

    def open(self) -> Lab:
        state = self._state
        self._observer.attach(self.recorder)
        if not self._site.standing:
            for name in (state.namespace, state.webhook_namespace):
                namespaces.create(state.connection.unrecorded_api, state.owned(reference("v1", "Namespace", name)))
        parts = Parts(state, self._site)
        self._installing = Installing(parts)
        return Lab(parts, self._installing)

    def check_overrun(self) -> None:
        self._state.check_overrun()

    def hand_over(self) -> Handover | None:
        self._installing.hand_on()
        return self._site if self._site.standing else None

    def complete(self) -> None:
        self._state.check()
        self._state.closed.set()
        self._observer.complete(self.recorder)
        self._observer.health.check_before_a_verdict(stuck=bool(self.recorder.events(events.DeadlineMissed)))

    def close(self) -> None:
        self._state.closed.set()
        self._observer.detach(self.recorder)

    def clean_up(self) -> None:
        cleanup.after_variant(self._state)

    def record_rejection(self) -> None:
        self._state.give_up("the API server rejects the install", "rejected", None)

    def timeline(self) -> Timeline:
        return self.recorder.timeline(None if self._state.exclusive else self.renaming.original)

    @property
    def renaming(self) -> Renaming:
        return self._state.scope.renaming

    @property
    def waited(self) -> dict[str, float]:
        return {self.renaming.original(what): seconds for what, seconds in dict(self._state.waited).items()}

    @property
    def left_finalizers(self) -> bool:
        return bool(self._state.with_finalizers)
