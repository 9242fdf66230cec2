"""Runs variants side by side, the longest first."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from hookrace.analysis import stalls
from hookrace.analysis.judge import never_came_up, rejected_input
from hookrace.cluster.settings import Settings
from hookrace.core import progress, stop
from hookrace.core.errors import HookraceError, Interrupted, MachineError, RejectedInput, own_fault
from hookrace.core.result import Outcome
from hookrace.install.files import Files
from hookrace.lab.reused_cluster import Site
from hookrace.machine import capacity
from hookrace.privacy.redaction import redacted_text
from hookrace.recording.observer import Observer
from hookrace.report.text import count
from hookrace.runner.cluster_reuse import BOOT_SECONDS, Queue
from hookrace.runner.pacing import Pace
from hookrace.runner.pool import ClusterPool
from hookrace.runner.variant_run import VariantRun, skipped, without_a_run
from hookrace.runner.variants import Variant

# Stopping pods is as much work as starting them. With this few variants to go, the node has room to put it off.
_LAST_STRETCH = 32
# A cluster may boot beside this many variants on the shared one, which by then are in their long waits.
_STRAGGLERS = 4
_FEW = 12


class Runner:
    def __init__(self, pool: ClusterPool, jobs: int | None, deliver: Callable[[Outcome], None]) -> None:
        """`deliver` gets each outcome as it is reached, one call at a time."""
        self._pool, self._deliver = pool, deliver
        self._jobs = jobs or _capped(capacity.default_jobs(), "variants")
        self._lock = threading.Lock()
        self._running: set[VariantRun] = set()
        self._threads: list[threading.Thread] = []
        self._on_their_own: list[threading.Thread] = []
        self._booting: set[str] = set()  # the variants that wait for their own cluster
        self._to_clean_up: list[VariantRun] = []
        self._stalled: list[Variant] = []  # to be run again
        self._first_stalls: dict[str, str] = {}  # by variant
        self._failure: HookraceError | None = None
        self._rejected: dict[Files | None, RejectedInput] = {}
        self._done = self._total = self._unlaunched = 0
        self._cut_short = self._shows_bar = False
        self._last_word = time.monotonic()

    def run(self, variants: Sequence[Variant], *, more_follow: bool = False) -> None:
        """Returns when all have been delivered. After an interrupt, those under way are delivered as errors.

        If `more_follow` that are like these, their clusters boot early.
        """
        for variant in (each for each in variants if each.skipped):
            self._deliver(skipped(variant, self._pool.settings))
        to_run = (each for each in variants if not each.skipped)
        queue = sorted(to_run, key=lambda each: (each.scenario.needs_calm, -each.expected_seconds))
        exclusive = [each for each in queue if each.exclusive]
        workers = min((each.scenario.workers for each in exclusive), default=0)
        clusters = (
            min(self._jobs, _capped(capacity.exclusive_clusters(workers=workers), "clusters")) if exclusive else 0
        )
        self._total = len(queue)
        progress.expect([each.id for each in queue])
        self._say_if_slow(exclusive, clusters)
        try:
            self._run_all(queue, clusters, more_follow=more_follow)
            if self._stalled and not self._failure:
                self._run_all(
                    [each for each in queue if any(each is one for one in self._stalled)], clusters, again=True
                )
            self._clean_up()
        except Interrupted as interrupt:
            for run in list(self._running):
                self._finish(run, run.conclude(interrupt))
            if self._cut_short or self._done < self._total:
                raise
            return
        if self._failure:
            raise self._failure

    def _run_all(self, queue: list[Variant], clusters: int, *, again: bool = False, more_follow: bool = False) -> None:
        shared, exclusive = [each for each in queue if not each.exclusive], [each for each in queue if each.exclusive]
        # A few variants leave the machine room for a second cluster, so its variant need not wait for them.
        has_room = len(shared) <= _FEW and not again and not any(each.scenario.needs_calm for each in queue)
        alone = [each for each in exclusive if (each.scenario.starts, each.scenario.leaves) == ("empty", "changed")]
        early = alone[:1] if has_room and shared else []
        self._run_exclusive(early, clusters)
        self._run_shared(shared)
        self._run_exclusive(
            [each for each in exclusive if all(each is not one for one in early)], 1 if again else clusters
        )
        if more_follow and exclusive:
            self._boot_spares(exclusive[0], min(clusters, len(self._on_their_own)))
        self._wait(lambda: not self._busy())

    def _boot_spares(self, like: Variant, wanted: int) -> None:
        """The last variants mostly wait, and a boot keeps a core busy."""
        self._wait(lambda: not self._booting or self._failure is not None)  # or one of this batch would take the spare
        workers, spares = like.scenario.workers, self._pool.spares
        if self._failure is None:
            for _ in range(min(wanted - len(spares), capacity.room_for_clusters(workers=workers))):
                self._pool.boot_a_spare(self._settings_for(like), workers)

    def _say_if_slow(self, exclusive: Sequence[Variant], clusters: int) -> None:
        if reason := next(
            filter(None, (each.why_not_shared for each in exclusive if not each.scenario.exclusive)), None
        ):
            self._shows_bar, seconds = True, [each.expected_seconds + BOOT_SECONDS for each in exclusive]
            estimate = max(sum(seconds) / clusters, max(seconds))
            progress.say(
                f"This install cannot share a cluster: {reason}. {count(len(seconds), 'variant')} will each get one, "
                f"{clusters} at a time, which takes about {max(round(estimate / 60), 1)} min."
            )
            progress.say(progress.bar(0, self._total))

    def _settings_for(self, variant: Variant) -> Settings:
        routing = variant.scenario.aggregator_routing
        return self._pool.settings if routing is None else replace(self._pool.settings, aggregator_routing=routing)

    def _run_shared(self, queue: list[Variant]) -> None:
        observers = [self._pool.shared(self._settings_for(variant)) for variant in queue]
        if queue:
            progress.say(f"Running {count(len(queue), 'variant')}, up to {self._jobs} at a time", routine=True)
        pace, calm, self._unlaunched = Pace(set(observers), many=len(queue) > _FEW), [], len(queue)
        for variant, observer in zip(queue, observers, strict=True):
            self._wait(lambda: self._busy() < self._jobs and pace.allows(any_running=bool(self._busy())))
            if self._failure:
                return
            self._unlaunched -= 1
            if self._is_pointless(variant):
                continue
            thread = self._spawn(partial(self._on_shared, variant, observer))
            pace.started(needs_calm=variant.scenario.needs_calm)
            if variant.scenario.needs_calm:
                calm.append(thread)
        self._wait(lambda: not any(thread.is_alive() for thread in calm))

    def _run_exclusive(self, variants: list[Variant], clusters: int) -> None:
        if variants:
            self._wait(lambda: self._busy() <= _STRAGGLERS)
            self._clean_up()
        mine, queue = self._on_their_own, Queue(variants)
        while queue and self._failure is None:
            self._wait(partial(self._may_begin_a_chain, clusters))
            if (variant := queue.first_of_a_chain()) is None:
                self._pause()
            elif self._failure or self._is_pointless(variant):
                queue.after(variant, is_up=False)
            else:
                progress.now(variant.id, "booting")
                self._booting.add(variant.id)
                mine.append(self._spawn(partial(self._on_its_own, variant, queue)))

    def _may_begin_a_chain(self, clusters: int) -> bool:
        """A boot keeps a core busy. More of them at once would only make the first later."""
        has_room = self._busy() < self._jobs and sum(each.is_alive() for each in self._on_their_own) < clusters
        return has_room and (len(self._booting) < capacity.cores() or self._failure is not None)

    def _on_shared(self, variant: Variant, observer: Observer) -> None:
        run = self._run_one(variant, observer, Site(), lambda: False)
        if self._unlaunched > _LAST_STRETCH:
            run.clean_up()
        elif not self._pool.is_short_lived or (observer.cluster.record.kept and run.left_finalizers):
            with self._lock:
                self._to_clean_up.append(run)

    def _on_its_own(self, first: Variant, queue: Queue) -> None:
        site = Site()
        variant: Variant | None = first
        settings, workers = self._settings_for(first), first.scenario.workers
        with self._pool.exclusive(
            settings, workers, keep=first.keep, with_stand_ins=bool(first.subject.files)
        ) as observer:
            self._booting.discard(first.id)
            while variant:
                outcome = self._run_one(variant, observer, site, partial(queue.has_one_for, variant)).conclude()
                if never_came_up(outcome):
                    self._skip(queue.give_up_on(variant), "the install does not come up")
                is_up = site.standing is not None and outcome.verdict != "error" and not self._failure
                variant = queue.after(variant, is_up=is_up)

    def _skip(self, variants: Sequence[Variant], why: str) -> None:
        with self._lock:
            for each in variants:
                self._hand_over(skipped(replace(each, skipped=why), self._pool.settings))

    def _run_one(
        self, variant: Variant, observer: Observer, site: Site, has_a_successor: Callable[[], bool]
    ) -> VariantRun:
        stop.check()
        run = VariantRun(variant, observer, self._pool.run_id, self._pool.settings, site, has_a_successor)
        self._running.add(run)
        progress.now(variant.id, "running")
        self._finish(run, run.run())
        return run

    def _finish(self, run: VariantRun, outcome: Outcome) -> None:
        with self._lock:
            if run in self._running:
                self._running.remove(run)
                self._pool.spans.append(run.span)
                if self._put_off(run, outcome):
                    return
                outcome.ran_again = self._first_stalls.get(outcome.id)
                self._cut_short |= outcome.verdict == "error" and stop.requested.is_set()
                self._hand_over(outcome)
                self._say(f"{outcome.id}: {_in_brief(outcome)}")
                if problem := rejected_input(outcome):
                    self._rejected[run.variant.subject.files] = RejectedInput(redacted_text(problem, [outcome]))

    def _hand_over(self, outcome: Outcome) -> None:
        self._done += 1
        progress.now(outcome.id, "done")
        self._deliver(outcome)

    def _put_off(self, run: VariantRun, outcome: Outcome) -> bool:
        """One that a stall has spoilt runs again once the others are done, but only once."""
        if not outcome.cause or outcome.cause.id != stalls.CAUSE or outcome.id in self._first_stalls:
            return False
        self._first_stalls[outcome.id] = outcome.cause.summary
        self._stalled.append(run.variant)
        progress.now(outcome.id, "waiting")
        progress.say(f"{outcome.id} will run again. {redacted_text(outcome.cause.summary, [outcome])}")
        return True

    def _is_pointless(self, variant: Variant) -> bool:
        """Once the API server has rejected an install, its other variants get the same error without a run."""
        with self._lock:
            if rejection := self._rejected.get(variant.subject.files):
                self._hand_over(without_a_run(variant, self._pool.settings, rejection))
            return bool(rejection)

    def _say(self, text: str) -> None:
        self._last_word = time.monotonic()
        done = progress.bar(self._done, self._total) if self._shows_bar else f"[{self._done}/{self._total}]"
        progress.say(f"{done} {text}", routine=True)

    def _clean_up(self) -> None:
        with self._lock:
            finished, self._to_clean_up = self._to_clean_up, []
        for run in finished:
            stop.check()
            run.clean_up()

    def _spawn(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except HookraceError as error:
                self._failure = self._failure or error
            except Exception as error:
                self._failure = self._failure or MachineError(f"hookrace failed: {own_fault(error)}")

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        self._threads = [*(each for each in self._threads if each.is_alive()), thread]
        return thread

    def _busy(self) -> int:
        return sum(thread.is_alive() for thread in self._threads)

    def _wait(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._pause()
        stop.check()

    def _pause(self) -> None:
        stop.sleep(0.05)
        if time.monotonic() - self._last_word > progress.REMINDER_SECONDS and (runs := list(self._running)):
            self._say(f"{len(runs)} running, such as {min(each.variant.id for each in runs)}")


def _capped(limit: capacity.Capacity, what: str) -> int:
    if limit.reason:
        progress.say(f"At most {limit.count} {what} run at a time: {limit.reason}")
    return limit.count


def _in_brief(outcome: Outcome) -> str:
    if outcome.skipped:
        return f"skipped, because {redacted_text(outcome.skipped, [outcome])}"
    return f"{outcome.verdict}{f' ({outcome.cause.id})' if outcome.cause else ''}, {outcome.seconds} s"
