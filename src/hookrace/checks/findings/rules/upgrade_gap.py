"""The finding `upgrade-gap`."""

from collections.abc import Iterator, Sequence

from hookrace.analysis import common_advice
from hookrace.analysis.timeline import CALL_FAILED, ends
from hookrace.checks.findings import common_patches, losses
from hookrace.checks.findings.evidence import Case, Harm, as_chosen, listed, short, title_of
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.rules.conversion_fails import is_its_own
from hookrace.checks.findings.stopping import how_it_stopped
from hookrace.core import events
from hookrace.core.call_errors import BAD_CERTIFICATE, CallError
from hookrace.core.kube import describe
from hookrace.core.result import Finding, Severity
from hookrace.install.plan import Server
from hookrace.install.plan.bundles import asks_for_injection
from hookrace.manifests import pem

MEANING = Meaning(
    "upgrade interrupted",
    "Calls fail, or fail open, while the upgrade runs.",
    "The earlier release is upgraded under steady requests.",
    "Keep the CA, and serve a new path, port or name one release before it is called.",
)
_ROLLED_BACK = "Once an upgrade has stopped before its last hooks and is rolled back"
_ON_A_ROLLBACK_TOO = "Add post-rollback to the helm.sh/hook of each post-upgrade hook that completes the webhook."
_WITHOUT_LOOKUP = (
    "Argo CD renders a chart with no cluster, so `lookup` finds nothing. Have cert-manager issue the certificate, or "
    "list the Secret's data and the caBundle under ignoreDifferences, with RespectIgnoreDifferences=true."
)
_NOT_SERVED = frozenset({CallError.NO_SUCH_PATH, CallError.BAD_REQUEST})
# What a lost call's error says, why, and the fix.
_GAPS = {
    BAD_CERTIFICATE: (
        "its caBundle or its Service's name changes while the pods still serve the old certificate",
        f"{common_advice.KEEP_THE_CERTIFICATE} Add a new DNS name one release before it is called.",
    ),
    _NOT_SERVED: (
        "one release's configuration calls a path or review version that the other release's pods do not serve",
        "Serve a new path or review version one release before it is called, and an old one for one release after.",
    ),
    frozenset({CallError.NO_SERVICE}): (
        "the configuration and its Service do not change at the same moment",
        "Add the new Service or port one release before it is called, and keep the old one for one release after.",
    ),
}


def find(case: Case) -> Iterator[Finding]:
    began, sent = case.timeline.action("upgrade"), case.timeline.first(events.CallsSent)
    if not began or not case.webhooks:
        return
    yield from _not_rolled_back(case)
    yield from _for_good(case, began)
    if not sent or case.timeline.of(events.DeadlineMissed):
        return
    reset = list(_bundles_reset(case, began))
    yield from reset
    # An upgrade undoes hookrace's own edit of a caBundle for a moment.
    edited = {name for each in case.plan.supplied.bundles for name in each.webhooks}
    orphans = {name for each in case.timeline.of(events.Orphaned) for name in each.webhooks}
    lost = [each for each in losses.lost_since(case, began) if each.t <= sent.t]
    lost = [each for each in lost if each.webhook not in edited or each.call_error not in BAD_CERTIFICATE]
    lost = [call for call in lost if call.webhook not in orphans]
    for harm in case.by_server((case.webhook(call.webhook, error=call.error), call) for call in lost):
        server = case.server(harm.webhooks[0])
        if server is None or server.added or title_of(server) in {each.server for each in reset}:
            continue
        share = f"{len(harm.events)} of {max(sent.calls.get(server.key, 0), len(harm.events))} requests"
        share += " failed" if any(each.result == "refused" for each in harm.events) else " passed unchecked"
        if recreated := _recreated_as_a_hook(case, began, harm, share):
            yield recreated
            continue
        for errors, (why, fix) in _GAPS.items():
            if calls := [each for each in harm.events if each.call_error in errors]:
                summary = f"During the upgrade, {share}: {why}. The API server said: {short(calls[0].error)}"
                can_look_up = all(each.configuration.origin.can_look_up for each in harm.webhooks)
                if not can_look_up:
                    fix = fix.replace(common_advice.KEEP_THE_CERTIFICATE, _WITHOUT_LOOKUP)
                assumed = "each release's stand-in serves only its own paths, ports and review versions"
                assumption = assumed if errors is _NOT_SERVED and not server.real else None
                if errors is BAD_CERTIFICATE and not server.real:
                    assumption = _how_the_stand_in_recovered(case, server, began)
                found = case.finding("upgrade-gap", "warning", harm.webhooks, summary, fix, ends(calls), assumption)
                found.keeps_the_ca = errors is BAD_CERTIFICATE and can_look_up
                yield found
                break
        else:
            yield _while_pods_change(case, server, harm.events, share)


