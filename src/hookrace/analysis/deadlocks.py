"""Cycles: each side waits for the other."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from hookrace.analysis import chain, common_advice, cycles
from hookrace.analysis.timeline import Timeline, cause, ends
from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Cause

# What a server needs, by how far it has got. Each list has the earliest need first.
_FOR_A_POD = ("namespaces", "serviceaccounts", "deployments", "statefulsets", "daemonsets", "replicasets", "pods")
_FOR_A_CERTIFICATE = ("issuers", "certificates", "secrets")
_TO_START = ("pods/binding", "pods/status", *_FOR_A_CERTIFICATE, "configmaps", "serviceaccounts/token")
_TO_BE_REACHED = ("pods/status", "services", "endpointslices")


def own_refusals(timeline: Timeline) -> list[events.Admission]:
    """What a webhook was still refusing its own server when the deadline came, for want of that server."""
    if not (missed := timeline.first(events.DeadlineMissed)):
        return []
    homes = {each.namespace or each.name for each in timeline.requests("refused")}
    own = [
        one
        for home in sorted(homes)
        for one in refused_needs(timeline, home, is_its_pod=lambda _: True, by=partial(_is_served_from, timeline, home))
    ]
    return sorted(own, key=lambda each: each.t) or _of_what_it_asked_for(
        timeline, _last_answer(timeline, missed), missed.t
    )


def refused_needs(
    timeline: Timeline,
    home: str,
    *,
    is_its_pod: Callable[[events.Observed], bool],
    by: Callable[[events.Admission], bool],
) -> list[events.Admission]:
    """The refusals, until the first missed wait, of the earliest thing that a server in that namespace still needed."""
    if not (missed := timeline.first(events.DeadlineMissed)):
        return []
    before = [each for each in timeline.events if each.t <= missed.t and each.namespace == home]
    stopped = {each.ref for each in before if isinstance(each, events.PodTerminating | events.PodDeleted)}
    created = (each for each in before if isinstance(each, events.PodCreated) and each.lane == "webhook")
    pods = {each.ref for each in created if is_its_pod(each)} - stopped
    needs: tuple[str, ...] = _TO_BE_REACHED[:1] if timeline.of(events.CertificateIssued) else _FOR_A_CERTIFICATE
    if not pods:
        needs = _FOR_A_POD
    elif not any(isinstance(each, events.ContainerStarted) and each.ref in pods for each in before):
        needs = _TO_START
    elif any(isinstance(each, events.PodReady) and each.ref in pods for each in before):
        needs = _TO_BE_REACHED
    ranked: dict[int, list[events.Admission]] = defaultdict(list)
    answered = _last_answer(timeline, missed)
    for refusal in timeline.requests("refused"):
        resource, is_write = (
            refusal.resource.removesuffix("/scale"),
            not refusal.dry_run and not refusal.verb.startswith("delete"),
        )
        is_needed = (refusal.namespace or refusal.name) == home and resource in needs
        if is_needed and is_write and answered <= refusal.t <= missed.t and by(refusal):
            ranked[needs.index(resource)].append(refusal)
    return ranked[min(ranked)] if ranked else []


def _last_answer(timeline: Timeline, missed: events.DeadlineMissed) -> float:
    return max((each.t for each in timeline.of(events.WebhookExercised) if each.t <= missed.t), default=float("-inf"))


def _is_served_from(timeline: Timeline, home: str, refusal: events.Admission) -> bool:
    return _served_from(timeline, refusal.webhook) == home


def _of_what_it_asked_for(timeline: Timeline, since: float, until: float) -> list[events.Admission]:
    """What a real server reads or writes through the API is in no manifest. But one that is not up was seen to ask."""
    down = {each.ref for each in timeline.of(events.PodCreated, lane="webhook") if _is_down(timeline, each.ref, until)}
    asked = [each for each in timeline.of(events.Asked) if each.ref in down]

    def is_wanted(refusal: events.Admission) -> bool:
        home = _served_from(timeline, refusal.webhook)  # a conversion webhook is in no configuration
        return any(
            (each.resource, home or each.namespace) == (refusal.resource, each.namespace)
            and each.within in ("", refusal.namespace)
            and each.name in ("", refusal.name)
            for each in asked
        )

    refusals = (each for each in timeline.requests("refused") if not each.dry_run and since <= each.t <= until)
    return [each for each in refusals if not each.verb.startswith("delete") and is_wanted(each)]


def _is_down(timeline: Timeline, pod: ObjectRef, until: float) -> bool:
    """It has not stayed Ready."""
    changes = (events.PodReady, events.PodUnready, events.PodTerminating)
    own = [each for each in timeline.events if each.ref == pod and each.t <= until]
    last = next((each for each in reversed(own) if isinstance(each, changes)), None)
    crashes = any(isinstance(each, events.ContainerExited) and each.bad for each in own)
    return not isinstance(last, events.PodTerminating) and (crashes or not isinstance(last, events.PodReady))


def self_deadlock(timeline: Timeline) -> Cause | None:
    if not (refusals := own_refusals(timeline)):
        return None
    webhook, resource = refusals[-1].webhook, refusals[-1].resource
    return cause(
        "self-deadlock",
        f"{webhook} must admit the {resource} of its own server, and has no server to do it.",
        common_advice.exclude_namespaces([refusals[-1].namespace or refusals[-1].name]),
        [*ends(refusals), *timeline.of(events.Endpoints)[-1:]],
        [f"the server needs its {resource}", f"those need {webhook}", "which needs the server", *chain.harm(timeline)],
    )


def mutual_deadlock(timeline: Timeline) -> Cause | None:
    """A timeline alone tells servers apart only by their namespaces."""
    homes = {home for each in timeline.requests("refused") if (home := _served_from(timeline, each.webhook))}
    refusals = {
        (home, _served_from(timeline, each.webhook) or ""): each
        for home in sorted(homes)
        for each in refused_needs(timeline, home, is_its_pod=lambda _: True, by=lambda _: True)
    }
    if not (cycle := next(cycles.longest_in_each_knot(list(refusals)), None)):
        return None
    steps = [refusals[each] for each in cycle.steps]
    return cause(
        "deadlock",
        f"The servers in {' and '.join(who for who, _ in cycle.steps)} each wait for the next one's webhook.",
        common_advice.exclude_namespaces([steps[0].namespace or steps[0].name], which=steps[0].webhook),
        steps,
        [f"the {each.resource} in {each.namespace} need {each.webhook}" for each in steps] + list(chain.harm(timeline)),
    )


def bootstrap_deadlock(timeline: Timeline) -> Cause | None:
    pending = [each for each in timeline.of(events.CsrFiled) if not timeline.of(events.CsrApproved, about=each.ref)]
    denials = [each for each in timeline.pod_creates("denied") if re.search(r"\bnodes?\b", each.error)]
    approvers = {each.account: each for each in timeline.of(events.CanApprove)}
    for blocked in _blocked_rollouts(timeline):
        if pending and denials and blocked.account in approvers:
            return cause(
                "bootstrap-deadlock",
                "Admission waits for a node, the node waits for its certificate, and the approver waits for admission.",
                "Decide without counting nodes, or exempt the approver from the check.",
                [*ends(denials), blocked, approvers[blocked.account], pending[0]],
                [
                    f"{denials[0].webhook} denies the pod of {blocked.subject} while there is no node",
                    f"so nobody approves {pending[0].subject}",
                    "so the node cannot join, and the pod is denied again",
                    *chain.harm(timeline),
                ],
            )
    return None


def startup_deadlock(timeline: Timeline) -> Cause | None:
    for seen in timeline.of(events.StaticPod):
        waits = any("/version" in line or "API server" in line for line in seen.log)
        if seen.gating and not seen.api_server_started and waits:
            sidecar = seen.gating
            return cause(
                "startup-deadlock",
                f"The API server waits for the startup probe of {sidecar}, which waits for the API server.",
                "Remove the sidecar's startup probe, and register the configuration once the sidecar listens.",
                [*timeline.of(events.ApiDown), seen],
                [
                    f"the kubelet holds kube-apiserver back until {sidecar} passes its startup probe",
                    f"{sidecar} opens that port only after the API server answers",
                    *chain.harm(timeline),
                ],
            )
    return None


def _blocked_rollouts(timeline: Timeline) -> list[events.RolloutCondition]:
    """For each rollout that had not finished at the deadline, the condition that says its pods are refused."""
    blocked = []
    for missed in timeline.of(events.DeadlineMissed):
        for condition in timeline.of(events.RolloutCondition):
            finished = timeline.first(events.RolloutComplete, about=condition.ref, after=condition.t)
            if condition.bad and condition.t <= missed.t and (finished is None or finished.t > missed.t):
                blocked.append(condition)
    return blocked


def _served_from(timeline: Timeline, webhook: str) -> str | None:
    for written in timeline.of(events.ConfigurationWritten):
        for each in written.webhooks:
            if each.name == webhook and each.service:
                return each.service.split("/")[0]
    return None
