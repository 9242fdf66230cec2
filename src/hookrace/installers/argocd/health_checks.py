"""Argo CD's built-in health checks, which decide when the next wave may begin."""

from hookrace.core.kube import Object, dig, group_of, has_condition
from hookrace.recording.object_events import ROLLOUT_KINDS, is_rolled_out


def is_healthy(desired: Object, live: Object | None) -> bool:
    """Return True if Argo CD would stop waiting for the object.

    PersistentVolumeClaims and Ingresses count as healthy, because the test cluster lacks their real controllers.
    """
    kind = desired["kind"]
    if kind == "Job":
        # A finished Job may already have been deleted, because of ttlSecondsAfterFinished.
        return live is None or has_condition(live, "Complete")
    if kind in ROLLOUT_KINDS:
        return live is not None and is_rolled_out(live)
    if kind == "Pod" and dig(live, "spec", "restartPolicy") != "Always":
        return bool(dig(live, "status", "phase") == "Succeeded")
    if kind == "Pod" or (group_of(desired) == "cert-manager.io" and kind.endswith(("Certificate", "Issuer"))):
        return has_condition(live or {}, "Ready")
    if kind == "CustomResourceDefinition":
        return has_condition(live or {}, "Established")
    return True
