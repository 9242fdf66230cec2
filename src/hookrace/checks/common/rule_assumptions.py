"""What rules assume of a stand-in, and of the intentions of a webhook's author."""

from collections.abc import Sequence

from hookrace.checks.common.availability import exclusive_resource
from hookrace.checks.framework.evidence import Evidence
from hookrace.core.kube import reference
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook


def why_skipped_calls_are_accepted(evidence: Evidence, server: Server) -> str:
    """Return a sentence on why the author accepts that requests briefly bypass the server's webhooks, or else ""."""
    webhooks = evidence.webhooks_of(server)
    if any(webhook.failure_policy != "Ignore" for webhook in webhooks):
        return ""
    if _receives_only_own_requests(evidence, webhooks) and not any(
        mutates_pods(evidence, webhook) for webhook in webhooks
    ):
        return (
            "This appears to be intentional: the webhook has failurePolicy: Ignore, and only receives its own custom "
            "resources or objects that opted in."
        )
    if server.replicas == 1 and server.kind != "DaemonSet" and not server.runs_real_image:
        return (
            "With one replica and failurePolicy: Ignore, requests also bypass the webhook whenever its pod is evicted, "
            "which takes longer."
        )
    return ""


def mutates_pods(evidence: Evidence, webhook: Webhook) -> bool:
    """Return True if the webhook mutates new pods. A pod that bypasses such a webhook runs unmodified for life."""
    probes = [probe for probe in evidence.install.probe_plan.probes if webhook.key in probe.target_webhook_keys]
    return webhook.mutating and any(probe.resource == "pods" and probe.is_creation for probe in probes)


def why_rollout_gap_is_info(evidence: Evidence, server: Server) -> str:
    """Return a sentence on why the calls that fail in this server's rollouts deserve no warning, or else ""."""
    webhooks, lifecycle = evidence.webhooks_of(server), server.lifecycle
    if reason := why_skipped_calls_are_accepted(evidence, server):
        return reason
    if not lifecycle.rollout_keeps_a_pod_ready:
        resource = exclusive_resource(evidence, server)
        return resource and f"This appears to be intentional: a new pod needs the old pod's {resource}."
    if server.runs_real_image or lifecycle.grace_seconds <= 1:
        return ""
    # The gap now rests on the assumption that the real server, like its stand-in, exits on SIGTERM.
    if server.replicas == 1:
        return "With one replica, the webhook is also down whenever its pod is evicted, which takes longer."
    if _receives_only_own_requests(evidence, webhooks) and _elects_a_leader(evidence, server):
        return (
            "The server is an operator that elects a leader, and only receives its own custom resources or objects "
            "that opted in, so a short gap affects no other application."
        )
    if all(webhook.failure_policy == "Ignore" for webhook in webhooks):
        return "The gap is short, and with failurePolicy: Ignore no request is rejected."
    if _only_rejects_new_pods(evidence, webhooks):
        return "Only the creation of pods can fail, and controllers retry that, so a short gap goes unnoticed."
    return ""


def _elects_a_leader(evidence: Evidence, server: Server) -> bool:
    """Return True if the server may create a Lease. Its replicas then exist for failover, and not for the webhook."""
    lease = reference("coordination.k8s.io/v1", "Lease", namespace=server.namespace)
    return evidence.permissions_of(server).allows(lease, "create")


def _only_rejects_new_pods(evidence: Evidence, webhooks: Sequence[Webhook]) -> bool:
    rules = [rule for webhook in webhooks for rule in webhook.spec.get("rules") or []]
    return all(webhook.failure_policy == "Fail" and not webhook.is_conversion for webhook in webhooks) and all(
        (rule.get("resources"), rule.get("operations")) == (["pods"], ["CREATE"]) for rule in rules
    )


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
