"""Reads the settings of a workload that control how its pods start, stop and stay available."""

import math
import re
from dataclasses import dataclass

import durationpy

from hookrace.core.kube import Object, dig, group_of, labels_of, name_of, namespace_of
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import command_line, pod_spec_of, template_of
from hookrace.manifests.selectors import selector_matches

# Kubernetes' defaults.
_GRACE_SECONDS = 30
_PROBE_PERIOD_SECONDS = 10
_PROBE_FAILURE_THRESHOLD = 3

_SHUTDOWN_DELAY_FLAG = re.compile(r"""-shutdown-delay(?:-duration)?[= ]["']?(\d[\w.]*)""")
_SLEEP_COMMAND = re.compile(r"""\bsleep(?:\s+|\()["']?(\d[\w.]*)""")
# controller-runtime's default certificate folder, and a flag that Kubebuilder's scaffold has.
_CONTROLLER_RUNTIME = re.compile(r"k8s-webhook-server|-health-probe-bind-address")


@dataclass(frozen=True)
class LifecycleSettings:
    """The settings of a webhook server that decide whether it answers during a start, a stop or a rollout."""

    # The longest that a pod can take to become available, given its kubelet probes and minReadySeconds.
    start_seconds: float = 0
    grace_seconds: float = 0  # terminationGracePeriodSeconds
    # How many seconds the server keeps serving after its pod is deleted, according to the manifests.
    serving_seconds_after_deletion: float = 0
    pre_stop_seconds: float = 0  # how many of those seconds the preStop hook takes, before SIGTERM is sent
    rollout_keeps_a_pod_ready: bool = True  # True if a rollout keeps at least one pod ready
    # Why the server probably stops serving as soon as its pod is deleted. Empty if nothing suggests that it does.
    immediate_shutdown_reason: str = ""
    has_disruption_budget: bool = False  # True if a PodDisruptionBudget selects the server's pods
    unused_disruption_budget: str = ""  # The name of a PodDisruptionBudget in the same namespace that selects no pod
    min_ready_seconds: float = 0


def lifecycle_settings_of(manifest: Manifest, workload: Object, container: Object) -> LifecycleSettings:
    """Return the workload's lifecycle settings. `container` is the container that serves the webhooks."""
    grace_seconds = pod_spec_of(workload).get("terminationGracePeriodSeconds", _GRACE_SECONDS)
    min_ready_seconds = workload["spec"].get("minReadySeconds", 0)
    pre_stop = pre_stop_seconds(container) or 0
    serving_seconds = min(grace_seconds, pre_stop + (shutdown_delay(container) or 0))
    has_budget = bool(disruption_budgets_of(manifest, workload))
    return LifecycleSettings(
        start_seconds=min_ready_seconds + _longest_time_to_ready(container),
        grace_seconds=grace_seconds,
        serving_seconds_after_deletion=serving_seconds,
        pre_stop_seconds=min(grace_seconds, pre_stop),
        rollout_keeps_a_pod_ready=_rollout_keeps_a_pod_ready(workload),
        immediate_shutdown_reason=_immediate_shutdown_reason(
            manifest, workload, container, grace_seconds, serving_seconds
        ),
        has_disruption_budget=has_budget,
        unused_disruption_budget="" if has_budget else _unused_disruption_budget(manifest, namespace_of(workload)),
        min_ready_seconds=min_ready_seconds,
    )


