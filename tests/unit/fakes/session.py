"""Lets a real `Session` judge given timelines, with no cluster."""

from hookrace.analysis.judge import judge
from hookrace.privacy.redaction import UnredactedOutcome
from hookrace.runner import session


def replay_timelines(monkeypatch, timeline_for=lambda variant: []):
    """Give each variant the outcome of `timeline_for(variant)`. Return a list that gets each (variant, settings)."""
    seen = []

    class Replaying:
        def __init__(self, pool, jobs, on_outcome):
            self._settings = pool.settings
            self._on_outcome = on_outcome

        def run(self, variants, **options):
            for variant in variants:
                seen.append((variant, self._settings))
                outcome = judge(timeline_for(variant)).model_copy(update=variant.outcome_fields(self._settings))
                self._on_outcome(UnredactedOutcome.of(outcome, variant.private_values))

    monkeypatch.setattr(session, "Scheduler", Replaying)
    return seen
