"""The lab's present parts behind the interface that `lab.lifecycle` is about to have."""

from collections.abc import Mapping
from functools import partial

from hookrace.cluster.settings import Settings
from hookrace.core import events, labels
from hookrace.core.kube import reference
from hookrace.driver import namespaces
from hookrace.driver.state import LabState
from hookrace.lab import cleanup
from hookrace.lab.installing import Installing
from hookrace.lab.lab import Lab
from hookrace.lab.parts import Parts
from hookrace.lab.reused_cluster import Site
from hookrace.machine import binaries
from hookrace.manifests.renaming import Renaming
from hookrace.recording.observer import Observer

Handover = Site


class LabLifecycle:
    def __init__(
        self, observer: Observer, settings: Settings, run_id: str, *, exclusive: bool, inherited: Handover | None
    ) -> None:
        self._observer, self._site = observer, inherited or Site()
        kubectl = partial(binaries.find, "kubectl", settings.kubernetes, settings.kubectl_bin)
        self._state = LabState(observer, run_id, self._site.lab_id, exclusive=exclusive, kubectl=kubectl)
        self.recorder = self._state.recorder
        self.check_overrun = self._state.check_overrun

    @property
    def renaming(self) -> Renaming:
        return self._state.scope.renaming

    @property
    def waited(self) -> Mapping[str, float]:
        return dict(self._state.waited)

    @property
    def left_finalizers(self) -> bool:
        return bool(self._state.with_finalizers)

    def open(self) -> Lab:
        state = self._state
        self._observer.attach(state.recorder)
        if not self._site.standing:
            for name in (state.namespace, state.webhook_namespace):
                namespace = state.owned(reference("v1", "Namespace", name))
                namespaces.create(state.cluster.api.as_agent(labels.MARKER_AGENT), namespace)
        parts = Parts(state, self._site)
        self._installing = Installing(parts)
        return Lab(parts, self._installing)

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

    def record_rejection(self) -> None:
        self._state.give_up("the API server rejects the install", "rejected", None)

    def clean_up(self) -> None:
        cleanup.after_variant(self._state)
