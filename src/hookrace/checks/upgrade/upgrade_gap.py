"""The finding `upgrade-gap`: webhook calls fail during an upgrade, or keep failing after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hookrace.analysis import common_advice
from hookrace.checks.common.availability import keep_a_pod_ready_advice
from hookrace.checks.common.failing_calls import is_failed_conversion
from hookrace.checks.common.gaps import describe_gaps
from hookrace.checks.common.lost_calls import failed_calls_to, lost_calls
from hookrace.checks.common.orphans import find_orphaned_configurations
from hookrace.checks.common.patches import remove_ca_bundles
from hookrace.checks.common.phrases import CORRECT_THE_ERROR, TEST_THE_REAL_SERVER, join_names, quote_call_error
from hookrace.checks.common.rule_assumptions import (
    certificate_assumption,
    shutdown_assumption,
    why_rollout_gap_is_info,
)
from hookrace.checks.common.shutdown import observed_shutdown
from hookrace.checks.common.unrun_jobs import UnrunJobs, affected_objects_and_secrets
from hookrace.checks.framework.caveats import DEPLOY_TOOL_CAVEATS
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Problem, Symptom, workload_title
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.checks.upgrade.stale_certificate import explain_stale_certificate
from hookrace.core import events, phases
from hookrace.core.error_classifier import CERTIFICATE_ERRORS, CallError
from hookrace.core.kube import describe, labels_of, version_of
from hookrace.core.result import Severity
from hookrace.core.timeline import first_and_last
from hookrace.install.plan import Server, asks_for_injection
from hookrace.install.probes import ProbeTarget
from hookrace.manifests import pem
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.reading.required_kinds import defined_kinds
from hookrace.manifests.selectors import webhook_matches

RULE = Rule(
    "upgrade-gap",
    "warning",
    situations=["upgrade", "interrupted"],
    description=(
        "Webhook calls fail during or after an upgrade. Requests are then rejected or, with failurePolicy: Ignore, "
        "admitted unchecked."
    ),
    how_detected="hookrace upgrades the install while it sends test requests continuously.",
    how_to_fix=(
        "Keep the same CA across upgrades. Start serving a new path, port or DNS name one version before the webhook "
        "configuration uses it."
    ),
    makes_redundant=[Symptom.FAILING_CALLS],
    caveats=[
        *DEPLOY_TOOL_CAVEATS,
        UnrunJobs(affected_objects_and_secrets, hooks=["pre-upgrade", "post-upgrade"], includes_ordinary_jobs=True),
    ],
)

LostCalls = ServerEvents[events.Admission]

_AFTER_ROLLBACK = "After the rollback of an upgrade that was interrupted before its post-upgrade hooks"
_RUN_HOOKS_ON_ROLLBACK = (
    "Add post-rollback to the helm.sh/hook annotation of each post-upgrade hook that sets up the webhook."
)
_ADD_NAMES_EARLY = "Add a new DNS name to the certificate one version before the webhook configuration uses it."


@dataclass(frozen=True)
class _VersionSkew:
    """A way in which the webhook configuration of one version is incompatible with the pods of the other version."""

    errors: frozenset[CallError]
    description: str
    advice: str


_CERTIFICATE_SKEW = _VersionSkew(
    CERTIFICATE_ERRORS,
    "the webhook's caBundle or Service name changes while the pods still serve the old certificate",
    _ADD_NAMES_EARLY,
)
_PATH_SKEW = _VersionSkew(
    frozenset({CallError.NO_SUCH_PATH, CallError.BAD_REQUEST}),
    "the webhook configuration of one version uses a path or an AdmissionReview version that the pods of the other "
    "version do not serve",
    "Start serving a new path or AdmissionReview version one version before the webhook configuration uses it, and "
    "keep serving the old one for one more version.",
)
_SERVICE_SKEW = _VersionSkew(
    frozenset({CallError.NO_SERVICE}),
    "the webhook configuration and its Service are not updated at the same moment",
    "Add the new Service or port one version before the webhook configuration uses it, and keep the old one for one "
    "more version.",
)
_SKEWS = (_CERTIFICATE_SKEW, _PATH_SKEW, _SERVICE_SKEW)
# These replace a skew's general description where the API server's error identifies the exact cause.
_CAUSE_BY_ERROR = {
    CallError.UNKNOWN_AUTHORITY: (
        "the caBundle and the certificate that the pods serve do not change at the same moment"
    ),
    CallError.CERTIFICATE_WRONG_NAME: (
        "the pods serve a certificate that is not valid for the Service name that is called"
    ),
    CallError.NO_SUCH_PATH: (
        "the webhook configuration of one version calls a path that the pods of the other version do not serve"
    ),
}


@RULE.detects(Reads.UPGRADE, phase=phases.UPGRADE)
def webhooks_not_restored_by_rollback(evidence: Evidence) -> Iterator[Problem]:
    if not evidence.webhooks:
        return
    weakened = [
        (evidence.webhook_with_key(event.key), event) for event in evidence.timeline.events(events.NotRolledBack)
    ]
    for group in evidence.group_by_server(weakened):
        yield Problem(
            evidence.locate_at_configuration(group.webhooks),
            f"{_AFTER_ROLLBACK}, requests can permanently bypass this webhook: {group.events[0].text}.",
            _RUN_HOOKS_ON_ROLLBACK,
            group.events[:3],
            severity="error" if any(event.is_gone for event in group.events) else "warning",
            key_detail="rollback",
        )


@RULE.detects(Reads.UPGRADE)
def calls_failing_permanently(evidence: Evidence) -> Iterator[Problem]:
    """Report webhooks whose calls all keep failing after the upgrade, or its rollback, is complete."""
    upgrade, is_rolled_back = evidence.timeline.phase(phases.UPGRADE), evidence.has_phase(phases.ROLL_BACK)
    if not upgrade or not evidence.webhooks:
        return
    failures = [
        failure
        for failure in evidence.timeline.events(events.WebhookCallFailed)
        if failure.index > upgrade.index and (is_rolled_back or not is_failed_conversion(failure))
    ]
    failures.sort(key=lambda failure: not failure.misconfiguration)  # Quote a failure with a known cause first.
    for group in evidence.group_by_server((evidence.webhook_with_key(failure.key), failure) for failure in failures):
        first, when = group.events[0], _AFTER_ROLLBACK if is_rolled_back else "After the upgrade"
        summary = (
            f"{when}, every call to this webhook fails, and the webhook does not recover: "
            f"{quote_call_error(first.error)}"
        )
        if cause := evidence.plan.misconfiguration(first.misconfiguration, first.key):
            summary += f" {cause.description}"
        if stale_certificate := explain_stale_certificate(evidence, group.server, first.call_error):
            summary = f"{summary.rstrip('.')}. {stale_certificate}"
        advice = _advice_for_skew(evidence, group.webhooks[0], first.call_error)
        yield Problem(
            evidence.locate_at_configuration(group.webhooks),
            summary,
            f"{_RUN_HOOKS_ON_ROLLBACK} {advice}" if is_rolled_back else advice,
            group.events[:3],
            severity="error",
            assumption=certificate_assumption(group.server),
            needs_chart_to_reuse_ca=bool(stale_certificate) and _supports_lookup(group.webhooks),
        )


@RULE.detects(Reads.UPGRADE)
def calls_lost_during_upgrade(evidence: Evidence) -> Iterator[Problem]:
    """Yield one problem for each server that lost calls during the upgrade, with the most specific cause."""
    upgrade, requests_ended = evidence.timeline.phase(phases.UPGRADE), evidence.timeline.first(events.CallsSent)
    if not upgrade or not requests_ended or evidence.missed_deadline or not evidence.webhooks:
        return
    resets = _ca_bundle_resets(evidence)
    for reset in resets:
        yield _ca_bundle_reset(evidence, reset, upgrade.t)
    servers_with_a_reset = [reset.server for reset in resets]
    for lost in _lost_calls_by_server(evidence, upgrade.t, requests_ended.t):
        server = lost.server
        if server is None or server.replaces_external_server or server in servers_with_a_reset:
            continue
        effect = "failed" if any(call.result == "refused" for call in lost.events) else "bypassed the webhook"
        gap = describe_gaps(lost.events, effect)
        problem = (
            _configuration_recreated_as_hook(evidence, lost, gap)
            or _version_skew(evidence, server, lost, gap)
            or _pods_replaced(evidence, server, lost.events, gap)
        )
        yield replace(problem, lost_calls=lost.events)


def _webhooks_filled_by_hookrace(evidence: Evidence) -> set[str]:
    return {name for bundle in evidence.plan.writes_by_hookrace.bundles for name in bundle.webhook_names}


def _lost_calls_by_server(evidence: Evidence, since: float, until: float) -> list[LostCalls]:
    filled_by_hookrace = _webhooks_filled_by_hookrace(evidence)
    orphaned = {name for orphan in find_orphaned_configurations(evidence) for name in orphan.webhook_names}
    lost = []
    for call in lost_calls(evidence, since):
        # The upgrade briefly overwrites a caBundle that hookrace itself filled in. Those failures are not the user's.
        is_caused_by_hookrace = call.webhook in filled_by_hookrace and call.call_error in CERTIFICATE_ERRORS
        if call.t <= until and not is_caused_by_hookrace and call.webhook not in orphaned:
            lost.append((evidence.webhook_called_by(call), call))
    return evidence.group_by_server(lost)


def _ca_bundle_resets(evidence: Evidence) -> list[ServerEvents[events.ConfigurationChanged]]:
    """Return the writes that replaced an injected caBundle with the placeholder from the manifest.

    The gap may last only milliseconds, so the finding must not depend on whether a call happened to hit it.
    """
    all_changes = evidence.events_since(phases.UPGRADE, events.ConfigurationChanged)
    bundle_changes = [change for change in all_changes if change.webhook_field == "clientConfig.caBundle"]
    filled_by_hookrace, resets = _webhooks_filled_by_hookrace(evidence), []
    for webhook in evidence.webhooks:
        if not (bundle := webhook.spec["clientConfig"].get("caBundle")):
            continue
        configuration = webhook.configuration.ref
        changes = [
            change for change in bundle_changes if change.webhook == webhook.name and change.ref == configuration
        ]
        if webhook.name in filled_by_hookrace:
            # hookrace replaced a real CA only because it lacks that CA's private key, so restoring a real CA is
            # harmless.
            is_reset = not pem.certificates(bundle)
        else:
            is_reset = len({change.manager for change in changes}) > 1
        if is_reset:
            resets += [(webhook, change) for change in changes]
    return evidence.group_by_server(resets)


def _ca_bundle_reset(evidence: Evidence, reset: ServerEvents[events.ConfigurationChanged], since: float) -> Problem:
    lost = failed_calls_to(evidence, reset.webhooks, since)
    summary = (
        "The upgrade overwrites the injected caBundle with the value in your manifest, so calls fail until the CA is "
        "injected again."
    )
    if lost:
        summary += f" In this test, {describe_gaps(lost)}. The API server reported: {quote_call_error(lost[0].error)}"
    severity: Severity = "warning"
    if _webhooks_filled_by_hookrace(evidence).isdisjoint(webhook.name for webhook in reset.webhooks):
        assumption = certificate_assumption(reset.server)
    elif any(asks_for_injection(webhook.configuration.obj) for webhook in reset.webhooks):
        assumption = "the CA injector writes the caBundle again immediately, as hookrace did in its place"
    else:
        summary += (
            " No annotation asks a CA injector to fill the caBundle, so calls keep failing until a person or a "
            "restart fills it again."
        )
        severity, assumption = "error", "the program that wrote the caBundle does not watch the webhook configuration"
    return Problem(
        evidence.locate_at_configuration(reset.webhooks),
        summary,
        common_advice.LEAVE_OUT_THE_BUNDLE,
        [*reset.events[:2], *first_and_last(lost)],
        remove_ca_bundles(reset.webhooks),
        severity=severity,
        assumption=assumption,
        lost_calls=lost,
    )


def _configuration_recreated_as_hook(evidence: Evidence, lost: LostCalls, gap: str) -> Problem | None:
    """Return a problem if the configuration is a Helm hook, which loses its caBundle when Helm recreates it."""
    deletions = evidence.events_since(phases.UPGRADE, events.ConfigurationDeleted)
    recreated = set()
    for webhook in lost.webhooks:
        configuration = webhook.configuration
        is_hook_without_bundle = configuration.hooks and not webhook.spec["clientConfig"].get("caBundle")
        if is_hook_without_bundle and any(deletion.ref == configuration.ref for deletion in deletions):
            recreated.add(describe(configuration.obj))
    calls = [call for call in lost.events if call.call_error in CERTIFICATE_ERRORS]
    if not calls or not recreated:
        return None
    return Problem(
        evidence.locate_at_configuration(lost.webhooks),
        f"During the upgrade, {gap}: {join_names(sorted(recreated))} is a Helm hook, so Helm deletes and recreates "
        "it, and it has no caBundle until the CA is injected again. The API server reported: "
        f"{quote_call_error(calls[0].error)}",
        "Make the webhook configuration a regular object of the chart, and fill in its caBundle from a post-install "
        "hook.",
        first_and_last(calls),
        assumption=certificate_assumption(lost.server),
    )


def _version_skew(evidence: Evidence, server: Server, lost: LostCalls, gap: str) -> Problem | None:
    errors = {call.call_error for call in lost.events}
    if not (skew := next((skew for skew in _SKEWS if errors & skew.errors), None)):
        return None
    calls = [call for call in lost.events if call.call_error in skew.errors]
    cause = _CAUSE_BY_ERROR.get(calls[0].call_error, skew.description)
    return Problem(
        evidence.locate_at_configuration(lost.webhooks),
        f"During the upgrade, {gap}: {cause}. The API server reported: {quote_call_error(calls[0].error)}",
        _advice_for_skew(evidence, lost.webhooks[0], calls[0].call_error),
        first_and_last(calls),
        assumption=None if server.runs_real_image else _skew_assumption(evidence, server, skew),
        needs_chart_to_reuse_ca=skew is _CERTIFICATE_SKEW and _supports_lookup(lost.webhooks),
    )


def _supports_lookup(webhooks: Sequence[Webhook]) -> bool:
    return all(webhook.configuration.origin.deploy_tool.supports_lookup for webhook in webhooks)


def _advice_for_skew(evidence: Evidence, webhook: Webhook, error: CallError | None) -> str:
    if error in CERTIFICATE_ERRORS and error is not CallError.CERTIFICATE_WRONG_NAME:
        return evidence.deploy_tool_of(webhook.configuration.ref).keep_certificate_advice
    return next((skew.advice for skew in _SKEWS if error in skew.errors), CORRECT_THE_ERROR)


def _skew_assumption(evidence: Evidence, server: Server, skew: _VersionSkew) -> str | None:
    """Return the stand-in server's behaviour that caused or ended the gap. The real server may differ."""
    if skew is _PATH_SKEW:
        return (
            "each version of the real server, like its stand-in, serves only the paths, ports and AdmissionReview "
            "versions in its own manifests"
        )
    if skew is _SERVICE_SKEW:
        return None
    terminations = evidence.events_since(phases.UPGRADE, events.PodTerminating)
    if any(evidence.timeline.is_pod_of(termination, server.ref) for termination in terminations):
        return (
            f"calls succeed again when the new pods are Ready, which takes {server.startup_delay:g} s with the "
            "stand-in server"
        )
    return (
        "the real server reloads its certificate when the Secret changes, as its stand-in does. The upgrade does not "
        "replace any pod, so if the server reads its certificate only at startup, every call fails until the server "
        "is restarted"
    )


