"""The pipeline's fixing step: collects the requested changes, makes them, and optionally verifies them."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from hookrace.checks.fixing.fix_records import Fixes, FixId, FixRequest, Proof
from hookrace.checks.fixing.fix_set import FixSet
from hookrace.checks.fixing.proof import Prover
from hookrace.checks.framework.judgement import Judgement
from hookrace.checks.profile_run import ProfileRun
from hookrace.core.errors import HookraceError
from hookrace.install.model import Install


def fix_findings(profiles: Sequence[ProfileRun], *, prove: bool) -> Fixes:
    """Return the fixes for all findings that are not accepted. With `prove`, fixes that do not work are dropped."""
    requests = []
    for profile in profiles:
        for judgement in profile.judged_install.judgements:
            request = _request_for(judgement, profile.judged_install.subject.install)
            if request and judgement.key not in profile.accepted_reasons:
                requests.append(request)
    if not requests:
        return Fixes()
    proofs: dict[FixId, Proof] = {}
    try:
        with ExitStack() as scratch_folders:
            fix_set = FixSet(
                [profile.judged_install.subject.install for profile in profiles], requests, scratch_folders
            )
            if prove and not any(profile.incomplete_reasons for profile in profiles):
                fix_set, proofs = Prover(profiles).prove(fix_set)
            return replace(fix_set.to_fixes(), proof_by_id=proofs)
    except HookraceError as error:
        return Fixes(failure_reason=str(error))


def _request_for(judgement: Judgement, install: Install) -> FixRequest | None:
    problem = judgement.problem
    if judgement.patch:
        return FixRequest(install, judgement.key, judgement.id, problem.advice, judgement.patch)
    if problem.needs_chart_to_reuse_ca:
        for webhook in install.input_manifest.every_webhook:
            if webhook.name == problem.affected.names[0] and webhook.configuration.origin.chart:
                return FixRequest(
                    install,
                    judgement.key,
                    judgement.id,
                    problem.advice,
                    configuration_needing_stable_ca=webhook.configuration,
                )
    return None
