"""The finding `upgrade-gap`: calls fail during an upgrade, or for good after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hookrace.analysis import common_advice
from hookrace.checks.common.failing_calls import is_failed_conversion
from hookrace.checks.common.lost_calls import failed_calls_to, lost_calls
from hookrace.checks.common.orphans import orphans
from hookrace.checks.common.patches import remove_ca_bundles
from hookrace.checks.common.phrases import CORRECT_THE_ERROR, TEST_THE_REAL_SERVER, join_names, quote_call_error
from hookrace.checks.common.rule_assumptions import (
    CHOSEN_BY_AUTHOR,
    certificate_assumption,
    is_best_effort,
    shutdown_assumption,
)
from hookrace.checks.common.shutdown import observed_shutdown
from hookrace.checks.common.unrun_jobs import UnrunJobs, affected_objects_and_secrets
from hookrace.checks.framework.caveats import DEPLOY_TOOL_CAVEATS
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Problem, Symptom
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, phases
from hookrace.core.error_classifier import BAD_CERTIFICATE, CallError
from hookrace.core.kube import describe, labels_of, version_of
from hookrace.core.result import Severity
from hookrace.core.timeline import first_and_last
from hookrace.install.plan import Server, asks_for_injection
from hookrace.install.probes import Target
from hookrace.manifests import pem
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.reading.required_kinds import defined_kinds
from hookrace.manifests.selectors import webhook_matches

RULE = Rule(
    "upgrade-gap",
    "warning",
    situations=["upgrade", "interrupted"],
    means="Calls fail, or fail open, while the upgrade runs.",
    shown="The earlier release is upgraded under steady requests.",
    fix="Keep the CA, and serve a new path, port or name one release before it is called.",
    makes_redundant=[Symptom.FAILING_CALLS],
    caveats=[
        *DEPLOY_TOOL_CAVEATS,
        UnrunJobs(affected_objects_and_secrets, hooks=["pre-upgrade", "post-upgrade"], ordinary_jobs_too=True),
    ],
)

LostCalls = ServerEvents[events.Admission]

_AFTER_ROLLBACK = "Once an upgrade has stopped before its last hooks and is rolled back"
_RUN_HOOKS_ON_ROLLBACK = "Add post-rollback to the helm.sh/hook of each post-upgrade hook that completes the webhook."
_ADD_NAMES_EARLY = "Add a new DNS name one release before it is called."
_KEEP_CERTIFICATE_WITHOUT_LOOKUP = (
    "Argo CD renders a chart with no cluster, so `lookup` finds nothing. Have cert-manager issue the certificate, or "
    "list the Secret's data and the caBundle under ignoreDifferences, with RespectIgnoreDifferences=true."
)


@dataclass(frozen=True)
class _VersionSkew:
    """A way in which one release's configuration does not fit the other release's pods."""

    errors: frozenset[CallError]
    description: str
    advice: str


_CERTIFICATE_SKEW = _VersionSkew(
    BAD_CERTIFICATE,
    "its caBundle or its Service's name changes while the pods still serve the old certificate",
    f"{common_advice.KEEP_THE_CERTIFICATE} {_ADD_NAMES_EARLY}",
)
_PATH_SKEW = _VersionSkew(
    frozenset({CallError.NO_SUCH_PATH, CallError.BAD_REQUEST}),
    "one release's configuration calls a path or review version that the other release's pods do not serve",
    "Serve a new path or review version one release before it is called, and an old one for one release after.",
)
_SERVICE_SKEW = _VersionSkew(
    frozenset({CallError.NO_SERVICE}),
    "the configuration and its Service do not change at the same moment",
    "Add the new Service or port one release before it is called, and keep the old one for one release after.",
)
_SKEWS = (_CERTIFICATE_SKEW, _PATH_SKEW, _SERVICE_SKEW)


@RULE.detects(Reads.UPGRADE, phase=phases.UPGRADE)
def webhooks_not_restored_by_rollback(evidence: Evidence) -> Iterator[Problem]:
    if not evidence.webhooks:
        return
    weakened = [
        (evidence.webhook_with_key(event.key), event) for event in evidence.timeline.events(events.NotRolledBack)
    ]
    for group in evidence.group_by_server(weakened):
        yield Problem(
            evidence.at_webhooks(group.webhooks),
            f"{_AFTER_ROLLBACK}, requests can pass unchecked from then on: {group.events[0].text}.",
            _RUN_HOOKS_ON_ROLLBACK,
            group.events[:3],
            severity="error" if any(event.is_gone for event in group.events) else "warning",
            key_detail="rollback",
        )


@RULE.detects(Reads.UPGRADE)
def calls_failing_for_good(evidence: Evidence) -> Iterator[Problem]:
    """Every call still fails once the upgrade, or its rollback, is complete."""
    upgrade, is_rolled_back = evidence.timeline.phase(phases.UPGRADE), evidence.has_phase(phases.ROLL_BACK)
    if not upgrade or not evidence.webhooks:
        return
    failures = [
        failure
        for failure in evidence.timeline.events(events.WebhookCallFailed)
        if failure.index > upgrade.index and (is_rolled_back or not is_failed_conversion(failure))
    ]
    failures.sort(key=lambda failure: not failure.misconfiguration)  # One with a known cause is the best to quote.
    for group in evidence.group_by_server((evidence.webhook_with_key(failure.key), failure) for failure in failures):
        first, when = group.events[0], _AFTER_ROLLBACK if is_rolled_back else "After the upgrade"
        summary = f"{when}, every call fails, and that does not pass: {quote_call_error(first.error)}"
        if cause := evidence.plan.misconfiguration(first.misconfiguration, first.key):
            summary += f" {cause.description}"
        advice = next((skew.advice for skew in _SKEWS if first.call_error in skew.errors), CORRECT_THE_ERROR)
        yield Problem(
            evidence.at_webhooks(group.webhooks),
            summary,
            f"{_RUN_HOOKS_ON_ROLLBACK} {advice}" if is_rolled_back else advice,
            group.events[:3],
            severity="error",
            assumption=certificate_assumption(group.server),
        )


@RULE.detects(Reads.UPGRADE)
def calls_lost_meanwhile(evidence: Evidence) -> Iterator[Problem]:
    """Yield one problem for each server that lost calls during the upgrade, with the most specific cause."""
    upgrade, requests_ended = evidence.timeline.phase(phases.UPGRADE), evidence.timeline.first(events.CallsSent)
    if not upgrade or not requests_ended or evidence.timeout or not evidence.webhooks:
        return
    resets = _ca_bundle_resets(evidence)
    for reset in resets:
        yield _ca_bundle_reset(evidence, reset, upgrade.t)
    servers_with_a_reset = [reset.server for reset in resets]
    for lost in _lost_calls_by_server(evidence, upgrade.t, requests_ended.t):
        server = lost.server
        if server is None or server.added or server in servers_with_a_reset:
            continue
        total = max(requests_ended.calls.get(server.key, 0), len(lost.events))
        effect = "failed" if any(call.result == "refused" for call in lost.events) else "passed unchecked"
        share = f"{len(lost.events)} of {total} requests {effect}"
        yield (
            _configuration_recreated_as_hook(evidence, lost, share)
            or _version_skew(evidence, server, lost, share)
            or _pods_replaced(evidence, server, lost.events, share)
        )


def _webhooks_filled_by_hookrace(evidence: Evidence) -> set[str]:
    return {name for bundle in evidence.plan.supplied.bundles for name in bundle.webhooks}


def _lost_calls_by_server(evidence: Evidence, since: float, until: float) -> list[LostCalls]:
    filled_by_hookrace = _webhooks_filled_by_hookrace(evidence)
    orphaned = {name for orphan in orphans(evidence) for name in orphan.webhook_names}
    lost = []
    for call in lost_calls(evidence, since):
        # The upgrade undoes hookrace's own edit of a caBundle for a moment.
        is_hookraces_doing = call.webhook in filled_by_hookrace and call.call_error in BAD_CERTIFICATE
        if call.t <= until and not is_hookraces_doing and call.webhook not in orphaned:
            lost.append((evidence.webhook_called_by(call), call))
    return evidence.group_by_server(lost)


def _ca_bundle_resets(evidence: Evidence) -> list[ServerEvents[events.ConfigurationChanged]]:
    """Return the writes that put the manifest's placeholder back over a caBundle that another program had filled.

    The gap can be milliseconds long, so whether a call happens to hit it must not decide the finding.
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
            # hookrace replaces a real CA only because it lacks the key. Putting that CA back harms nobody.
            is_reset = not pem.certificates(bundle)
        else:
            is_reset = len({change.manager for change in changes}) > 1
        if is_reset:
            resets += [(webhook, change) for change in changes]
    return evidence.group_by_server(resets)