def _pods_replaced(evidence: Evidence, server: Server, lost: Sequence[events.Admission], gap: str) -> Problem:
    """Return the problem for calls that failed because pods were replaced, as can happen in any rollout."""
    first_termination = evidence.timeline.first(events.PodTerminating, lane="webhook")
    old_pods_still_ran = first_termination is None or lost[0].t < first_termination.t - 1
    summary = (
        f"While the upgrade replaced the pods of {workload_title(server.ref)}, {gap}. The same can happen in any "
        "rollout."
    )
    may_be_a_warning = True
    if not server.has_readiness_probe:
        advice = "Add a readinessProbe on the port that serves the webhook."
    elif not server.lifecycle.rollout_keeps_a_pod_ready:
        advice = keep_a_pod_ready_advice(evidence, server)
    elif old_pods_still_ran:
        return _service_stopped_routing_to_old_pods(evidence, server, lost, gap)
    elif shutdown := observed_shutdown(evidence, server, lost):
        summary, advice = f"{summary} {shutdown.description}", shutdown.advice
        may_be_a_warning = not shutdown.needs_a_burst
    elif server.runs_real_image or server.lifecycle.immediate_shutdown_reason:
        advice = common_advice.DELAY_SHUTDOWN
    else:
        advice, may_be_a_warning = TEST_THE_REAL_SERVER, False

    webhooks = evidence.webhooks_of(server)
    risk = _risk_to_the_upgrade(evidence, webhooks) if may_be_a_warning else ""
    reason_for_info = why_rollout_gap_is_info(evidence, server) if may_be_a_warning else ""
    is_warning = may_be_a_warning and bool(risk or not reason_for_info)
    return Problem(
        evidence.locate_at_workload(webhooks),
        summary + risk if is_warning else f"{summary} {reason_for_info}".strip(),
        advice,
        first_and_last(lost),
        severity="warning" if is_warning else "info",
        assumption=shutdown_assumption(server),
        # A rollout-gap that is only info must not replace a warning.
        symptoms=[] if is_warning and reason_for_info else [Symptom.CALLS_LOST_IN_ROLLOUT],
    )


