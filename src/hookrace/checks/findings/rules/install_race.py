"""The finding `install-race`."""

from collections.abc import Iterator

from hookrace.analysis import chain, common_advice
from hookrace.checks.findings.evidence import Case, Harm, listed
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.kube import describe
from hookrace.core.result import Finding, Severity
from hookrace.manifests.manifest import ToolName, Webhook

MEANING = Meaning(
    "cold-start",
    "The webhook is in force before its server answers, and meanwhile refuses requests. "
    "It is an error if that makes kubectl, Helm, Argo CD or Flux end in failure.",
    "The install is applied in file order with a certificate that is 3 s late, and requests are sent at once.",
    "Apply the configuration in a later step than the server, and tell hookrace so with --then.",
)


def find(case: Case) -> Iterator[Finding]:
    if case.timeline.action("restore") or case.written.is_a_snapshot or case.timeline.of(events.SyncStalled):
        return
    # What refuses for good loses no race.
    broken = {each.key for each in case.timeline.of(events.CallsFail)}
    seen = {each.what for each in case.timeline.of(events.Contradicted)}
    broken |= {
        key for each in case.plan.contradictions if each.what in seen and not each.dropped for key in each.callers
    }
    disrupted = case.timeline.disrupted
    victims: list[tuple[Webhook, events.DocumentRefused | events.ProbeSent]] = [
        (case.blamed_for(each.error), each)
        for each in case.timeline.of(events.DocumentRefused)
        if each.call_failed and case.blamed_for(each.error).key not in broken and each.t < disrupted
    ]
    for probe in case.timeline.of(events.ProbeSent):
        webhook = case.webhook(probe.refused_by, probe.aimed_at)
        if (
            probe.refused_by
            and webhook.key not in broken
            and probe.t < disrupted
            and not _follows_its_server(case, webhook)
        ):
            victims.append((webhook, probe))
    for harm in case.by_server(victims):
        own = listed(each.subject for each in harm.events if isinstance(each, events.DocumentRefused))
        others = listed(each.label for each in harm.events if isinstance(each, events.ProbeSent))
        what = " and ".join(filter(None, (own and f"the file's own {own}", others and f"other requests ({others})")))
        early = [each for each in harm.webhooks if not each.converts and not _comes_later(case, each)]
        server = case.server(harm.webhooks[0])
        failure = _failure_of_the_tool(case, harm)
        if failure and (for_a_chart := _advice_for_a_chart(failure, harm.webhooks[0], own)):
            fix = for_a_chart
        elif any(each.configuration.origin.live for each in harm.webhooks):
            fix = "Have the server register its webhooks only once its Service has a ready endpoint."
        elif others_too := _of_later_releases(case, harm):
            fix = f"Have {others_too} wait for {harm.webhooks[0].release}, by a sync wave or by dependsOn with wait."
        elif early:
            # Of this server's, each one under Fail would be the next to refuse.
            beside = [each for each in case.webhooks if case.server(each) == server and not each.converts]
            strict = [each for each in beside if each.failure_policy == "Fail"]
            configurations = dict.fromkeys(describe(each.configuration.obj) for each in [*early, *strict])
            how = early[0].configuration.origin.how_to_order_steps
            fix = f"{common_advice.register_last(' and '.join(configurations), own)} {how}"
        elif server and not server.has_readiness_probe:
            fix = "Give the server a readinessProbe on the webhook's port, so that waiting for it means something."
        else:
            fix = f"Apply {own} in a later step, and give that with --then."
        summary = f"It is in force before it can answer, and meanwhile refused {what}."
        severity: Severity = "error" if failure else "warning"
        if failure:
            summary += f" So {failure.tool} ends in failure. hookrace tried again, to test the rest."
        evidence = [*harm.events[:6], *([failure] if failure else [])]
        assumption = _timing(case, harm.webhooks[0])
        yield case.finding("install-race", severity, harm.webhooks, summary, fix, evidence, assumption)


def _failure_of_the_tool(case: Case, harm: Harm[events.DocumentRefused | events.ProbeSent]) -> events.ToolFailed | None:
    """If the install never came up, it did not just lose a race, and another rule says why."""
    if not case.timeline.of(events.ReleaseUp):
        return None
    refused = {event.ref for event in harm.events}
    failures = (failure for failure in case.timeline.of(events.ToolFailed) if failure.reason == "webhook-call")
    return next((failure for failure in failures if failure.ref in refused), None)


def _advice_for_a_chart(failure: events.ToolFailed, webhook: Webhook, own: str) -> str:
    """For a chart whose own webhook refuses its objects. Helm decides the order within a chart."""
    origin = webhook.configuration.origin
    if not origin.by_helm or failure.release != webhook.release:
        return ""
    if origin.tool is ToolName.FLUX_HELM:
        return (
            f"Move {own} to a HelmRelease that dependsOn this one, or set strategy.name: RetryOnFailure under both "
            "spec.install and spec.upgrade. remediation.retries does not help, since each retry uninstalls the server."
        )
    return (
        f"Move {own} to a second release that is installed after `helm install --wait`, "
        "or to a post-install hook that follows a hook Job which waits for the server."
    )


def _comes_later(case: Case, webhook: Webhook) -> bool:
    server = case.server(webhook)
    steps = [each.step for each in case.documents if server and each.ref == server.ref]
    return bool(steps) and webhook.configuration.step > steps[0]


def _of_later_releases(case: Case, harm: Harm[events.DocumentRefused | events.ProbeSent]) -> str:
    refused = {each.ref[1:] for each in harm.events}
    releases = (each.origin.release for each in case.documents if each.ref[1:] in refused)
    return listed(each for each in releases if each != harm.webhooks[0].release)


def _follows_its_server(case: Case, webhook: Webhook) -> bool:
    """Then only the moment until its caBundle is injected is left, and no order avoids that."""
    server = case.server(webhook)
    return bool(server and server.has_readiness_probe and _comes_later(case, webhook))


def _timing(case: Case, webhook: Webhook) -> str | None:
    if not (stand_in := case.stand_in(webhook)):
        return None
    assumed = [f"the stand-in took {stand_in.startup_delay:g} s to start"]
    if case.timeline.of(events.CertificateIssued) and (late := chain.certificate_wait(case.timeline)[0]) >= 1:
        assumed.append(f"the certificate came {late:.0f} s late")
    return ", and ".join(assumed)
