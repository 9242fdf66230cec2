"""A run for any front end: clusters up, variants through, and a result whatever happened."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, overload

from hookrace.analysis.judge import rejected_input
from hookrace.cluster.settings import Settings
from hookrace.core import progress, stop
from hookrace.core.errors import HookraceError, InputError, Interrupted, MachineError
from hookrace.core.result import Outcome, Result
from hookrace.install.files import Files
from hookrace.install.subject import Subject
from hookrace.privacy.redaction import private_values_of, redacted, redacted_outcome, redacted_text
from hookrace.runner import webhook_discovery
from hookrace.runner.install_reports import reports
from hookrace.runner.pool import ClusterPool
from hookrace.runner.run_outcomes import RunOutcomes, drop_needless_files
from hookrace.runner.runner import Runner
from hookrace.runner.signals import stopped_by_signals
from hookrace.runner.variant_run import without_a_run
from hookrace.runner.variants import Variant

__all__ = ["Discovery", "Session", "drop_needless_files", "stopped_by_signals"]

RunBatch = Callable[[Sequence[Variant]], list[Outcome]]


class Discovery(NamedTuple):
    subject: Subject
    outcome: Outcome | None


class Session:
    def __init__(
        self, settings: Settings, jobs: int | None = None, rendezvous: Path | None = None, *, short_lived: bool = False
    ) -> None:
        self.settings, self._jobs, self._rendezvous, self._short_lived = settings, jobs, rendezvous, short_lived
        self._asked: dict[Files, tuple[Files, Outcome | None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def pool(self) -> ClusterPool:
        return ClusterPool(self.settings, self._rendezvous, short_lived=self._short_lived)

    @overload
    def run(
        self,
        variants: Sequence[Variant],
        on_outcome: Callable[[Outcome], None] = ...,
        *,
        earlier: RunOutcomes | None = ...,
        more_follow: bool = ...,
    ) -> RunOutcomes: ...

    @overload
    def run(self, variants: Callable[[RunBatch], object], on_outcome: Callable[[Outcome], None] = ...) -> Result: ...

    def run(
        self,
        variants: Sequence[Variant] | Callable[[RunBatch], object],
        on_outcome: Callable[[Outcome], None] = lambda outcome: None,
        *,
        earlier: RunOutcomes | None = None,
        more_follow: bool = False,
    ) -> RunOutcomes | Result:
        """Run the variants, and return an outcome for each, even after an interrupt or a failure of the machine.

        Only a failure that comes before any outcome is raised. `on_outcome` gets each outcome as it is reached.
        The outcomes are added to those of an `earlier` run.
        """
        if callable(variants):
            return self._run_plan(variants, on_outcome)
        earlier = earlier or RunOutcomes()
        started = time.monotonic()
        outcomes: dict[str, Outcome] = {}
        incomplete = []

        def collect(outcome: Outcome) -> None:
            outcomes[outcome.id] = outcome
            on_outcome(outcome)

        _announce_fixed_parameters(variants, earlier.variants)
        try:
            Runner(self.pool, self._jobs, collect).run(variants, more_follow=more_follow)
        except HookraceError as error:
            if not outcomes and not earlier.outcomes and not isinstance(error, Interrupted):
                raise
            unstarted = [variant for variant in variants if variant.id not in outcomes]
            for variant in unstarted:
                collect(without_a_run(variant, self.settings, error))
            total = len(earlier.variants) + len(variants)
            never_ran = f"; {len(unstarted)} of {total} variants never ran" if unstarted else ""
            incomplete.append(f"{error}{never_ran}")
        except KeyboardInterrupt:  # under pytest, which handles Ctrl-C itself
            stop.requested.set()
            raise
        unique = {variant.id: variant for variant in variants}
        return RunOutcomes(
            variants=[*earlier.variants, *unique.values()],
            outcomes=[*earlier.outcomes, *(outcomes[name] for name in unique)],
            incomplete=[*earlier.incomplete, *incomplete],
            environment=self.pool.environment,
            seconds=earlier.seconds + time.monotonic() - started,
        )

    def discover_webhooks(self, subject: Subject) -> Discovery:
        return Discovery(*self.ask(subject))

    def with_discovered_webhooks(self, variants: Sequence[Variant]) -> list[Variant]:
        return [replace(variant, subject=self._with_its_webhooks(variant.subject)) for variant in variants]

    def _run_plan(
        self,
        plan: Callable[[RunBatch], object],
        deliver: Callable[[Outcome], None] = lambda _: None,
        *,
        more_follow: bool = False,
    ) -> Result:
        """`plan` runs one batch of variants, or several that depend on each other. `deliver` gets each outcome.

        The result, and what `deliver` gets, are redacted.
        """
        shown: dict[str, Outcome] = {}

        def redact(outcome: Outcome) -> None:
            shown[outcome.id] = redacted_outcome(outcome)
            deliver(shown[outcome.id])

        result = self.run_unredacted(plan, redact, more_follow=more_follow)
        rest = redacted(result.model_copy(update={"variants": []}), private_values_of(result.variants))
        return rest.model_copy(update={"variants": [shown[outcome.id] for outcome in result.variants]})

    def run_unredacted(
        self,
        plan: Callable[[RunBatch], object],
        deliver: Callable[[Outcome], None] = lambda _: None,
        *,
        more_follow: bool = False,
    ) -> Result:
        """For a caller that judges the timelines further, and then redacts the result itself."""
        began, result = time.monotonic(), Result()
        selected: dict[str, Variant] = {}
        outcomes: dict[str, Outcome] = {}

        def keep(outcome: Outcome) -> None:
            outcomes[outcome.id] = outcome
            deliver(outcome)

        def batch(variants: Sequence[Variant]) -> list[Outcome]:
            variants = [replace(each, subject=self._with_its_webhooks(each.subject)) for each in variants]
            said = {note for each in selected.values() for note in each.not_varied}
            for note in dict.fromkeys(note for each in variants for note in each.not_varied if note not in said):
                progress.say(note)
            selected.update({each.id: each for each in variants})
            Runner(self.pool, self._jobs, keep).run(variants, more_follow=more_follow)
            return [outcomes[each.id] for each in variants]

        try:
            plan(batch)
        except HookraceError as error:
            if not outcomes and not isinstance(error, Interrupted):
                raise
            unstarted = [each for each in selected.values() if each.id not in outcomes]
            for variant in unstarted:
                keep(without_a_run(variant, self.settings, error))
            never_ran = f"; {len(unstarted)} of {len(selected)} variants never ran" if unstarted else ""
            result.incomplete.append(f"{error}{never_ran}")
        except KeyboardInterrupt:  # under pytest, which handles Ctrl-C itself
            stop.requested.set()
            raise
        result.variants = [outcomes[name] for name in selected]
        result.installs = reports(list(selected.values()), result.variants)
        result.environment, result.wall_seconds = self.pool.environment, round(time.monotonic() - began, 1)
        return result

    def ask(self, subject: Subject) -> tuple[Subject, Outcome | None]:
        """If its real servers may register webhooks, run it once to see which. Returns it with those, and that run."""

        def run(variants: Sequence[Variant]) -> list[Outcome]:
            outcomes: list[Outcome] = []
            Runner(self.pool, self._jobs, outcomes.append).run(variants)
            for each in outcomes:
                if problem := rejected_input(each):
                    raise InputError(redacted_text(problem, [each]))
                if each.verdict == "error" and each.cause:
                    raise MachineError(redacted_text(each.cause.summary, [each]))
            return outcomes

        if subject.files is None:
            return subject, None
        if subject.files not in self._asked:
            self._asked[subject.files] = webhook_discovery.ask(subject.files, run)
        files, outcome = self._asked[subject.files]
        return replace(subject, files=files), outcome

    def _with_its_webhooks(self, subject: Subject) -> Subject:
        subject, asked = self.ask(subject)
        if asked and subject.lacks("webhook"):
            raise InputError(f"{subject.name} has no webhook, and registers none. `hookrace check` says why.")
        return subject

    def close(self) -> None:
        if "pool" in vars(self):
            self.pool.close()


def _announce_fixed_parameters(variants: Sequence[Variant], earlier: Sequence[Variant]) -> None:
    """Tell the user, once, of each parameter that cannot be varied for their install."""
    announced = {note for variant in earlier for note in variant.not_varied}
    for variant in variants:
        for note in variant.not_varied:
            if note not in announced:
                announced.add(note)
                progress.say(note)
