"""The advice and the patch that let a server be replaced without losing calls."""

from hookrace.analysis import common_advice
from hookrace.checks.common.availability import exclusive_resource, keep_a_pod_ready_advice
from hookrace.checks.common.patches import patch_for_pod, serving_container
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch
from hookrace.core.kube import dig
from hookrace.install.plan import Server
from hookrace.manifests.strategic_merge import patch_for

_PRE_STOP_SECONDS = 5


def graceful_rollout_advice(evidence: Evidence, server: Server) -> list[str]:
    """Return a sentence for each change that `graceful_rollout_patch` makes."""
    steps = [] if server.lifecycle.rollout_keeps_a_pod_ready else [keep_a_pod_ready_advice(evidence, server)]
    if server.lifecycle.serving_seconds_after_deletion < _PRE_STOP_SECONDS:
        steps.append(common_advice.DELAY_SHUTDOWN)
        if server.lifecycle.grace_seconds <= _PRE_STOP_SECONDS:
            steps.append("Raise terminationGracePeriodSeconds above that delay.")
    return steps


def graceful_rollout_patch(evidence: Evidence, server: Server) -> Patch:
    """Return a patch that keeps a pod Ready throughout, and keeps each old pod serving for a while."""
    if not server.lifecycle.rollout_keeps_a_pod_ready and (resource := exclusive_resource(evidence, server)):
        return Patch(no_patch_reason=f"a new pod may be unable to start while the old pod uses its {resource}")
    patch = Patch() if server.lifecycle.rollout_keeps_a_pod_ready else _keep_a_pod_ready(evidence, server)
    if server.lifecycle.serving_seconds_after_deletion >= _PRE_STOP_SECONDS:
        return patch
    if dig(serving_container(evidence, server), "lifecycle", "preStop", default={}).keys() - {"sleep"}:
        return Patch(no_patch_reason="the container already has a preStop hook, which a preStop sleep would overwrite")
    sleep = {"lifecycle": {"preStop": {"sleep": {"seconds": _PRE_STOP_SECONDS}}}}
    grace_period = {"terminationGracePeriodSeconds": 30} if server.lifecycle.grace_seconds <= _PRE_STOP_SECONDS else {}
    gives_up = (
        f"Each pod takes {_PRE_STOP_SECONDS} s longer to stop. The preStop sleep action needs Kubernetes 1.30 or later."
    )
    return patch + Patch([patch_for_pod(evidence, server, sleep, grace_period)], gives_up)


def _keep_a_pod_ready(evidence: Evidence, server: Server) -> Patch:
    workload = evidence.workload_of(server)
    if server.kind == "StatefulSet":
        return Patch([patch_for(workload, {"spec": {"replicas": 2}})], "Two pods of the server run at the same time.")
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    return Patch(
        [patch_for(workload, {"spec": {"strategy": strategy}})],
        "An old pod and a new pod run at the same time during a rollout.",
    )