def _service_stopped_routing_to_old_pods(
    evidence: Evidence, server: Server, lost: Sequence[events.Admission], gap: str
) -> Problem:
    webhooks = evidence.webhooks_of(server)
    summary = (
        f"During the upgrade, {gap}, although the old pods of {workload_title(server.ref)} were still running: "
        f"{quote_call_error(lost[0].error)}"
    )
    return Problem(
        evidence.locate_at_workload(webhooks),
        summary + _risk_to_the_upgrade(evidence, webhooks),
        "Let the Service reach both the old and the new pods: keep its selector unchanged, and set targetPort to a "
        "port name that both versions declare.",
        first_and_last(lost),
        assumption=None
        if server.runs_real_image
        else "each version of the real server, like its stand-in, listens only on the ports in its own manifests",
    )


def _risk_to_the_upgrade(evidence: Evidence, webhooks: Sequence[Webhook]) -> str:
    """Return a sentence to append if a webhook with failurePolicy: Fail intercepts an object that is upgraded."""
    earlier_objects = {document.ref: document.obj for document in evidence.earlier_manifest.documents}
    servers = {server.ref for server in evidence.servers}  # The servers' workloads are updated before calls can fail.
    kinds = defined_kinds(evidence.manifest)
    strict_webhooks = [webhook for webhook in webhooks if webhook.failure_policy == "Fail"]
    at_risk = []
    for document in evidence.manifest.documents:
        obj, ref = document.obj, document.ref
        kind = kinds.get((ref.group, ref.kind))
        if not kind or ref in servers or earlier_objects.get(ref, obj) == obj:
            continue
        namespace_labels = evidence.manifest.namespace_labels(ref.namespace)
        request = ProbeTarget(kind, version_of(obj), "UPDATE").request(labels_of(obj), namespace_labels)
        if any(webhook_matches(webhook.spec, request) for webhook in strict_webhooks):
            at_risk.append(describe(obj))
    if not at_risk:
        return ""
    return (
        f" The upgrade itself updates {join_names(at_risk)}, which this webhook intercepts, so the upgrade fails if "
        "that update falls in the gap."
    )
