"""The entry point of the runner: variants go in, and outcomes come out."""

import threading
from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from hookrace.cluster.settings import ClusterSettings
from hookrace.core import clock, progress, stop
from hookrace.core.errors import HookraceError, InputError, Interrupted
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Outcome
from hookrace.install.model import Install
from hookrace.install.subject import Subject
from hookrace.runner import webhook_discovery
from hookrace.runner.pool import ClusterPool
from hookrace.runner.run_outcomes import RunOutcomes
from hookrace.runner.scheduler import Scheduler
from hookrace.runner.variant_run import error_outcome
from hookrace.runner.variants import Variant, notes_on_fixed_parameters


class WebhookDiscovery(NamedTuple):
    """The install under test, with the webhooks that it registers at run time.

    `outcome` belongs to the run that discovered the webhooks. It is None if no such run was needed.
    """

    subject: Subject
    outcome: Outcome | None


class Session:
    """Runs variants on a pool of clusters, which lives until the session is closed. Use it in a `with` block."""

    def __init__(
        self,
        settings: ClusterSettings,
        jobs: int | None = None,
        rendezvous: Path | None = None,
        *,
        short_lived: bool = False,
    ) -> None:
        """`jobs` limits how many variants run at a time. `ClusterPool` describes the other arguments."""
        self.settings = settings
        self._jobs = jobs
        self._rendezvous = rendezvous
        self._short_lived = short_lived
        self._pool: ClusterPool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def pool(self) -> ClusterPool:
        """The cluster pool.

        It is created on first use, so that a session that runs nothing writes nothing to the cache.
        """
        if self._pool is None:
            self._pool = ClusterPool(self.settings, self._rendezvous, short_lived=self._short_lived)
        return self._pool

    def run(
        self,
        variants: Sequence[Variant],
        on_outcome: Callable[[Outcome], None] = lambda outcome: None,
        *,
        earlier: RunOutcomes | None = None,
        jobs: int | None = None,
        is_last: Callable[[Outcome], bool] = lambda outcome: False,
    ) -> RunOutcomes:
        """Run the variants, and return an outcome for each, even after an interrupt or a failure of the machine.

        A failure is raised only if it comes before any outcome. `on_outcome` gets each outcome as soon as it is known.
        If this continues an `earlier` run, the outcomes are added to that run's. Once `is_last` is true of an outcome,
        no more variants start, and those that have not started get no outcome. `jobs` replaces the session's limit.
        """
        earlier = earlier or RunOutcomes()
        started = clock.monotonic()
        outcomes: dict[str, Outcome] = {}
        incomplete = []
        has_seen_last = threading.Event()

        def collect(outcome: Outcome) -> None:
            outcomes[outcome.id] = outcome
            on_outcome(outcome)
            if is_last(outcome):
                has_seen_last.set()

        _announce_fixed_parameters(variants, earlier.variants)
        try:
            Scheduler(self.pool, jobs or self._jobs, collect).run(variants, abandoned=has_seen_last)
        except HookraceError as error:
            if not outcomes and not earlier.outcomes and not isinstance(error, Interrupted):
                raise
            unstarted = [variant for variant in variants if variant.id not in outcomes]
            for variant in unstarted:
                collect(error_outcome(variant, self.settings, error))
            total = len(earlier.variants) + len(variants)
            never_ran = f"; {len(unstarted)} of {total} variants never ran" if unstarted else ""
            incomplete.append(f"{error}{never_ran}")
        except KeyboardInterrupt:  # pytest handles Ctrl-C itself, so the threads have not yet been told to stop.
            stop.requested.set()
            raise
        variants_by_id = {variant.id: variant for variant in variants if variant.id in outcomes}
        return RunOutcomes(
            variants=[*earlier.variants, *variants_by_id.values()],
            outcomes=[*earlier.outcomes, *(outcomes[variant_id] for variant_id in variants_by_id)],
            incomplete_reasons=[*earlier.incomplete_reasons, *incomplete],
            environment=self.pool.environment,
            seconds=earlier.seconds + clock.monotonic() - started,
        )

    def discover_webhooks(
        self, subject: Subject, *, only_if_likely: bool = False, expected: Set[ObjectRef] = frozenset()
    ) -> WebhookDiscovery:
        """If the subject's real servers may register webhooks at run time, install it once to see which they are."""
        if subject.is_toy:
            return WebhookDiscovery(subject, None)
        install, outcome = webhook_discovery.discover_webhooks(
            subject.install.without_overrides, self._run_alone, only_if_likely=only_if_likely, expected=expected
        )
        return WebhookDiscovery(subject.with_install(install), outcome)

    def with_discovered_webhooks(self, variants: Sequence[Variant]) -> list[Variant]:
        """Return the variants with their subjects' run-time webhooks, which are discovered once for each install."""
        discovered: dict[Install, Install] = {}
        updated = []
        for variant in variants:
            install = variant.loaded_install
            if install is None:
                updated.append(variant)
                continue
            if install not in discovered:
                subject, outcome = self.discover_webhooks(variant.subject)
                if outcome and subject.lacks("webhook"):
                    raise InputError(
                        f"{subject.name} has no webhook in its manifests, and registered none at run time. Run "
                        "`hookrace check` on it for details."
                    )
                discovered[install] = subject.install
            updated.append(replace(variant, subject=variant.subject.with_install(discovered[install])))
        return updated

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def _run_alone(self, variant: Variant) -> Outcome:
        """Run one variant. Unlike `run`, raise an exception after an interrupt or a failure of the machine."""
        outcomes: list[Outcome] = []
        Scheduler(self.pool, self._jobs, outcomes.append).run([variant])
        return outcomes[0]


def _announce_fixed_parameters(variants: Sequence[Variant], earlier_variants: Sequence[Variant]) -> None:
    announced = notes_on_fixed_parameters(earlier_variants)
    for note in notes_on_fixed_parameters(variants):
        if note not in announced:
            progress.say(note)
