"""One variant on one cluster: set up a lab, drive it, and turn its timeline into an unredacted outcome."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from hookrace.analysis.judge import judge
from hookrace.cluster.settings import Settings
from hookrace.core import events, labels, stop
from hookrace.core.errors import HookraceError, Interrupted, MachineError, NotInstallable, RejectedInput, own_fault
from hookrace.core.kube import reference
from hookrace.core.result import Outcome, Span
from hookrace.core.scenario_spec.scenario import where_raised
from hookrace.driver import namespaces
from hookrace.driver.state import LabState, OutOfTime, Overran, Skipped
from hookrace.lab import cleanup
from hookrace.lab.installing import Installing
from hookrace.lab.lab import Lab
from hookrace.lab.parts import Parts
from hookrace.lab.reused_cluster import Site
from hookrace.machine import binaries
from hookrace.privacy.redaction import Unredacted
from hookrace.recording import cluster_dump
from hookrace.recording.observer import Observer
from hookrace.runner.variants import Variant


class VariantRun:
    def __init__(
        self,
        variant: Variant,
        observer: Observer,
        run_id: str,
        settings: Settings,
        site: Site,
        has_a_successor: Callable[[], bool],
    ) -> None:
        self._site, self._has_a_successor = site, has_a_successor
        self.variant, self._observer, self._settings = variant, observer, settings
        kubectl = partial(binaries.find, "kubectl", settings.kubernetes, settings.kubectl_bin)
        self._state = LabState(observer, run_id, site.lab_id, exclusive=variant.exclusive, kubectl=kubectl)
        self._began, self._began_at = time.monotonic(), time.time()
        self._in_scenario = False
        self._skipped: str | None = None
        self._failure: BaseException | None = None
        self._concluding = threading.Lock()
        self._outcome: Outcome | None = None

    def run(self) -> Outcome:
        """The scenario has a thread of its own, so that one that never returns, or is held up, can be left behind."""
        driver = threading.Thread(target=self._drive_and_complete, daemon=True)
        driver.start()
        try:
            while driver.is_alive():
                stop.check()
                self._observer.health.check()
                if self._in_scenario:
                    self._state.check_overrun()
                driver.join(0.2)
        except HookraceError as error:
            return self.conclude(error)
        return self.conclude(self._failure)

    def conclude(self, failure: BaseException | None = None) -> Outcome:
        """The first call decides. The runner calls it for a variant that it cannot wait for."""
        with self._concluding:
            if self._outcome is None:
                self._state.closed.set()
                self._observer.detach(self._state.recorder)
                try:
                    self._outcome = self._judge(failure)
                except Exception as error:
                    why = f"hookrace failed while judging the timeline: {own_fault(error)}"
                    self._outcome = without_a_run(self.variant, self._settings, MachineError(why))
            return self._outcome

    @property
    def span(self) -> Span:
        waits = {what: round(seconds, 1) for what, seconds in dict(self._state.waited).items() if seconds >= 0.5}
        return Span(name=self.variant.id, start=self._began, seconds=time.monotonic() - self._began, waits=waits)

    @property
    def cluster_is_alive(self) -> bool:
        return not self._observer.health.failure

    @property
    def left_finalizers(self) -> bool:
        return bool(self._state.with_finalizers)

    def clean_up(self) -> None:
        if self.cluster_is_alive:
            with suppress(MachineError):
                cleanup.after_variant(self._state)

    def _drive_and_complete(self) -> None:
        state = self._state
        try:
            self._drive()
            state.check()
            state.closed.set()
            self._observer.complete(state.recorder)
            self._observer.health.check_before_a_verdict(stuck=bool(state.recorder.of(events.DeadlineMissed)))
        except BaseException as error:  # sys.exit and pytest.fail are no Exceptions
            self._failure = error

    def _drive(self) -> None:
        state = self._state
        self._observer.attach(state.recorder)
        if not self._site.standing:
            for name in (state.namespace, state.webhook_namespace):
                namespace = state.owned(reference("v1", "Namespace", name))
                namespaces.create(state.cluster.api.as_agent(labels.MARKER_AGENT), namespace)
        parts = Parts(state, self._site)
        installing = Installing(parts)
        lab, self._in_scenario = Lab(parts, installing), True
        try:
            self.variant.scenario(lab, **self.variant.arguments())
            lab.wait_for_rollouts()
        except OutOfTime:
            return  # it is on the timeline
        except Skipped as skip:
            self._skipped = str(skip)
        finally:
            self._in_scenario = False
        if state.exclusive and self.variant.scenario.leaves == "installed" and self._has_a_successor():
            installing.hand_on()

    def _judge(self, failure: BaseException | None) -> Outcome:
        state, recorder = self._state, self._state.recorder
        files = {
            state.without_prefix(name): state.without_prefix(text)
            for name, text in cluster_dump.files(recorder).items()
        }
        if isinstance(failure, MachineError):
            files |= self._observer.health.node_logs()
        if isinstance(failure, NotInstallable) and self.variant.judges_the_install:
            state.give_up("the API server rejects the install", "rejected", None)
        elif failure:
            event = _as_event(failure, self.variant)
            event.of_the_machine = isinstance(failure, MachineError | Overran) and self.cluster_is_alive
            recorder.add(event)
        recorder.add(*self._observer.stalls_since(self._began_at))
        timeline = [state.event(each) for each in sorted(recorder.observed, key=lambda each: each.t)]
        facts = {"files": files, "skipped": self._skipped, "seconds": round(time.monotonic() - self._began, 1)}
        outcome = judge(timeline).model_copy(update=self.variant.identity(self._settings) | facts)
        return Unredacted.of(outcome, cluster_dump.private_values(recorder) | self.variant.private_values)


def without_a_run(variant: Variant, settings: Settings, failure: HookraceError) -> Outcome:
    """A selected variant is in the result whatever happened."""
    event = _as_event(failure, variant)
    outcome = judge([event.as_event(event.t)]).model_copy(update=variant.identity(settings))
    return Unredacted.of(outcome, variant.private_values)


def skipped(variant: Variant, settings: Settings) -> Outcome:
    return judge([]).model_copy(update=variant.identity(settings) | {"skipped": variant.skipped})


def _as_event(failure: BaseException, variant: Variant) -> events.HarnessError:
    text = str(failure)
    if not isinstance(failure, MachineError | Interrupted | RejectedInput | Overran):
        kind = "" if isinstance(failure, HookraceError) else f"{type(failure).__name__}: "
        text = f"{where_raised(failure, variant.scenario.file)}: {kind}{failure}"
    interrupted, bad_input = isinstance(failure, Interrupted), isinstance(failure, RejectedInput)
    return events.HarnessError(lane="cluster", text=text, bad=True, interrupted=interrupted, bad_input=bad_input)