def _for_good(case: Case, began: events.Action) -> Iterator[Finding]:
    seen: list[events.Contradicted | events.CallsFail] = [
        *case.timeline.of(events.Contradicted),
        *(
            each
            for each in case.timeline.of(events.CallsFail)
            if case.timeline.action("roll-back") or not is_its_own(each)
        ),
    ]
    for harm in case.by_server((case.webhook("", [each.key]), each) for each in seen if each.index > began.index):
        first = harm.events[0]
        why = first.what if isinstance(first, events.Contradicted) else ""
        when = _ROLLED_BACK if case.timeline.action("roll-back") else "After the upgrade"
        summary = f"{when}, every call fails, and that does not pass: {short(first.error)} {why}".strip()
        fix = next(
            (fix for errors, (_, fix) in _GAPS.items() if first.call_error in errors),
            "Correct what the error names.",
        )
        if case.timeline.action("roll-back"):
            fix = f"{_ON_A_ROLLBACK_TOO} {fix}"
        assumption = case.assumed_of_the_certificate(case.server(harm.webhooks[0]))
        yield case.finding("upgrade-gap", "error", harm.webhooks, summary, fix, harm.events[:3], assumption)


def _not_rolled_back(case: Case) -> Iterator[Finding]:
    for harm in case.by_server((case.webhook("", [each.key]), each) for each in case.timeline.of(events.NotRolledBack)):
        summary = f"{_ROLLED_BACK}, requests can pass unchecked from then on: {harm.events[0].text}."
        severity: Severity = "error" if any(each.is_gone for each in harm.events) else "warning"
        finding = case.finding("upgrade-gap", severity, harm.webhooks, summary, _ON_A_ROLLBACK_TOO, harm.events[:3])
        yield finding.model_copy(update={"key": "rollback"})


def _bundles_reset(case: Case, began: events.Action) -> Iterator[Finding]:
    """The gap can be milliseconds long, so whether a call meets it must not decide the finding."""
    changes = case.timeline.of(events.ConfigurationChanged, after=began.t)
    filled_by_hookrace = {name for bundle in case.plan.supplied.bundles for name in bundle.webhooks}
    undone = []
    for webhook in (each for each in case.webhooks if each.spec["clientConfig"].get("caBundle")):
        own = [each for each in changes if each.field == f"webhooks[{webhook.name}].clientConfig.caBundle"]
        own = [each for each in own if each.subject == describe(webhook.configuration.obj)]
        if webhook.name in filled_by_hookrace:
            # A real CA is replaced only because hookrace lacks its key. Putting that back harms nobody.
            is_undone = not pem.certificates(webhook.spec["clientConfig"]["caBundle"])
        else:
            is_undone = len({each.manager for each in own}) > 1
        if is_undone:
            undone += [(webhook, each) for each in own]
    for harm in case.by_server(undone):
        names = {each.name for each in harm.webhooks}
        lost = [each for each in case.timeline.requests(*CALL_FAILED) if each.t >= began.t and each.webhook in names]
        summary = "The upgrade puts the manifest's own caBundle back, and calls fail until it is filled again"
        summary += f": {len(lost)} did here. The API server said: {short(lost[0].error)}" if lost else "."
        assumption = case.assumed_of_the_certificate(case.server(harm.webhooks[0]))
        severity: Severity = "warning"
        if names & filled_by_hookrace:
            assumption = "whatever wrote the CA writes it again at once, as hookrace did in its place"
            if not any(asks_for_injection(webhook.configuration.obj) for webhook in harm.webhooks):
                summary += " No injector is asked to fill it again, so that lasts until a person or a restart does."
                severity, assumption = "error", "whatever wrote the CA does not watch the configuration"
        evidence = [*harm.events[:2], *ends(lost)]
        finding = case.finding(
            "upgrade-gap", severity, harm.webhooks, summary, common_advice.LEAVE_OUT_THE_BUNDLE, evidence, assumption
        )
        yield common_patches.with_fix(case, finding, common_patches.without_placeholders(harm.webhooks))


