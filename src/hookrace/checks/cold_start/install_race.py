"""The finding `install-race`: the webhook is registered before its server can answer."""

from collections.abc import Iterator, Sequence

from hookrace.analysis import common_advice
from hookrace.analysis.startup import certificate_delay
from hookrace.checks.common.availability import downtime_is_harmful
from hookrace.checks.common.phrases import join_names
from hookrace.checks.common.refused_probes import probe_labels
from hookrace.checks.framework.caveats import DEPLOY_TOOL_CAVEATS
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Problem, Symptom
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.core.kube import describe
from hookrace.core.result import Severity
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Document, Webhook

RULE = Rule(
    "install-race",
    "warning",
    situations=["cold-start"],
    description=(
        "During the install, the webhook is registered before its server can answer, so matching requests are "
        "rejected for a while. The finding is an error if this makes kubectl, Helm, Argo CD or Flux fail. If only "
        "other users' requests are rejected, and the situation outage runs too, that situation's finding replaces this "
        "finding."
    ),
    how_detected=(
        "hookrace applies the install in file order, delays the certificate by 3 s, and immediately starts to send "
        "test requests."
    ),
    how_to_fix="Install the server, the webhook configuration and the objects that it intercepts in separate steps.",
    caveats=DEPLOY_TOOL_CAVEATS,
)

Refusal = events.DocumentRefused | events.ProbeSent


@RULE.detects()
def requests_refused_while_starting(evidence: Evidence) -> Iterator[Problem]:
    if (
        evidence.has_phase(phases.RESTORE)
        or evidence.manifest.is_a_snapshot
        or evidence.timeline.events(events.SyncStalled)
    ):
        return
    for race in evidence.group_by_server(_refusals_while_starting(evidence)):
        own_objects = join_names(event.subject for event in race.events if isinstance(event, events.DocumentRefused))
        probes = [event for event in race.events if isinstance(event, events.ProbeSent)]
        refused = [f"the install's own {own_objects}"] if own_objects else []
        refused += [f"other requests ({probe_labels(probes)})"] if probes else []
        summary = (
            "This webhook is registered before its server can answer. During that time, the API server rejected "
            f"{' and '.join(refused)}."
        )
        if tool_failure := _resulting_tool_failure(evidence, race):
            summary += (
                f" As a result, {tool_failure.tool} failed. hookrace retried the install so that the remaining tests "
                "could run."
            )
        yield Problem(
            evidence.locate_at_configuration(race.webhooks),
            summary,
            _advice(evidence, race, own_objects, tool_failure),
            [*race.events[:6], *([tool_failure] if tool_failure else [])],
            severity="error" if tool_failure else "warning" if own_objects else _severity_for_others(race, probes),
            symptoms=[] if own_objects else [Symptom.REFUSED_AS_IN_AN_OUTAGE],
            assumption=_timing_assumption(evidence, race.server),
        )


def _severity_for_others(race: ServerEvents[Refusal], probes: Sequence[events.ProbeSent]) -> Severity:
    """Return the severity of a race that rejects only other users' requests."""
    can_be_reordered = not _order_is_fixed(race.webhooks[0])
    return "warning" if can_be_reordered and downtime_is_harmful(race.server, race.webhooks, probes) else "info"


def _order_is_fixed(webhook: Webhook) -> bool:
    """Return True if the deploy tool decides when the configuration is created, as Helm does within a chart."""
    tool = webhook.configuration.origin.deploy_tool
    return tool.installs_chart or tool.generates_objects


def _refusals_while_starting(evidence: Evidence) -> list[tuple[Webhook, Refusal]]:
    timeline = evidence.timeline
    refusals: list[tuple[Webhook, Refusal]] = [
        (evidence.webhook_blamed_by(refusal), refusal)
        for refusal in timeline.events(events.DocumentRefused)
        if refusal.call_failed
    ]
    for probe in timeline.events(events.ProbeSent):
        if probe.refused_by:
            webhook = evidence.webhook_named(probe.refused_by, probe.aimed_at)
            if not _is_registered_after_server_is_ready(evidence, webhook):
                refusals.append((webhook, probe))
    broken, first_disruption_time = _webhooks_that_never_work(evidence), timeline.first_disruption_time
    return [
        (webhook, event) for webhook, event in refusals if webhook.key not in broken and event.t < first_disruption_time
    ]


def _webhooks_that_never_work(evidence: Evidence) -> set[str]:
    """Return the keys of the webhooks whose calls fail permanently. Other rules report those, as they are not races."""
    failures = evidence.timeline.events(events.WebhookCallFailed)
    keys = {failure.key for failure in failures if not failure.misconfiguration}
    confirmed_ids = {failure.misconfiguration for failure in failures}
    for misconfiguration in evidence.plan.misconfigurations:
        if misconfiguration.id in confirmed_ids and not misconfiguration.blocked_service:
            keys.update(misconfiguration.webhook_keys)
    return keys


