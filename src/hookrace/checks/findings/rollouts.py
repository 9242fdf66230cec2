"""Tells the calls that a new pod lost from those that an old one did."""

from collections.abc import Iterator
from typing import NamedTuple

from hookrace.analysis import common_advice
from hookrace.checks.findings import losses
from hookrace.checks.findings.common_patches import Fix, container_of, on_the_pod, workload_of
from hookrace.checks.findings.evidence import Case
from hookrace.core import events
from hookrace.core.kube import dig
from hookrace.install.plan import Server
from hookrace.manifests.strategic_merge import patch_for

# A call that fails may be answered this much later.
_SLACK_SECONDS = 1.5
_LINGER_SECONDS = 5


class Rollout(NamedTuple):
    server: Server
    restart: events.Action
    early: list[events.Admission]  # lost to a pod that was Ready and not listening
    rest: list[events.Admission]
    is_ready_too_early: bool


def rollouts_in(case: Case) -> Iterator[Rollout]:
    if not (restart := case.timeline.action("restart")):
        return
    lost_by = {server.key: lost for server, lost in losses.lost_calls(case, restart)}
    for server in (each for each in case.servers if not each.added and case.webhooks_of(each)):
        lost = lost_by.get(server.key, [])
        early = [each for each in lost if _met_an_unready_pod(case, server, restart, each)]
        rest = [each for each in lost if each not in early]
        # A slow kubelet or kube-proxy can spare the calls, but with no probe the fault is there all the same.
        yield Rollout(
            server,
            restart,
            early,
            rest,
            bool(early or _starts(case, server, restart) or ready_and_closed(case, server)),
        )


def ready_and_closed(case: Case, server: Server) -> list[events.ReadyAndClosed]:
    return [each for each in case.timeline.of(events.ReadyAndClosed) if case.timeline.is_pod_of(each, server.ref)]


def steps_to_a_seamless_rollout(server: Server) -> list[str]:
    """The advice that `seamless_rollout` follows."""
    steps = [] if server.conduct.overlaps else [common_advice.keep_a_pod_ready(server.kind)]
    if server.conduct.lingers < _LINGER_SECONDS:
        steps.append(common_advice.LINGER)
        if server.conduct.grace_seconds <= _LINGER_SECONDS:
            steps.append("Raise terminationGracePeriodSeconds above that.")
    return steps


def seamless_rollout(case: Case, server: Server) -> Fix:
    conduct, fix, workload = server.conduct, Fix(), workload_of(case, server)
    if not conduct.overlaps and server.kind == "StatefulSet":
        fix += Fix([patch_for(workload, {"spec": {"replicas": 2}})], "Two of its pods run at once.")
    elif not conduct.overlaps:
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        fix += Fix([patch_for(workload, {"spec": {"strategy": strategy}})], "An old and a new pod run at once.")
    if conduct.lingers >= _LINGER_SECONDS:
        return fix
    if dig(container_of(case, server), "lifecycle", "preStop", default={}).keys() - {"sleep"}:
        return Fix(why_none="its preStop hook does something of its own, which a sleep would replace")
    grace = {"terminationGracePeriodSeconds": 30} if conduct.grace_seconds <= _LINGER_SECONDS else {}
    linger = on_the_pod(case, server, {"lifecycle": {"preStop": {"sleep": {"seconds": _LINGER_SECONDS}}}}, grace)
    return fix + Fix([linger], f"Each pod takes {_LINGER_SECONDS} s longer to stop. It needs Kubernetes 1.30 or later.")


def _starts(
    case: Case, server: Server, restart: events.Action
) -> list[tuple[events.PodReady, events.Listening | None]]:
    """For each new pod of a stand-in with no readiness probe. With one, it passes that only once it listens."""
    if server.real or server.has_readiness_probe:
        return []
    ready = [
        each for each in case.timeline.of(events.PodReady, after=restart.t) if case.timeline.is_pod_of(each, server.ref)
    ]
    return [(each, case.timeline.first(events.Listening, about=each.ref, after=restart.t)) for each in ready]


def _met_an_unready_pod(case: Case, server: Server, restart: events.Action, call: events.Admission) -> bool:
    """Whether a pod of the restart was Ready and not listening when the call was made."""
    if not server.real:
        began = call.t - call.seconds
        return any(
            ready.t <= call.t + _SLACK_SECONDS and (heard is None or began <= heard.t + _SLACK_SECONDS)
            for ready, heard in _starts(case, server, restart)
        )
    # While the old pods linger, only a new one can refuse a connection.
    is_up = any(
        case.timeline.is_pod_of(each, server.ref) and each.t <= call.t
        for each in case.timeline.of(events.PodReady, after=restart.t)
    )
    told = next(
        (
            each
            for each in case.timeline.of(events.PodTerminating, after=restart.t)
            if case.timeline.is_pod_of(each, server.ref)
        ),
        None,
    )
    undisturbed = told is None or call.t < told.t + server.conduct.lingers
    is_the_new_pods = undisturbed or not server.has_readiness_probe or bool(ready_and_closed(case, server))
    return is_up and "connection refused" in call.error and is_the_new_pods