def _recreated_as_a_hook(case: Case, began: events.Action, harm: Harm[events.Admission], share: str) -> Finding | None:
    """Helm deletes a hook before it creates it again, and the caBundle that was written into it goes too."""
    deleted = {event.subject for event in case.timeline.of(events.ConfigurationDeleted, after=began.t)}
    without_a_bundle = (webhook for webhook in harm.webhooks if not webhook.spec["clientConfig"].get("caBundle"))
    hooks = {describe(webhook.configuration.obj) for webhook in without_a_bundle if webhook.configuration.hooks}
    calls = [call for call in harm.events if call.call_error in BAD_CERTIFICATE]
    if not calls or not hooks & deleted:
        return None
    summary = (
        f"During the upgrade, {share}: {listed(sorted(hooks & deleted))} is a hook, so it is deleted and created "
        f"again, and has no caBundle until that is filled. The API server said: {short(calls[0].error)}"
    )
    fix = "Make the configuration an ordinary object of the chart, and fill its caBundle in a post-install hook."
    assumption = case.assumed_of_the_certificate(case.server(harm.webhooks[0]))
    return case.finding("upgrade-gap", "warning", harm.webhooks, summary, fix, ends(calls), assumption)


def _how_the_stand_in_recovered(case: Case, server: Server, began: events.Action) -> str:
    """What ended the gap after a new certificate. The real server may not do the same."""
    stopped = case.timeline.of(events.PodTerminating, lane="webhook", after=began.t)
    if any(pod.namespace == server.namespace and pod.ref.name.startswith(f"{server.name}-") for pod in stopped):
        return f"the gap ends when the new pods are Ready, which takes their stand-ins {server.startup_delay:g} s"
    return (
        "the server reloads its certificate when the Secret changes, as its stand-in does. The upgrade replaces "
        "no pod, so if the server reads its certificate only at its start, every call fails until it is restarted"
    )


def _while_pods_change(case: Case, server: Server, lost: Sequence[events.Admission], share: str) -> Finding:
    conduct, webhooks = server.conduct, case.webhooks_of(server)
    stopped = case.timeline.first(events.PodTerminating, lane="webhook")
    summary, has_evidence = f"As in any rollout, its pods were replaced, and meanwhile {share}.", True
    repeats = ["rollout-gap", "ready-too-early"]
    assumption = f"the stand-in exits on SIGTERM, and takes {server.startup_delay:g} s to be ready"
    if not server.has_readiness_probe:
        fix = "Add a readinessProbe on the port that the webhook is served on."
    elif not conduct.overlaps:
        fix = common_advice.keep_a_pod_ready(server.kind)
    elif stopped is None or lost[0].t < stopped.t - 1:
        summary = f"During the upgrade, {share}, while the earlier pods still ran: {short(lost[0].error)}"
        fix = "Let the Service reach old pods and new: keep its selector, and target a port by a name that both have."
        assumption, repeats = "each release's stand-in listens only on its own ports", []
    elif stopping := how_it_stopped(case, server, lost):
        summary, fix = f"{summary} {stopping.seen}", stopping.fix
    else:
        has_evidence = server.real or bool(conduct.stops_at_once)
        fix = common_advice.LINGER if has_evidence else "Pass --pull or --image to test the real server."
    if has_evidence and (own := case.rewritten_through(webhooks)):
        summary += f" The upgrade itself writes {listed(own)} through it, and fails if that meets the gap."
    finding = case.finding(
        "upgrade-gap",
        "warning" if has_evidence else "info",
        webhooks,
        summary,
        fix,
        ends(lost),
        None if server.real else assumption,
        at_server=True,
    ).model_copy(update={"repeats": repeats})
    return as_chosen(finding) if repeats and has_evidence and case.is_best_effort(webhooks) else finding