def _ca_bundle_reset(evidence: Evidence, reset: ServerEvents[events.ConfigurationChanged], since: float) -> Problem:
    lost = failed_calls_to(evidence, reset.webhooks, since)
    summary = "The upgrade puts the manifest's own caBundle back, and calls fail until it is filled again"
    summary += f": {len(lost)} did here. The API server said: {quote_call_error(lost[0].error)}" if lost else "."
    severity: Severity = "warning"
    if _webhooks_filled_by_hookrace(evidence).isdisjoint(webhook.name for webhook in reset.webhooks):
        assumption = certificate_assumption(reset.server)
    elif any(asks_for_injection(webhook.configuration.obj) for webhook in reset.webhooks):
        assumption = "whatever wrote the CA writes it again at once, as hookrace did in its place"
    else:
        summary += " No injector is asked to fill it again, so that lasts until a person or a restart does."
        severity, assumption = "error", "whatever wrote the CA does not watch the configuration"
    return Problem(
        evidence.at_webhooks(reset.webhooks),
        summary,
        common_advice.LEAVE_OUT_THE_BUNDLE,
        [*reset.events[:2], *first_and_last(lost)],
        remove_ca_bundles(reset.webhooks),
        severity=severity,
        assumption=assumption,
    )


def _configuration_recreated_as_hook(evidence: Evidence, lost: LostCalls, share: str) -> Problem | None:
    """Helm deletes a hook before it creates it again, and the caBundle that was written into the hook goes too."""
    deletions = evidence.events_since(phases.UPGRADE, events.ConfigurationDeleted)
    recreated = set()
    for webhook in lost.webhooks:
        configuration = webhook.configuration
        is_hook_without_bundle = configuration.hooks and not webhook.spec["clientConfig"].get("caBundle")
        if is_hook_without_bundle and any(deletion.ref == configuration.ref for deletion in deletions):
            recreated.add(describe(configuration.obj))
    calls = [call for call in lost.events if call.call_error in BAD_CERTIFICATE]
    if not calls or not recreated:
        return None
    return Problem(
        evidence.at_webhooks(lost.webhooks),
        f"During the upgrade, {share}: {join_names(sorted(recreated))} is a hook, so it is deleted and created again, "
        f"and has no caBundle until that is filled. The API server said: {quote_call_error(calls[0].error)}",
        "Make the configuration an ordinary object of the chart, and fill its caBundle in a post-install hook.",
        first_and_last(calls),
        assumption=certificate_assumption(lost.server),
    )


