"""What the input says of how a server comes, goes and stays up."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

import durationpy

from hookrace.core.kube import Object, dig, labels_of, namespace_of
from hookrace.installers.olm import bundle
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import command_line, pod_of, template_of
from hookrace.manifests.selectors import selector_matches

_WORD = r"(\d[\w.]*)"
_DEFAULT_GRACE = 30
# Its default certificate folder, and the flag of its scaffold.
_CONTROLLER_RUNTIME = re.compile(r"k8s-webhook-server|-health-probe-bind-address")


@dataclass(frozen=True)
class Conduct:
    start_seconds: float = 0  # the longest that its probes let one pod take to count as available
    grace_seconds: float = 0
    lingers: float = 0  # how long it goes on serving once told to stop, as far as the input says
    pre_stop: float = 0  # the part of that before SIGTERM
    overlaps: bool = True  # a rollout keeps a pod ready
    stops_at_once: str = ""  # what in the input shows that it does
    has_budget: bool = False
    min_ready_seconds: float = 0


def conduct_of(manifest: Manifest, workload: Object, container: Object) -> Conduct:
    spec, grace = workload["spec"], pod_of(workload).get("terminationGracePeriodSeconds", _DEFAULT_GRACE)
    readiness, startup = container.get("readinessProbe", {}), container.get("startupProbe", {})
    start = spec.get("minReadySeconds", 0) + sum(each.get("initialDelaySeconds", 0) for each in (readiness, startup))
    start += (readiness.get("periodSeconds") or 10) * (readiness.get("successThreshold") or 1) if readiness else 0
    start += (startup.get("periodSeconds") or 10) * (startup.get("failureThreshold") or 3) if startup else 0
    lingers = min(grace, (pre_stop_seconds(container) or 0) + (shutdown_delay(container) or 0))
    return Conduct(
        start_seconds=start,
        grace_seconds=grace,
        lingers=lingers,
        pre_stop=min(grace, pre_stop_seconds(container) or 0),
        overlaps=_overlaps(workload),
        stops_at_once=_stops_at_once(workload, container, grace, lingers),
        has_budget=bool(budgets_of(manifest, workload)),
        min_ready_seconds=spec.get("minReadySeconds", 0),
    )


def budgets_of(manifest: Manifest, workload: Object) -> list[Document]:
    return [each for each in manifest.of_kind("PodDisruptionBudget") if is_budget_of(each.obj, workload)]


def is_budget_of(obj: Object, workload: Object) -> bool:
    return (
        (obj["kind"], namespace_of(obj)) == ("PodDisruptionBudget", namespace_of(workload))
        and isinstance(selector := dig(obj, "spec", "selector"), dict)
        and selector_matches(selector, labels_of(template_of(workload)))
    )


def shutdown_delay(container: Object) -> float | None:
    return _seconds(r"-shutdown-delay(?:-duration)?[= ]", command_line(container))


def pre_stop_seconds(container: Object) -> float | None:
    """None if it has no hook, or one whose length is not known."""
    hook = dig(container, "lifecycle", "preStop", default={})
    if "sleep" in hook:
        return float(dig(hook, "sleep", "seconds", default=0))
    return _seconds(r"\bsleep(?:\s+|\()", " ".join(dig(hook, "exec", "command", default=[])))


def _seconds(prefix: str, text: str) -> float | None:
    """As Go writes a duration, or in seconds."""
    if found := re.search(rf"""{prefix}["']?{_WORD}""", text):
        with suppress(ValueError, OverflowError):
            return float(found[1]) if found[1][-1].isdigit() else float(durationpy.from_str(found[1]).total_seconds())
    return None


def _overlaps(workload: Object) -> bool:
    spec = workload["spec"]
    replicas, strategy = spec.get("replicas") or 1, spec.get("strategy") or spec.get("updateStrategy") or {}
    if workload["kind"] == "StatefulSet":
        return bool(replicas > 1)
    if workload["kind"] == "DaemonSet":  # on a real cluster, the pods of the other nodes serve meanwhile
        return True
    unavailable = str(dig(strategy, "rollingUpdate", "maxUnavailable", default="25%"))
    number = int(re.sub(r"\D", "", unavailable) or 0)
    most = math.floor(replicas * number / 100) if unavailable.endswith("%") else number
    if str(dig(strategy, "rollingUpdate", "maxSurge")) in ("0", "0%"):
        most = max(most, 1)
    return bool(strategy.get("type") != "Recreate" and most < replicas)


def _stops_at_once(workload: Object, container: Object, grace: float, lingers: float) -> str:
    hook, delay = dig(container, "lifecycle", "preStop"), shutdown_delay(container)
    if grace <= 1:
        return f"its terminationGracePeriodSeconds is {grace:g}"
    if lingers or (hook and pre_stop_seconds(container) is None):
        return ""
    if delay == 0:
        return "its shutdown delay is 0"
    mounts = [each for each in container.get("volumeMounts", []) if each["name"] != bundle.VOLUME]
    if _CONTROLLER_RUNTIME.search(f"{command_line(container)} {mounts}"):
        return "it has no preStop hook and looks built on controller-runtime, which closes its listener on SIGTERM"
    # A longer grace period suggests a program that drains by itself.
    if workload["spec"].get("replicas", 1) > 1 and grace <= _DEFAULT_GRACE:
        return "it runs several replicas to stay up, yet has no preStop hook, shutdown delay or longer grace period"
    return ""
