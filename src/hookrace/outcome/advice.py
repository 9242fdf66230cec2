"""The fixes that a variant's cause and a finding have in common."""

from collections.abc import Iterable

# How each kind keeps one pod serving while another is replaced.
_OVERLAP = {
    "Deployment": "roll with maxUnavailable: 0",
    "DaemonSet": "roll with maxSurge: 1 and maxUnavailable: 0",
    "StatefulSet": "run at least two replicas",
}

KEEP_BOTH_CAS = "Sign with a long-lived CA, and keep the old CA in caBundle until every pod serves the new certificate."
STAY_UP_OR_NARROW = (
    "Narrow it to what opts in with an objectSelector or a namespaceSelector, or run two replicas with a "
    "PodDisruptionBudget so that it is rarely down."
)


def exclude_namespaces(namespaces: Iterable[str]) -> str:
    expression = f"{{key: kubernetes.io/metadata.name, operator: NotIn, values: [{', '.join(namespaces)}]}}"
    return f"Add namespaceSelector: {{matchExpressions: [{expression}]}} to this webhook."


def keep_serving(kind: str = "Deployment") -> str:
    return f"Keep serving for 5 s after SIGTERM (a shutdown delay, or lifecycle.preStop.sleep), and {_OVERLAP[kind]}."


def register_last(configuration: str, dependants: str) -> str:
    fix = f"Apply {configuration} in a second step, once its server answers"
    return f"{fix}, and {dependants} in a third." if dependants else f"{fix}."


def delete_first(configuration: str) -> str:
    return f"Delete {configuration} before anything else when you uninstall."


def yield_field(field: str, opt_out: str) -> str:
    return f"Leave {field} out of what you apply, or {opt_out}."
