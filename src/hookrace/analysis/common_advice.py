"""The advice that the causes of a variant and the findings of a check have in common."""

from collections.abc import Iterable, Sequence

from hookrace.manifests.manifest import Webhook

KEEP_SERVING = (
    "Keep serving for 5 s after SIGTERM (a shutdown delay, or lifecycle.preStop.sleep), "
    "and roll with maxUnavailable: 0."
)
LINGER = "Keep serving for 5 s after the pod is told to stop, with lifecycle.preStop.sleep or a shutdown delay."
KEEP_BOTH_CAS = "Sign with a long-lived CA, and keep the old CA in caBundle until every pod serves the new certificate."
KEEP_THE_CA = "Keep the certificate and its CA across upgrades"
KEEP_THE_CERTIFICATE = f"{KEEP_THE_CA}: in a chart, reuse the Secret with `lookup`."
LEAVE_OUT_THE_BUNDLE = "Leave caBundle out of the manifest, so that only the program that fills it writes it."
STAY_UP_OR_NARROW = (
    "Narrow it to what opts in with an objectSelector or a namespaceSelector, or run two replicas with a "
    "PodDisruptionBudget so that it is rarely down."
)


def exclude_namespaces(namespaces: Iterable[str], webhooks: Sequence[Webhook] = (), which: str = "this webhook") -> str:
    """Advise taking namespaces out of a webhook's scope, by extending its namespaceSelector if it has one."""
    expression = f"{{key: kubernetes.io/metadata.name, operator: NotIn, values: [{', '.join(namespaces)}]}}"
    if any(webhook.spec.get("namespaceSelector") for webhook in webhooks):
        return f"Add {expression} to the namespaceSelector's matchExpressions of {which}."
    return f"Add namespaceSelector: {{matchExpressions: [{expression}]}} to {which}."


def keep_a_pod_ready(kind: str) -> str:
    """Advise how a workload of this kind keeps a pod ready throughout a rollout."""
    if kind == "StatefulSet":
        return "Run at least two replicas."
    return "Roll with the RollingUpdate strategy, maxSurge: 1 and maxUnavailable: 0."


def register_last(configuration: str, dependants: str) -> str:
    """Advise applying the configuration after its server, and before the objects that need the webhook."""
    fix = f"Apply {configuration} in a second step, once its server answers"
    return f"{fix}, and {dependants} in a third." if dependants else f"{fix}."


def delete_first(configuration: str) -> str:
    """Advise deleting the configuration before its server."""
    return f"Delete {configuration} before anything else when you uninstall."


def yield_field(field: str, opt_out: str) -> str:
    """Advise how to stop sharing a field with another field manager."""
    return f"Leave {field} out of what you apply, or {opt_out}."