def _version_skew(evidence: Evidence, server: Server, lost: LostCalls, share: str) -> Problem | None:
    errors = {call.call_error for call in lost.events}
    if not (skew := next((skew for skew in _SKEWS if errors & skew.errors), None)):
        return None
    calls = [call for call in lost.events if call.call_error in skew.errors]
    supports_lookup = all(webhook.configuration.origin.deploy_tool.supports_lookup for webhook in lost.webhooks)
    advice = skew.advice
    if skew is _CERTIFICATE_SKEW and not supports_lookup:
        advice = f"{_KEEP_CERTIFICATE_WITHOUT_LOOKUP} {_ADD_NAMES_EARLY}"
    return Problem(
        evidence.at_webhooks(lost.webhooks),
        f"During the upgrade, {share}: {skew.description}. The API server said: {quote_call_error(calls[0].error)}",
        advice,
        first_and_last(calls),
        assumption=None if server.real else _skew_assumption(evidence, server, skew),
        keeps_chart_ca=skew is _CERTIFICATE_SKEW and supports_lookup,
    )


def _skew_assumption(evidence: Evidence, server: Server, skew: _VersionSkew) -> str | None:
    """Return what caused or ended the gap with the stand-in. The real server may behave differently."""
    if skew is _PATH_SKEW:
        return "each release's stand-in serves only its own paths, ports and review versions"
    if skew is _SERVICE_SKEW:
        return None
    terminations = evidence.events_since(phases.UPGRADE, events.PodTerminating)
    if any(evidence.timeline.is_pod_of(termination, server.ref) for termination in terminations):
        return f"the gap ends when the new pods are Ready, which takes their stand-ins {server.startup_delay:g} s"
    return (
        "the server reloads its certificate when the Secret changes, as its stand-in does. The upgrade replaces "
        "no pod, so if the server reads its certificate only at its start, every call fails until it is restarted"
    )


