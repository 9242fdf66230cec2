"""Assembles the `Result` of a check from its profiles' runs and its fixes."""

from collections.abc import Sequence

from hookrace.analysis.coverage import details_of_untried_tests, reasons_by_untried_test, remarks
from hookrace.checks.acceptance import accepted_keys, unmatched_keys
from hookrace.checks.dry_run import describe_plan
from hookrace.checks.findings import assemble_finding
from hookrace.checks.fixing.fix_records import Fixes
from hookrace.checks.framework.problems import workload_title
from hookrace.checks.profile_run import ProfileRun
from hookrace.checks.profiles import join_profiles, outcome_in_profile
from hookrace.checks.registry import SITUATIONS
from hookrace.checks.situation_variants import PROOF_RUN
from hookrace.core import clock, events
from hookrace.core.config import Config
from hookrace.core.result import SEVERITIES, Check, Finding, Outcome, Result, Span
from hookrace.install.subject import Subject
from hookrace.install.upgrades import upgrade_samples

MOUNT_REFRESH_ASSUMPTION = (
    "hookrace makes the kubelet refresh a mounted Secret as soon as the Secret has a new certificate. On your cluster, "
    "a pod gets that certificate up to 90 s later."
)


def assemble_result(configs: Sequence[Config], profiles: Sequence[ProfileRun], fixes: Fixes, loading: Span) -> Result:
    """Return the unredacted result. If the check ended early, `profiles` is shorter than `configs`."""
    has_several_thresholds = len({profile.check.config.failing_severity for profile in profiles}) > 1
    parts = [_result_of_profile(profile, fixes, has_own_threshold=has_several_thresholds) for profile in profiles]
    result = join_profiles(parts) if configs[0].profile_name else parts[0]

    if fixes.failure_reason:
        result.incomplete.append(f"{fixes.failure_reason}, so no fixes were written")
    result.incomplete += [f"the profile {config.profile_name} was not run" for config in configs[len(profiles) :]]
    thresholds = {config.failing_severity for config in configs}
    result.fail_on = next((severity for severity in SEVERITIES if severity in thresholds), None)
    result.wall_seconds = round(clock.monotonic() - loading.start, 1)
    result.spans = _spans(profiles, loading)

    check = result.check
    assert check is not None
    check.diff, check.diff_folder, check.kustomize_patch = fixes.diff, fixes.diff_folder, fixes.kustomize_patch
    check.accepted_keys = accepted_keys([profile.check.config for profile in profiles])
    check.unmatched = [] if check.dry_run else unmatched_keys(check.accepted_keys, result)
    return result


def _result_of_profile(profile: ProfileRun, fixes: Fixes, *, has_own_threshold: bool) -> Result:
    # If a fix made the input invalid, the fix's proof says so. That run is dropped, because the user's input was valid.
    proof_runs = [
        outcome for outcome in profile.later_outcomes if outcome.scenario == PROOF_RUN and not outcome.rejected_input
    ]
    name = profile.check.config.profile_name
    return Result(
        variants=[outcome_in_profile(outcome, name) for outcome in (*profile.results.outcomes, *proof_runs)],
        findings=_findings(profile, fixes, has_own_threshold=has_own_threshold),
        incomplete=profile.incomplete_reasons,
        environment=profile.results.environment,
        shard=profile.results.shard,
        check=_what_was_checked(profile),
    )


def _findings(profile: ProfileRun, fixes: Fixes, *, has_own_threshold: bool) -> list[Finding]:
    config, judged = profile.check.config, profile.judged_install
    install = judged.subject.install
    return [
        assemble_finding(
            judgement,
            judged.webhook_coverage,
            also_in=judged.also_in.get(judgement.key, ()),
            profile=config.profile_name,
            fail_on=config.failing_severity if has_own_threshold else None,
            accepted=profile.accepted_reasons.get(judgement.key),
            fix=fixes.fix_by_id.get((install, judgement.key)),
            proof=fixes.proof_by_id.get((install, judgement.key)),
        )
        for judgement in judged.judgements
    ]


def _what_was_checked(profile: ProfileRun) -> Check:
    subject, outcomes = profile.results.subject, profile.results.outcomes
    install = subject.install
    if not outcomes:  # No situation was assigned to this shard.
        return Check(inputs=list(install.paths))
    if profile.results.found_no_webhook:
        return Check(
            inputs=list(install.paths),
            substitutions=subject.substitutions,
            notes=list(install.notes),
            not_tried=reasons_by_untried_test(outcomes),
        )
    name, is_dry_run = profile.check.config.profile_name, profile.check.config.dry_run
    coverage = profile.judged_install.webhook_coverage
    return Check(
        inputs=list(install.paths),
        situations=list(SITUATIONS),
        pass_messages={situation.name: situation.pass_message for situation in SITUATIONS.values()},
        real_servers=[workload_title(server.ref) for server in install.servers if server.runs_real_image],
        stand_ins=[
            workload_title(server.ref)
            for server in install.servers
            if not server.runs_real_image and not server.replaces_external_server
        ],
        substitutions=_substitutions(subject, outcomes),
        webhooks=[] if is_dry_run else [webhook.model_copy(update={"profile": name}) for webhook in coverage],
        dry_run=describe_plan(install) if is_dry_run else None,
        left_out={release.name: release.reason for release in install.inputs.left_out},
        notes=[*install.notes, *upgrade_samples(install).notes, *remarks(outcomes)],
        not_tried=reasons_by_untried_test(outcomes),
        not_tried_details=details_of_untried_tests(outcomes),
    )


def _substitutions(subject: Subject, outcomes: Sequence[Outcome]) -> list[str]:
    """Return a sentence for each way in which the check's cluster differs from a production cluster."""
    substitutions = list(subject.substitutions)
    if any(not server.runs_real_image for server in subject.install.servers):
        substitutions.append(
            "In situations where start-up time does not matter, stand-in servers start with no delay and the kubelet "
            "probes them every second."
        )
    if any(event.kind == events.MountsRefreshed.kind for outcome in outcomes for event in outcome.timeline):
        substitutions.append(MOUNT_REFRESH_ASSUMPTION)
    tools = [document.origin.deploy_tool for document in subject.install.documents]
    simulated = dict.fromkeys(tool.display_name for tool in tools if tool.is_simulated_controller)
    return [
        *substitutions,
        *(f"{name} does not run. A stand-in that imitates {name} applies the install." for name in simulated),
    ]


def _spans(profiles: Sequence[ProfileRun], loading: Span) -> list[Span]:
    """Return the timed steps of this check, without the older spans of a session that the caller supplied."""
    sessions = dict.fromkeys(profile.session for profile in profiles if not profile.check.config.dry_run)
    spans = [loading, *(span for session in sessions for span in session.pool.spans)]
    return [
        span.model_copy(update={"start": round(span.start - loading.start, 1), "seconds": round(span.seconds, 1)})
        for span in sorted(spans, key=lambda span: span.start)
        if span.start >= loading.start
    ]
