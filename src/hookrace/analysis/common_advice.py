"""Advice texts that are used both by the root causes in causes/ and by the findings of `hookrace check`."""

from collections.abc import Iterable, Sequence

from hookrace.manifests.manifest import Webhook

KEEP_SERVING = (
    "Keep serving for 5 s after SIGTERM (a shutdown delay, or lifecycle.preStop.sleep), "
    "and set maxUnavailable: 0 in the rolling update strategy."
)
DELAY_SHUTDOWN = (
    "Keep serving for 5 s after the pod begins terminating, with lifecycle.preStop.sleep or a shutdown delay."
)
KEEP_BOTH_CAS = "Sign with a long-lived CA, and keep the old CA in caBundle until every pod serves the new certificate."
LEAVE_OUT_THE_BUNDLE = (
    "Leave caBundle out of the manifest, so that only the program that injects the CA writes that field."
)


def exclude_namespaces(namespaces: Iterable[str], webhooks: Sequence[Webhook] = (), which: str = "this webhook") -> str:
    """Return advice to exclude namespaces from a webhook, by extending its namespaceSelector or adding one.

    `which` is how the advice refers to the webhooks.
    """
    expression = f"{{key: kubernetes.io/metadata.name, operator: NotIn, values: [{', '.join(namespaces)}]}}"
    if any(webhook.spec.get("namespaceSelector") for webhook in webhooks):
        return f"Add {expression} to the namespaceSelector's matchExpressions of {which}."
    return f"Add namespaceSelector: {{matchExpressions: [{expression}]}} to {which}."


def keep_a_pod_ready(kind: str) -> str:
    """Return advice on how a workload of this kind can keep one pod ready throughout a rollout."""
    if kind == "StatefulSet":
        return "Run at least two replicas."
    return "Use the RollingUpdate strategy with maxSurge: 1 and maxUnavailable: 0."


def register_webhook_after_server(configuration: str, dependants: str) -> str:
    """Return advice to apply the webhook configuration after its server and before objects that need the webhook."""
    fix = f"Apply {configuration} in a second step, once its server answers"
    return f"{fix}, and {dependants} in a third step." if dependants else f"{fix}."


def stop_managing_field(field: str, opt_out: str) -> str:
    """Return advice on how to avoid a conflict with another field manager. `opt_out` describes the alternative fix."""
    return f"Leave {field} out of what you apply, or {opt_out}."