def _pods_replaced(evidence: Evidence, server: Server, lost: Sequence[events.Admission], share: str) -> Problem:
    """Return the problem for calls that were lost for no reason that is specific to an upgrade."""
    first_termination = evidence.timeline.first(events.PodTerminating, lane="webhook")
    old_pods_still_ran = first_termination is None or lost[0].t < first_termination.t - 1
    summary = f"As in any rollout, its pods were replaced, and meanwhile {share}."
    holds_for_real_server = True
    if not server.has_readiness_probe:
        advice = "Add a readinessProbe on the port that the webhook is served on."
    elif not server.conduct.overlaps:
        advice = common_advice.keep_a_pod_ready(server.kind)
    elif old_pods_still_ran:
        return _service_left_old_pods(evidence, server, lost, share)
    elif shutdown := observed_shutdown(evidence, server, lost):
        summary, advice = f"{summary} {shutdown.description}", shutdown.advice
    elif server.real or server.conduct.stops_at_once:
        advice = common_advice.LINGER
    else:
        advice, holds_for_real_server = TEST_THE_REAL_SERVER, False

    webhooks = evidence.webhooks_of(server)
    is_chosen = holds_for_real_server and is_best_effort(evidence, webhooks)
    if holds_for_real_server:
        summary += _risk_to_the_upgrade(evidence, webhooks)
    return Problem(
        evidence.at_server(webhooks),
        f"{summary} {CHOSEN_BY_AUTHOR}" if is_chosen else summary,
        advice,
        first_and_last(lost),
        severity="warning" if holds_for_real_server and not is_chosen else "info",
        assumption=shutdown_assumption(server),
        symptoms=[Symptom.CALLS_LOST_IN_ROLLOUT],
    )


def _service_left_old_pods(evidence: Evidence, server: Server, lost: Sequence[events.Admission], share: str) -> Problem:
    webhooks = evidence.webhooks_of(server)
    summary = f"During the upgrade, {share}, while the earlier pods still ran: {quote_call_error(lost[0].error)}"
    return Problem(
        evidence.at_server(webhooks),
        summary + _risk_to_the_upgrade(evidence, webhooks),
        "Let the Service reach old pods and new: keep its selector, and target a port by a name that both have.",
        first_and_last(lost),
        assumption=None if server.real else "each release's stand-in listens only on its own ports",
    )


def _risk_to_the_upgrade(evidence: Evidence, webhooks: Sequence[Webhook]) -> str:
    """Return a sentence to append if one of the webhooks must admit an object that the upgrade changes."""
    earlier_objects = {document.ref: document.obj for document in evidence.earlier_manifest.documents}
    servers = {server.ref for server in evidence.servers}  # These are written before any gap begins.
    kinds = defined_kinds(evidence.manifest)
    strict_webhooks = [webhook for webhook in webhooks if webhook.failure_policy == "Fail"]
    at_risk = []
    for document in evidence.manifest.documents:
        obj, ref = document.obj, document.ref
        kind = kinds.get((ref.group, ref.kind))
        if not kind or ref in servers or earlier_objects.get(ref, obj) == obj:
            continue
        namespace_labels = evidence.manifest.namespace_labels(ref.namespace)
        request = Target(kind, version_of(obj), "UPDATE").request(labels_of(obj), namespace_labels)
        if any(webhook_matches(webhook.spec, request) for webhook in strict_webhooks):
            at_risk.append(describe(obj))
    if not at_risk:
        return ""
    return f" The upgrade itself writes {join_names(at_risk)} through it, and fails if that meets the gap."
