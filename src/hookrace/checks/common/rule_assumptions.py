"""What rules assume of a stand-in, and of the intentions of a webhook's author."""

from collections.abc import Sequence

from hookrace.checks.common.availability import exclusive_resource
from hookrace.checks.framework.evidence import Evidence
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook

BEST_EFFORT_NOTE = (
    "This appears to be intentional: the webhook has failurePolicy: Ignore, and only receives its own custom "
    "resources or objects that opted in."
)


def is_best_effort(evidence: Evidence, webhooks: Sequence[Webhook]) -> bool:
    """Return True if each webhook has failurePolicy: Ignore, and receives only its own kinds or objects that opted in.

    The webhook's author has then accepted that requests can bypass the webhook, so failed calls are reported as info.
    """
    return _receives_only_own_requests(evidence, webhooks) and all(
        webhook.failure_policy == "Ignore" and not mutates_pods(evidence, webhook) for webhook in webhooks
    )


def mutates_pods(evidence: Evidence, webhook: Webhook) -> bool:
    """Return True if the webhook mutates new pods. A pod that bypasses such a webhook runs unmodified for life."""
    probes = [probe for probe in evidence.install.probe_plan.probes if webhook.key in probe.target_webhook_keys]
    return webhook.mutating and any(probe.resource == "pods" and probe.is_creation for probe in probes)


def why_rollout_gap_is_info(evidence: Evidence, server: Server) -> str:
    """Return a sentence on why the calls that fail in this server's rollouts deserve no warning, or else ""."""
    webhooks, lifecycle = evidence.webhooks_of(server), server.lifecycle
    if is_best_effort(evidence, webhooks):
        return BEST_EFFORT_NOTE
    if not lifecycle.rollout_keeps_a_pod_ready:
        resource = exclusive_resource(evidence, server)
        return resource and f"This appears to be intentional: a new pod needs the old pod's {resource}."
    may_be_the_stand_in = not server.runs_real_image and lifecycle.grace_seconds > 1
    if may_be_the_stand_in and server.replicas == 1 and _receives_only_own_requests(evidence, webhooks):
        return (
            "The server has one replica and only receives its own custom resources or objects that opted in, so a "
            "short gap affects no other application."
        )
    return ""


def _receives_only_own_requests(evidence: Evidence, webhooks: Sequence[Webhook]) -> bool:
    others = {
        key
        for probe in evidence.install.probe_plan.probes
        if probe.audience != "own"
        for key in probe.target_webhook_keys
    }
    return others.isdisjoint(webhook.key for webhook in webhooks)


def certificate_assumption(server: Server | None) -> str | None:
    """Return what is assumed if a stand-in generated the server's certificate in place of the install's program."""
    if server and "program" in server.certificate_sources:
        return "the real program that generates the certificate behaves like hookrace's stand-in for it"
    return None


def startup_assumption(server: Server) -> str | None:
    """Return the assumption about how long the server takes to start, or None if the real server ran."""
    if server.runs_real_image:
        return None
    return f"the real server, like its stand-in, takes {server.startup_delay:g} s to start listening"


def shutdown_assumption(server: Server) -> str | None:
    """Return the assumption about how the server stops and starts, or None if the real server ran."""
    if server.runs_real_image:
        return None
    return f"the real server, like its stand-in, exits on SIGTERM and takes {server.startup_delay:g} s to become ready"
