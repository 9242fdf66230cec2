"""Decides when each variant starts, and on which cluster.

Most variants run side by side on a shared cluster. An exclusive variant has a cluster to itself, which it may pass on
to the next exclusive variant (see cluster_reuse.py). The longest variants start first.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from hookrace.cluster.settings import ClusterSettings
from hookrace.core import clock, progress, stop
from hookrace.core.errors import Interrupted
from hookrace.core.plural import count
from hookrace.core.result import Outcome
from hookrace.lab.deploying.slow_leases import SlowLease
from hookrace.lab.handover import Handover
from hookrace.machine import capacity
from hookrace.recording.observer import Observer
from hookrace.runner.cluster_reuse import BOOT_SECONDS, ReuseQueue
from hookrace.runner.collector import OutcomeCollector
from hookrace.runner.pacing import Pacer
from hookrace.runner.pool import ClusterPool
from hookrace.runner.threads import ThreadGroup
from hookrace.runner.variant_run import VariantRun
from hookrace.runner.variants import Variant

_POLL_SECONDS = 0.05
# Up to this many variants cannot overload a node, and leave the machine enough capacity for a second cluster.
_FEW_VARIANTS = 12
# Stopping pods loads the node as much as starting them. Once no more than this many variants are left to start,
# clean-up is postponed so that it does not delay them.
_DEFER_CLEAN_UP_BELOW = 32
# An exclusive cluster may boot once no more than this many variants are running. By then they are mostly idle.
_MAX_RUNNING_DURING_BOOT = 4


class Scheduler:
    """Runs one list of variants. Each variant runs in a thread, and the calling thread decides when to start them."""

    def __init__(self, pool: ClusterPool, jobs: int | None, on_outcome: Callable[[Outcome], None]) -> None:
        """`jobs` limits how many variants run at a time. `on_outcome` gets each outcome, one call at a time."""
        self._pool = pool
        self._jobs = jobs or _announce_limit(capacity.default_jobs(), "variants")
        self._collector = OutcomeCollector(pool.settings, pool.spans.append, on_outcome)
        self._threads = ThreadGroup()
        self._chain_threads: list[threading.Thread] = []  # one thread per exclusive cluster, running its variants
        self._booting: set[str] = set()  # the ids of the variants whose exclusive cluster is booting
        self._unstarted_shared = 0
        self._deferred_clean_ups: list[VariantRun] = []
        self._abandoned = threading.Event()
        self._slow_leases: dict[str, SlowLease] = {}

    def run(self, variants: Sequence[Variant], *, abandoned: threading.Event | None = None) -> None:
        """Return when every outcome has been delivered. After an interrupt, the running variants end as errors.

        Once `abandoned` is set, no more exclusive variants start.
        """
        self._abandoned = abandoned or self._abandoned
        runnable = [variant for variant in variants if not variant.skip_reason]
        queue = sorted(runnable, key=lambda variant: (variant.scenario.needs_calm, -variant.expected_seconds))
        exclusive = [variant for variant in queue if variant.needs_own_cluster]
        self._collector.begin(queue, skipped=[variant for variant in variants if variant.skip_reason])
        max_clusters = self._max_clusters(exclusive)
        self._warn_if_install_cannot_share(exclusive, max_clusters)
        try:
            self._start_first_attempts(queue, max_clusters)
            self._wait_until_idle()
            self._run_stalled_again(queue)
            self._run_deferred_clean_ups()
        except Interrupted as interrupt:
            self._collector.conclude_running(interrupt)
            if not self._collector.is_complete:
                raise
            return
        if self._threads.failure:
            raise self._threads.failure

    def _start_first_attempts(self, queue: list[Variant], max_clusters: int) -> None:
        shared = [variant for variant in queue if not variant.needs_own_cluster]
        exclusive = [variant for variant in queue if variant.needs_own_cluster]
        has_room = 0 < len(shared) <= _FEW_VARIANTS and not any(variant.scenario.needs_calm for variant in queue)
        standalone = next(filter(_is_standalone, exclusive), None)
        if has_room and standalone:  # Start this exclusive variant now, in parallel with the shared variants.
            self._start_exclusive([standalone], max_clusters)
            exclusive = [variant for variant in exclusive if variant is not standalone]
        self._start_shared(shared)
        self._start_exclusive(exclusive, max_clusters)

    def _run_stalled_again(self, queue: list[Variant]) -> None:
        """Repeat the variants that a stall of the node invalidated, now that the machine has less to do."""
        stalled = [variant for variant in queue if self._collector.has_stalled(variant)]
        if stalled and not self._threads.failure:
            self._start_shared([variant for variant in stalled if not variant.needs_own_cluster])
            self._start_exclusive([variant for variant in stalled if variant.needs_own_cluster], max_clusters=1)
            self._wait_until_idle()

    # Variants on the shared cluster.

    def _start_shared(self, variants: list[Variant]) -> None:
        """Start the variants in order, as fast as the node keeps up."""
        if not variants:
            return
        observers = [self._pool.shared_cluster(self._settings_for(variant)) for variant in variants]
        progress.say(f"Running {count(len(variants), 'variant')}, up to {self._jobs} at a time", routine=True)
        pacer = Pacer(set(observers), many_variants=len(variants) > _FEW_VARIANTS)
        self._unstarted_shared = len(variants)
        timing_sensitive_threads = []
        for variant, observer in zip(variants, observers, strict=True):
            self._wait_until(partial(self._may_start_shared, pacer))
            if self._threads.failure:
                return
            self._unstarted_shared -= 1
            if self._collector.fail_if_install_was_rejected(variant):
                continue
            thread = self._threads.start(partial(self._run_shared, variant, observer))
            pacer.note_start(needs_calm=variant.scenario.needs_calm)
            if variant.scenario.needs_calm:
                timing_sensitive_threads.append(thread)
        # Booting an exclusive cluster would distort the timing of these variants, so wait for them to finish.
        self._wait_until(lambda: not any(thread.is_alive() for thread in timing_sensitive_threads))

    def _may_start_shared(self, pacer: Pacer) -> bool:
        running = self._threads.count_running()
        return running < self._jobs and pacer.allows_start(any_running=running > 0)

    def _run_shared(self, variant: Variant, observer: Observer) -> None:
        run = VariantRun(variant, observer, self._pool.settings, self._pool.run_id)
        self._collector.run_and_collect(run)
        if self._unstarted_shared > _DEFER_CLEAN_UP_BELOW:
            run.clean_up()
        # A short-lived pool deletes everything when it closes, so it normally needs no clean-up. The exception is a
        # kept cluster, where leftover finalizers would block the deletion of namespaces.
        elif not self._pool.is_short_lived or (observer.cluster.record.kept and run.left_finalizers):
            self._deferred_clean_ups.append(run)

    def _run_deferred_clean_ups(self) -> None:
        while self._deferred_clean_ups:
            stop.raise_if_requested()
            self._deferred_clean_ups.pop(0).clean_up()

    # Variants on exclusive clusters.

    def _max_clusters(self, exclusive: Sequence[Variant]) -> int:
        if not exclusive:
            return 0
        workers = min(variant.scenario.workers for variant in exclusive)
        return min(self._jobs, _announce_limit(capacity.exclusive_clusters(workers=workers), "clusters"))

    def _warn_if_install_cannot_share(self, exclusive: Sequence[Variant], max_clusters: int) -> None:
        """Say how long the run will take if it is the install, and not the scenario, that needs exclusive clusters."""
        reasons = (variant.why_not_shared for variant in exclusive if not variant.scenario.exclusive)
        reason = next(filter(None, reasons), None)
        if reason is None:
            return
        seconds = [variant.expected_seconds + BOOT_SECONDS for variant in exclusive]
        minutes = max(round(max(sum(seconds) / max_clusters, *seconds) / 60), 1)
        progress.say(
            f"This install cannot share a cluster: {reason}. {count(len(exclusive), 'variant')} will each get a "
            f"separate cluster, {max_clusters} at a time, which takes about {minutes} min."
        )
        self._collector.show_progress_bar()

    def _start_exclusive(self, variants: list[Variant], max_clusters: int) -> None:
        """Start new clusters until every variant is taken. Each cluster runs a chain of variants, one after another."""
        if not variants:
            return
        self._wait_until(lambda: self._threads.count_running() <= _MAX_RUNNING_DURING_BOOT)
        self._run_deferred_clean_ups()
        queue = ReuseQueue(variants)
        while queue.has_waiting() and not self._is_ending():
            self._wait_until(partial(self._may_start_chain, max_clusters))
            first = queue.take_for_new_cluster()
            if first is None:
                self._pause()
            elif self._is_ending() or self._collector.fail_if_install_was_rejected(first):
                queue.take_next_for_cluster(first, install_is_up=False)
            else:
                progress.set_state(first.id, "booting")
                self._booting.add(first.id)
                self._chain_threads.append(self._threads.start(partial(self._run_chain, first, queue)))

    def _may_start_chain(self, max_clusters: int) -> bool:
        clusters = sum(thread.is_alive() for thread in self._chain_threads)
        if self._threads.count_running() >= self._jobs or clusters >= max_clusters:
            return False
        # A boot keeps one core busy, so more boots than cores would only slow each boot down. A failed boot stays in
        # `_booting` forever, so ignore the limit after a failure.
        return len(self._booting) < capacity.engine_cores() or self._threads.failure is not None

    def _run_chain(self, first: Variant, queue: ReuseQueue) -> None:
        """Boot a cluster, and run variants on it until a variant leaves no running install for a successor."""
        with self._pool.exclusive_cluster(
            self._settings_for(first),
            first.scenario.workers,
            keep=first.keep_cluster,
            with_stand_ins=not first.subject.is_toy,
        ) as observer:
            self._booting.discard(first.id)
            variant: Variant | None = first
            handover: Handover | None = None
            while variant:
                run = VariantRun(
                    variant,
                    observer,
                    self._pool.settings,
                    self._pool.run_id,
                    inherited=handover,
                    slow_leases=self._slow_leases,
                )
                self._collector.run_and_collect(
                    run, cluster_will_be_reused=partial(queue.has_variant_to_reuse_cluster, variant)
                )
                if run.install_never_came_up:
                    self._collector.skip(
                        queue.take_variants_needing_install_of(variant), "the install does not come up"
                    )
                handover = None if self._is_ending() else run.handover
                variant = queue.take_next_for_cluster(variant, install_is_up=handover is not None)

    # Helpers.

    def _is_ending(self) -> bool:
        return self._threads.failure is not None or self._abandoned.is_set()

    def _settings_for(self, variant: Variant) -> ClusterSettings:
        routing = variant.scenario.aggregator_routing
        return self._pool.settings if routing is None else replace(self._pool.settings, aggregator_routing=routing)

    def _wait_until_idle(self) -> None:
        self._wait_until(lambda: not self._threads.count_running())

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._pause()
        stop.raise_if_requested()

    def _pause(self) -> None:
        clock.sleep(_POLL_SECONDS)
        self._collector.remind_if_silent()


def _is_standalone(variant: Variant) -> bool:
    """Return True if the variant neither reuses another variant's cluster nor passes its own cluster on."""
    return variant.scenario.starts == "empty" and variant.scenario.leaves == "changed"


def _announce_limit(limit: capacity.Capacity, plural_noun: str) -> int:
    """Return the limit's count, and tell the user if a lack of resources on the machine has lowered the limit."""
    if limit.reason:
        progress.say(f"At most {limit.count} {plural_noun} run at a time: {limit.reason}")
    return limit.count
