"""Argo CD's built-in health checks, which decide when the next wave may begin."""

import json

from hookrace.core.kube import Object, annotations_of, dig, group_of, has_condition
from hookrace.manifests.kinds import BUILT_IN_GROUPS
from hookrace.recording.object_events import ROLLOUT_KINDS, is_rolled_out

# Argo CD checks these built-in kinds too. The test cluster lacks the real controllers of the first two, and the checks
# of the others are Lua scripts.
_UNCHECKED_BUILT_IN_KINDS = ("PersistentVolumeClaim", "Ingress", "CronJob", "PodDisruptionBudget")
_CONDITIONS_OF_AUTOSCALING_V1 = "autoscaling.alpha.kubernetes.io/conditions"
_AWAITED_CONDITIONS = {"APIService": "Available", "HorizontalPodAutoscaler": "AbleToScale"}


def is_healthy(desired: Object, live: Object | None) -> bool:
    """Return True if Argo CD would stop waiting for the object, or if hookrace lacks the health check."""
    kind = desired["kind"]
    if lacks_health_check(desired):
        return True
    if kind == "Job":
        # A finished Job may already have been deleted, because of ttlSecondsAfterFinished.
        return live is None or has_condition(live, "Complete")
    if kind in ROLLOUT_KINDS:
        return live is not None and is_rolled_out(live)
    if kind == "Pod" and dig(live, "spec", "restartPolicy") != "Always":
        return bool(dig(live, "status", "phase") == "Succeeded")
    if kind == "Pod" or _is_checked_kind_of_cert_manager(desired):
        return has_condition(live or {}, "Ready")
    if kind == "CustomResourceDefinition":
        return has_condition(live or {}, "Established")
    if kind in _AWAITED_CONDITIONS:
        return _awaited_condition(live).get("status") == "True"
    return True


def lacks_health_check(desired: Object) -> bool:
    """Return True if Argo CD has a check that hookrace lacks, or may have one: it has Lua for hundreds of kinds."""
    if group_of(desired) not in BUILT_IN_GROUPS:
        return not _is_checked_kind_of_cert_manager(desired)
    if desired["kind"] == "HorizontalPodAutoscaler":
        # A custom kind can be scaled only with its real CRD, and with a status from its real controller.
        target_group = str(dig(desired, "spec", "scaleTargetRef", "apiVersion", default="")).rpartition("/")[0]
        return target_group not in BUILT_IN_GROUPS
    return desired["kind"] in _UNCHECKED_BUILT_IN_KINDS


def why_unhealthy(live: Object | None) -> str:
    message = _awaited_condition(live).get("message")
    return "the object does not become healthy" + (f": {message}" if message else "")


def _is_checked_kind_of_cert_manager(obj: Object) -> bool:
    return group_of(obj) == "cert-manager.io" and obj["kind"] in ("Certificate", "Issuer", "ClusterIssuer")


def _awaited_condition(live: Object | None) -> Object:
    if live is None:
        return {}
    conditions = dig(live, "status", "conditions", default=[])
    if live["apiVersion"] == "autoscaling/v1":
        conditions = json.loads(annotations_of(live).get(_CONDITIONS_OF_AUTOSCALING_V1, "[]"))
    awaited = _AWAITED_CONDITIONS.get(live["kind"])
    return next((condition for condition in conditions if condition["type"] == awaited), {})
