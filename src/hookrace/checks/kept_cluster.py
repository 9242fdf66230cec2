"""Implements --keep-cluster, which leaves a cluster running in the state that showed the most severe finding."""

from dataclasses import replace

from hookrace.checks.profile_run import ProfileRun
from hookrace.checks.registry import SITUATIONS
from hookrace.checks.running import keeps_cluster_of_first_run
from hookrace.checks.situation_variants import plan_variants, variant_repeating
from hookrace.core import progress


def keep_cluster_if_requested(profile: ProfileRun) -> None:
    """Run the situation with the most severe finding again, on a cluster that is not deleted afterwards.

    A second run is needed because that situation is known only after the whole check has finished.
    """
    subject = profile.judged_install.subject
    if not profile.check.config.keep_cluster or keeps_cluster_of_first_run(profile.check):
        return
    if profile.incomplete_reasons or not profile.results.outcomes or subject.lacks("webhook"):
        return
    accepted_last = sorted(
        profile.judged_install.judgements, key=lambda judgement: judgement.key in profile.accepted_reasons
    )
    if accepted_last:
        variant = variant_repeating(accepted_last[0].outcome, subject)
    else:
        variant = plan_variants(subject, [SITUATIONS["cold-start"]])[0]
    progress.say(f"Running the situation {variant.scenario.name} again, on a cluster that will be kept")
    profile.run_again([replace(variant, keep_cluster=True)])