def _resulting_tool_failure(evidence: Evidence, race: ServerEvents[Refusal]) -> events.ToolFailed | None:
    if not evidence.timeline.events(events.ReleaseUp):  # If the install never became healthy, the cause is not a race.
        return None
    refused = {event.ref for event in race.events}
    failures = evidence.timeline.events(events.ToolFailed)
    return next((failure for failure in failures if failure.reason == "webhook-call" and failure.ref in refused), None)


def _advice(
    evidence: Evidence, race: ServerEvents[Refusal], own_objects: str, tool_failure: events.ToolFailed | None
) -> str:
    release, tool = race.webhooks[0].release, race.webhooks[0].configuration.origin.deploy_tool
    if any(webhook.configuration.origin.was_seen_on_cluster for webhook in race.webhooks):
        return "Make the server register its webhooks only after its Service has a ready endpoint."
    refused = _refused_documents(evidence, race)
    in_other_releases = [document for document in refused if document.origin.release != release]
    if in_other_releases and not (tool_failure and tool_failure.release == release):
        later = join_names(document.origin.release for document in in_other_releases)
        return in_other_releases[0].origin.deploy_tool.release_order_advice.format(later=later, earlier=release)
    is_retried = tool.is_simulated_controller and not tool_failure
    if own_objects and tool.installs_chart and not is_retried:
        return tool.chart_race_advice.format(objects=own_objects)
    if not own_objects and _order_is_fixed(race.webhooks[0]):
        return (
            f"{tool.display_name} creates the webhook configuration without waiting for the server. To affect fewer "
            "requests, limit the webhook to objects or namespaces that opt in with a label."
        )
    admission_webhooks = [webhook for webhook in race.webhooks if not webhook.is_conversion]
    if too_early := [webhook for webhook in admission_webhooks if not _is_in_later_step(evidence, webhook)]:
        return _register_last(evidence, too_early, race.server, own_objects)
    if race.server and not race.server.has_readiness_probe:
        return "Add a readinessProbe on the webhook's port, so that the deploy tool waits until the server can answer."
    return f"Apply {own_objects} in a later step. {tool.ordering_advice}"


def _register_last(evidence: Evidence, too_early: Sequence[Webhook], server: Server | None, own_objects: str) -> str:
    # Include the server's other webhooks with failurePolicy: Fail, or they would reject the same requests next.
    siblings = [webhook for webhook in evidence.webhooks if evidence.server_of(webhook) == server]
    strict = [webhook for webhook in siblings if webhook.failure_policy == "Fail" and not webhook.is_conversion]
    configurations = dict.fromkeys(describe(webhook.configuration.obj) for webhook in (*too_early, *strict))
    how_to_order = too_early[0].configuration.origin.deploy_tool.ordering_advice
    return f"{common_advice.register_webhook_after_server(' and '.join(configurations), own_objects)} {how_to_order}"


def _refused_documents(evidence: Evidence, race: ServerEvents[Refusal]) -> list[Document]:
    refused = {event.ref for event in race.events if isinstance(event, events.DocumentRefused)}
    return [document for document in evidence.documents if document.ref in refused]


def _is_in_later_step(evidence: Evidence, webhook: Webhook) -> bool:
    """Return True if the deploy tool applies the configuration in a later step than the server."""
    if not (server := evidence.server_of(webhook)):
        return False
    workload = next((document for document in evidence.documents if document.ref == server.ref), None)
    return workload is not None and webhook.configuration.install_order_key > workload.install_order_key


def _is_registered_after_server_is_ready(evidence: Evidence, webhook: Webhook) -> bool:
    """Return True if the install already waits for the server before it applies the webhook configuration.

    Requests can then fail only until the caBundle is injected, and no install order avoids that short gap.
    """
    server = evidence.server_of(webhook)
    return server is not None and server.has_readiness_probe and _is_in_later_step(evidence, webhook)


def _timing_assumption(evidence: Evidence, server: Server | None) -> str | None:
    if not server or server.runs_real_image:
        return None
    assumption = f"the real server, like its stand-in, takes {server.startup_delay:g} s to start"
    if evidence.timeline.events(events.CertificateIssued):
        seconds_late = certificate_delay(evidence.timeline).issuing_seconds
        if seconds_late >= 1:
            assumption += f", and the certificate is issued {seconds_late:.0f} s late"
    return assumption