def _unused_disruption_budget(manifest: Manifest, namespace: str) -> str:
    workloads = manifest.of_kind("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
    for budget in manifest.of_kind("PodDisruptionBudget"):
        if namespace_of(budget.obj) != namespace:
            continue
        if not any(is_budget_of(budget.obj, workload.obj) for workload in workloads):
            return name_of(budget.obj)
    return ""


def disruption_budgets_of(manifest: Manifest, workload: Object) -> list[Document]:
    """Return the PodDisruptionBudgets that select the workload's pods."""
    return [budget for budget in manifest.of_kind("PodDisruptionBudget") if is_budget_of(budget.obj, workload)]


def is_budget_of(obj: Object, workload: Object) -> bool:
    """Return True if the object is a PodDisruptionBudget that selects the workload's pods."""
    if obj["kind"] != "PodDisruptionBudget" or namespace_of(obj) != namespace_of(workload):
        return False
    selector = dig(obj, "spec", "selector")
    return isinstance(selector, dict) and selector_matches(selector, labels_of(template_of(workload)))


def shutdown_delay(container: Object) -> float | None:
    """Return the seconds of the container's --shutdown-delay flag, or None if it has no such flag."""
    return _seconds_in(command_line(container), _SHUTDOWN_DELAY_FLAG)


def pre_stop_seconds(container: Object) -> float | None:
    """Return the seconds that the preStop hook sleeps, or None if there is no hook or its duration is unknown."""
    hook = dig(container, "lifecycle", "preStop", default={})
    if "sleep" in hook:
        return float(dig(hook, "sleep", "seconds", default=0))
    return _seconds_in(" ".join(dig(hook, "exec", "command", default=[])), _SLEEP_COMMAND)


def _seconds_in(text: str, pattern: re.Pattern[str]) -> float | None:
    """Return the duration that the pattern captures, which is a number of seconds or a Go duration such as `1m30s`."""
    match = pattern.search(text)
    if not match:
        return None
    duration = match[1]
    try:
        return float(duration if duration[-1].isdigit() else durationpy.from_str(duration).total_seconds())
    except (ValueError, OverflowError):
        return None


def _longest_time_to_ready(container: Object) -> float:
    seconds: float = 0
    if readiness := container.get("readinessProbe"):
        period = readiness.get("periodSeconds") or _PROBE_PERIOD_SECONDS
        seconds += readiness.get("initialDelaySeconds", 0) + period * (readiness.get("successThreshold") or 1)
    if startup := container.get("startupProbe"):
        period = startup.get("periodSeconds") or _PROBE_PERIOD_SECONDS
        attempts = startup.get("failureThreshold") or _PROBE_FAILURE_THRESHOLD
        seconds += startup.get("initialDelaySeconds", 0) + period * attempts
    return seconds


def _rollout_keeps_a_pod_ready(workload: Object) -> bool:
    spec = workload["spec"]
    replicas = int(spec.get("replicas") or 1)
    if workload["kind"] == "StatefulSet":
        return replicas > 1
    if workload["kind"] == "DaemonSet":  # On a real cluster, the pods on other nodes keep serving.
        return True
    strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
    return strategy.get("type") != "Recreate" and _max_unavailable(strategy, replicas) < replicas


def _max_unavailable(strategy: Object, replicas: int) -> int:
    """Return how many pods a Deployment's rolling update may take down at a time."""
    setting = str(dig(strategy, "rollingUpdate", "maxUnavailable", default="25%"))
    number = int(re.sub(r"\D", "", setting) or 0)
    pods = math.floor(replicas * number / 100) if setting.endswith("%") else number
    cannot_surge = str(dig(strategy, "rollingUpdate", "maxSurge")) in ("0", "0%")
    return max(pods, 1) if cannot_surge else pods


def _immediate_shutdown_reason(
    manifest: Manifest, workload: Object, container: Object, grace_seconds: float, serving_seconds: float
) -> str:
    """Return why the server probably stops serving as soon as its pod is deleted, or an empty string."""
    if grace_seconds <= 1:
        return f"its terminationGracePeriodSeconds is {grace_seconds:g}"
    has_hook_of_unknown_length = dig(container, "lifecycle", "preStop") and pre_stop_seconds(container) is None
    if serving_seconds or has_hook_of_unknown_length:
        return ""
    if shutdown_delay(container) == 0:
        return "its shutdown delay is 0"
    if _looks_built_on_controller_runtime(manifest, workload, container):
        return "it has no preStop hook and looks built on controller-runtime, which closes its listener on SIGTERM"
    # A grace period above the default suggests that the program drains its connections itself.
    if workload["spec"].get("replicas", 1) > 1 and grace_seconds <= _GRACE_SECONDS:
        return "it has no preStop hook, shutdown delay or longer grace period to keep a terminating replica serving"
    return ""


def _looks_built_on_controller_runtime(manifest: Manifest, workload: Object, container: Object) -> bool:
    """Return True if the container's flags or mounts are typical of controller-runtime.

    A certificate volume that the deploy tool adds is ignored, because the tool mounts it at controller-runtime's path
    whatever the server is built on.
    """
    document = manifest.find(workload["kind"], name_of(workload), namespace_of(workload), group_of(workload))
    added_volume = document.origin.deploy_tool.certificate_volume if document else ""
    mounts = [mount for mount in container.get("volumeMounts", []) if mount["name"] != added_volume]
    return bool(_CONTROLLER_RUNTIME.search(f"{command_line(container)} {mounts}"))
