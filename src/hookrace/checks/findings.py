"""Builds the public `Finding` that result.json stores, from a judgement, its fix and the proof of that fix."""

from collections.abc import Sequence

from hookrace.checks.fixing.fix_records import Fix, Proof
from hookrace.checks.framework.judgement import Judgement
from hookrace.checks.judging import judge_install
from hookrace.checks.merging import keys_not_disproved, rules_that_explain
from hookrace.checks.profiles import outcome_id_in_profile
from hookrace.core.result import Finding, Outcome, WebhookCoverage
from hookrace.core.timeline import event_indexes
from hookrace.install.subject import Subject
from hookrace.manifests.strategic_merge import as_single_document


def findings(outcomes: Sequence[Outcome], subject: Subject) -> list[Finding]:
    """Return the findings that the outcomes show, most severe first, without acceptance, fixes or redaction."""
    judged = judge_install(outcomes, subject)
    return [
        assemble_finding(judgement, judged.webhook_coverage, also_in=judged.also_in[judgement.key])
        for judgement in judged.judgements
    ]


def assemble_finding(
    judgement: Judgement,
    coverage: Sequence[WebhookCoverage],
    *,
    also_in: Sequence[Outcome] = (),
    profile: str = "",
    fail_on: str | None = None,
    accepted: str | None = None,
    fix: Fix | None = None,
    proof: Proof | None = None,
) -> Finding:
    """Return the finding as result.json stores it. `fail_on` is set only if the profiles have different thresholds."""
    problem, affected = judgement.problem, judgement.problem.affected
    fix = fix or _fix_as_proposed(judgement)
    no_patch = judgement.no_patch
    proof = proof or Proof(holds=None, explanation=f"There is no patch: {no_patch.reason}." if no_patch else "")
    return Finding(
        id=judgement.id,
        key=judgement.key,
        earlier_keys=keys_not_disproved(judgement.legacy_keys, coverage),
        severity=judgement.severity,
        basis=judgement.basis,
        webhook=affected.names[0],
        webhooks=list(affected.names),
        server=affected.server_title,
        release=judgement.release,
        file=affected.file,
        line=affected.line,
        summary=_summary(judgement),
        fix=no_patch.safer_advice if no_patch and no_patch.safer_advice else problem.advice,
        assumption=_assumption(judgement),
        untested=problem.what_is_untested,
        cycle=list(problem.cycle),
        repeats=rules_that_explain(judgement),
        variant=outcome_id_in_profile(judgement.outcome, profile),
        also_in=sorted(outcome_id_in_profile(outcome, profile) for outcome in also_in),
        evidence=event_indexes(problem.events),
        replay=judgement.outcome.rerun,
        profiles=[profile] if profile else [],
        fail_on=fail_on,
        accepted=accepted,
        patch=as_single_document(fix.patches) if fix.patches else None,
        gives_up=fix.gives_up,
        change=fix.change,
        changed_files=list(fix.changed_files),
        helm_set=list(fix.helm_set),
        proved=proof.holds,
        proof=proof.explanation,
    )


def _fix_as_proposed(judgement: Judgement) -> Fix:
    """Return the patch as the rule proposed it, for a finding that was not fixed in the user's files."""
    patch = judgement.patch
    if not patch:
        return Fix()
    return Fix(patches=() if patch.is_private else patch.objects, gives_up=patch.gives_up)


def _summary(judgement: Judgement) -> str:
    sentences = [caveat.sentence for caveat in judgement.caveats if caveat.sentence]
    if not sentences:
        return judgement.problem.summary
    # A summary may end in a quoted error, which has no full stop.
    return " ".join([f"{judgement.problem.summary.rstrip('.')}.", *sentences])


def _assumption(judgement: Judgement) -> str | None:
    assumptions = [judgement.problem.assumption, *(caveat.assumption for caveat in judgement.caveats)]
    return ", and ".join(assumption for assumption in assumptions if assumption) or None
