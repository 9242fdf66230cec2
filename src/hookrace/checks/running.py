"""Runs the situations of one check on clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from hookrace.checks.dry_run import planned_outcomes
from hookrace.checks.loaded_check import LoadedCheck
from hookrace.checks.shards import variants_of_shard
from hookrace.checks.situation_variants import plan_variants, replay_command
from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.core.result import Environment, Outcome, Shard
from hookrace.install.subject import Subject
from hookrace.privacy.redaction import redacted_text
from hookrace.runner.session import Session, WebhookDiscovery
from hookrace.runner.webhook_discovery import undiscovered_configurations


@dataclass(frozen=True)
class SituationResults:
    """What the situations of one check showed. The outcomes are not yet redacted, because the rules read them."""

    subject: Subject  # Includes the webhooks that the servers register at run time.
    outcomes: Sequence[Outcome]
    incomplete_reasons: Sequence[str] = ()  # Why the run ended early, if it did.
    environment: Environment = field(default_factory=Environment)
    shard: Shard | None = None
    # True if the input declares no webhook and registered none. `outcomes` then has only the discovery run.
    found_no_webhook: bool = False


def run_situations(check: LoadedCheck, session: Session) -> SituationResults:
    """Discover the webhooks that the install registers at run time, and run the selected situations."""
    if check.config.dry_run:
        return SituationResults(check.subject, planned_outcomes(check, session.settings))
    # The situations cannot start again if their cluster is to be kept, or if other shards must plan the same ones.
    can_start_again = not keeps_cluster_of_first_run(check) and not check.selection.shard
    results = _run_on(session.discover_webhooks(check.subject, only_if_likely=can_start_again), check, session)
    undiscovered = undiscovered_configurations(results.subject.install, results.outcomes)
    if undiscovered and not results.incomplete_reasons:
        return _run_on(session.discover_webhooks(results.subject, expected=undiscovered), check, session)
    return results


def _run_on(discovered: WebhookDiscovery, check: LoadedCheck, session: Session) -> SituationResults:
    """Run the situations, but start no more once one has met webhooks that are yet to be discovered."""
    subject, discovery = discovered
    if discovery and _has_nothing_to_test(subject, discovery):
        _, shard = variants_of_shard([], check.selection.shard)
        outcome = discovery.model_copy(update={"rerun": replay_command(subject)})
        return SituationResults(subject, [outcome], (), session.pool.environment, shard, found_no_webhook=True)

    variants = plan_variants(subject, check.selection.situations)
    if keeps_cluster_of_first_run(check):
        variants = [replace(variant, keep_cluster=True) for variant in variants]
    _announce_webhooks_without_rules(subject)
    variants, shard = variants_of_shard(variants, check.selection.shard, sorted(subject.platforms))
    if not variants:
        return SituationResults(subject, [], shard=shard)

    run = session.run(
        variants,
        jobs=check.config.jobs,
        is_last=lambda outcome: bool(undiscovered_configurations(subject.install, [outcome])),
    )
    for outcome in run.outcomes:
        if outcome.rejected_input:
            raise InputError(redacted_text(outcome.rejected_input, run.outcomes))
    return SituationResults(subject, run.outcomes, run.incomplete_reasons, run.environment, shard)


def keeps_cluster_of_first_run(check: LoadedCheck) -> bool:
    """Return True if --keep-cluster is given and only one situation runs, so that no second run is needed."""
    return check.config.keep_cluster and len(check.selection.situations) == 1 and len(check.subject.releases) < 2


def _has_nothing_to_test(subject: Subject, discovery: Outcome) -> bool:
    """Return True if the install has no webhooks, unless it started successfully and has a CRD upgrade to test."""
    has_crds_to_upgrade = not subject.lacks("earlier-release") and bool(subject.install.manifest.crds)
    return bool(subject.lacks("webhook")) and not (has_crds_to_upgrade and discovery.verdict != "stuck")


def _announce_webhooks_without_rules(subject: Subject) -> None:
    """Warn before the situations start, because the user may want to stop and supply the real image."""
    for webhook in subject.install.manifest.webhooks:
        if not webhook.spec.get("rules"):
            obstacle = subject.install.probe_plan.obstacle_by_webhook[webhook.key]
            progress.say(f"The webhook {webhook.name} cannot be tested: {obstacle.why}. {obstacle.fix}")
