"""Runs variants side by side, the longest first."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from hookrace import progress, stop
from hookrace.cluster.settings import Settings
from hookrace.definition.variants import Variant
from hookrace.errors import Interrupted
from hookrace.observe.observer import Observer
from hookrace.result import Outcome
from hookrace.run.sites import Sites
from hookrace.run.trial import Trial

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Variants mostly wait. What costs is starting pods, and a node takes 250 of them.
DEFAULT_JOBS = min(16 * _CORES, 64)
# Stopping pods is as much work as starting them. With this few variants to go, the node has room to put it off.
_LAST_STRETCH = 32
# An idle node starts a pod in a second. One that takes longer than this has enough to do.
_BACKLOG_SECONDS = 3
# A variant costs a node about two seconds of one core. Started any faster, they would queue for it and bend each other.
_LAUNCH_SPACING = 1.5 / _CORES
_EXCLUSIVE_CLUSTERS = min(_CORES + 1, 4)
# A cluster may boot beside this many variants on the shared one, which by then are in their long waits.
_STRAGGLERS = 4


class Runner:
    def __init__(self, sites: Sites, jobs: int | None, deliver: Callable[[Outcome], None]) -> None:
        """`deliver` gets each outcome as it is reached, one call at a time."""
        self._sites, self._jobs, self._deliver = sites, jobs or DEFAULT_JOBS, deliver
        self._lock = threading.Lock()
        self._running: set[Trial] = set()
        self._threads: list[threading.Thread] = []
        self._unswept: list[Trial] = []
        self._failure: Exception | None = None
        self._done = self._total = self._unlaunched = 0
        self._cut_short = False
        self._last_word = time.monotonic()

    def run(self, variants: Sequence[Variant]) -> None:
        """Returns when all have been delivered. After an interrupt, those under way are delivered as errors."""
        queue = sorted(variants, key=lambda each: (each.scenario.needs_calm, -each.expected_seconds))
        self._total = len(queue)
        try:
            self._run_shared([each for each in queue if not each.scenario.exclusive])
            self._run_exclusive([each for each in variants if each.scenario.exclusive])
            self._wait(lambda: not self._busy())
            self._sweep()
        except Interrupted as interrupt:
            for trial in list(self._running):
                self._finish(trial, trial.conclude(interrupt))
            if self._cut_short or self._done < self._total:
                raise
            return
        if self._failure:
            raise self._failure

    def _settings_for(self, variant: Variant) -> Settings:
        routing = variant.scenario.aggregator_routing
        return self._sites.settings if routing is None else replace(self._sites.settings, aggregator_routing=routing)

    def _run_shared(self, queue: list[Variant]) -> None:
        observers = [self._sites.shared(self._settings_for(variant)) for variant in queue]
        if queue:
            progress.say(f"Running {len(queue)} variant{'s' * (len(queue) > 1)}, up to {self._jobs} at a time")
        next_launch, calm, self._unlaunched = 0.0, [], len(queue)
        for variant, observer in zip(queue, observers, strict=True):
            self._wait(partial(self._has_room, set(observers), next_launch))
            self._unlaunched -= 1
            thread = self._spawn(self._shared_trial, variant, observer)
            calm += [thread] * variant.scenario.needs_calm
            next_launch = time.monotonic() + _LAUNCH_SPACING * (1 + variant.scenario.needs_calm)
        self._wait(lambda: not any(thread.is_alive() for thread in calm))

    def _has_room(self, observers: set[Observer], not_before: float) -> bool:
        if time.monotonic() < not_before or self._busy() >= self._jobs:
            return False
        return all(each.longest_pod_start() < _BACKLOG_SECONDS for each in observers)

    def _run_exclusive(self, variants: list[Variant]) -> None:
        groups: dict[str, list[Variant]] = defaultdict(list)
        for variant in variants:
            groups[variant.series or variant.id].append(variant)
        if groups:
            self._wait(lambda: self._busy() <= _STRAGGLERS)
            self._sweep()
        mine: list[threading.Thread] = []
        for series in sorted(groups.values(), key=lambda group: -sum(each.expected_seconds for each in group)):
            self._wait(
                lambda: self._busy() < self._jobs and sum(each.is_alive() for each in mine) < _EXCLUSIVE_CLUSTERS
            )
            if self._failure is None:
                mine.append(self._spawn(self._exclusive_trials, series))

    def _shared_trial(self, variant: Variant, observer: Observer) -> None:
        trial = self._try(variant, observer)
        if self._unlaunched > _LAST_STRETCH:
            trial.clean_up()
        else:
            with self._lock:
                self._unswept.append(trial)

    def _exclusive_trials(self, series: list[Variant]) -> None:
        with self._sites.exclusive(self._settings_for(series[0]), series[0].scenario.workers) as observer:
            for variant in series:
                self._try(variant, observer)

    def _try(self, variant: Variant, observer: Observer) -> Trial:
        stop.check()
        trial = Trial(variant, observer, self._sites.run_id, self._sites.settings)
        self._running.add(trial)
        self._finish(trial, trial.run())
        return trial

    def _finish(self, trial: Trial, outcome: Outcome) -> None:
        with self._lock:
            if trial in self._running:
                self._running.remove(trial)
                self._done += 1
                self._cut_short |= outcome.verdict == "error" and stop.requested.is_set()
                progress.say(f"[{self._done}/{self._total}] {outcome.id}: {_in_brief(outcome)}")
                self._last_word = time.monotonic()
                self._deliver(outcome)

    def _sweep(self) -> None:
        with self._lock:
            finished, self._unswept = self._unswept, []
        for trial in finished:
            stop.check()
            trial.clean_up()

    def _spawn(self, work: Callable[..., None], *arguments: object) -> threading.Thread:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:
                self._failure = self._failure or error

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        self._threads = [*(each for each in self._threads if each.is_alive()), thread]
        return thread

    def _busy(self) -> int:
        return sum(thread.is_alive() for thread in self._threads)

    def _wait(self, condition: Callable[[], bool]) -> None:
        while not condition():
            stop.sleep(0.05)
            if self._running and time.monotonic() - self._last_word > progress.REMINDER_SECONDS:
                self._last_word = time.monotonic()
                names = sorted(trial.variant.id for trial in list(self._running))
                progress.say(f"[{self._done}/{self._total}] {len(names)} running, such as {names[0]}")
        stop.check()


def _in_brief(outcome: Outcome) -> str:
    if any(event.kind == "skipped" for event in outcome.timeline):
        return "skipped"
    return f"{outcome.verdict}{f' ({outcome.cause.id})' if outcome.cause else ''}, {outcome.seconds} s"
