"""Decides whether a webhook server is set up to stay available, and whether its downtime harms unrelated users."""

from collections.abc import Sequence

from hookrace.analysis import common_advice
from hookrace.checks.common.audiences import audience_for, is_sent_to
from hookrace.checks.framework.evidence import Evidence
from hookrace.core.events import ProbeSent
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.pod_templates import pod_spec_of


def missing_high_availability_steps(server: Server | None) -> list[str]:
    """Return the steps that would make the server highly available. A server outside the input is assumed not to be."""
    steps = []
    if _has_one_replica(server):
        steps.append("run two replicas")
    if not server or not (server.lifecycle.has_disruption_budget or server.kind == "DaemonSet"):
        steps.append(_disruption_budget_step(server))
    return steps


def may_be_down_in_a_drain(server: Server | None) -> bool:
    """Return True if the server has one replica, or if the PodDisruptionBudget that should protect it selects no pod.

    The scheduler spreads replicas over the nodes, so the drain of one node does not stop all of them.
    """
    return _has_one_replica(server) or bool(server and server.lifecycle.unused_disruption_budget)


def _has_one_replica(server: Server | None) -> bool:
    return not server or server.replaces_external_server or (server.replicas <= 1 and server.kind != "DaemonSet")


def _disruption_budget_step(server: Server | None) -> str:
    if server and (name := server.lifecycle.unused_disruption_budget):
        return f"correct the selector of the PodDisruptionBudget {name}, which selects no pod"
    return "add a PodDisruptionBudget"


def downtime_is_harmful(server: Server | None, webhooks: Sequence[Webhook], refused: Sequence[ProbeSent]) -> bool:
    """Return True if these rejected requests would get a warning from `blocks-system` or `blocks-bystanders`."""
    pairs = [(webhook, probe) for probe in refused for webhook in webhooks if is_sent_to(webhook, probe)]
    audiences = {audience_for(webhook, probe) for webhook, probe in pairs}
    return "system" in audiences or ("bystander" in audiences and may_be_down_in_a_drain(server))


def exclusive_resource(evidence: Evidence, server: Server) -> str:
    """Return what keeps an old and a new pod of a Deployment from running side by side, or "" if nothing does."""
    if server.kind != "Deployment":
        return ""
    pod = pod_spec_of(evidence.workload_of(server))
    ports = [port for container in pod["containers"] for port in container.get("ports", [])]
    if pod.get("hostNetwork") or any(port.get("hostPort") for port in ports):
        return "host port"
    return "volume" if any("persistentVolumeClaim" in volume for volume in pod.get("volumes", [])) else ""


def keep_a_pod_ready_advice(evidence: Evidence, server: Server) -> str:
    """Return how a server whose rollout stops its last pod first can keep one pod Ready."""
    advice = common_advice.keep_a_pod_ready(server.kind)
    if resource := exclusive_resource(evidence, server):
        advice += f" That works only if the new pod can start while the old pod still uses its {resource}."
    return advice
