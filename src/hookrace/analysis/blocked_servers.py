"""Finds the refused requests that kept a webhook server from coming up. Deadlocks are made of these."""

from collections.abc import Callable
from math import inf

from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.timeline import Timeline

# The resources that must be written for a server to get one step further. Each tuple has the earliest need first.
_TO_GET_A_POD = ("namespaces", "serviceaccounts", "deployments", "statefulsets", "daemonsets", "replicasets", "pods")
_TO_GET_A_CERTIFICATE = ("issuers", "certificates", "secrets")
_TO_START = ("pods/binding", "pods/status", *_TO_GET_A_CERTIFICATE, "configmaps", "serviceaccounts/token")
_TO_TURN_READY = ("pods/status",)
_TO_BE_REACHED = ("pods/status", "services", "endpointslices")


def self_refusals(timeline: Timeline) -> list[events.Admission]:
    """Return the requests of a server that its own webhook was still refusing when the first wait ran out."""
    missed = timeline.first(events.DeadlineMissed)
    if not missed:
        return []
    served_from = server_namespaces(timeline)

    def is_by_own_webhook(refusal: events.Admission) -> bool:
        return served_from.get(refusal.webhook) == namespace_concerned(refusal)

    refusals = []
    for namespace in sorted(set(served_from.values())):
        refusals += blocking_refusals(timeline, namespace, is_relevant=is_by_own_webhook)
    return sorted(refusals, key=lambda refusal: refusal.t) or _refusals_of_what_it_asked_for(timeline, missed)


def blocking_refusals(
    timeline: Timeline,
    namespace: str,
    *,
    is_server_pod: Callable[[events.Observed], bool] = lambda pod: True,
    is_relevant: Callable[[events.Admission], bool] = lambda refusal: True,
) -> list[events.Admission]:
    """Return the refusals of the earliest thing that a server still needed when the first wait ran out.

    If several servers share the namespace, the two predicates pick out one server's pods and requests.
    """
    missed = timeline.first(events.DeadlineMissed)
    if not missed:
        return []
    refusals = [
        refusal
        for refusal in _refusals_since_last_answer(timeline, missed)
        if namespace_concerned(refusal) == namespace and is_relevant(refusal)
    ]
    for resource in _needs(timeline, namespace, missed.t, is_server_pod):
        of_resource = [refusal for refusal in refusals if refusal.resource.removesuffix("/scale") == resource]
        if of_resource:
            return of_resource
    return []


def server_namespaces(timeline: Timeline) -> dict[str, str]:
    """Return the namespace of the Service that each admission webhook calls, by the webhook's name."""
    namespaces: dict[str, str] = {}
    for configuration in timeline.events(events.ConfigurationWritten):
        for webhook in configuration.webhooks:
            if webhook.service:
                namespaces.setdefault(webhook.name, webhook.service.partition("/")[0])
    return namespaces


def namespace_concerned(request: events.Admission) -> str:
    """Return the request's namespace. A request for a Namespace itself has only a name."""
    return request.namespace or request.name


def _needs(
    timeline: Timeline, namespace: str, until: float, is_server_pod: Callable[[events.Observed], bool]
) -> tuple[str, ...]:
    """Return the resources that the server needs next, judging by how far its pods had got."""

    def pods_with(*types: type[events.Observed], lane: str = "") -> set[ObjectRef]:
        in_time = [event for event in timeline.events(*types, lane=lane) if event.t <= until]
        return {event.ref for event in in_time if event.namespace == namespace and is_server_pod(event)}

    pods = pods_with(events.PodCreated, lane="webhook") - pods_with(events.PodTerminating, events.PodDeleted)
    if not pods:
        return _TO_GET_A_POD
    if not pods & pods_with(events.ContainerStarted):
        return _TO_START
    if pods & pods_with(events.PodReady):
        return _TO_BE_REACHED
    return _TO_TURN_READY if timeline.events(events.CertificateIssued) else _TO_GET_A_CERTIFICATE


def _refusals_since_last_answer(timeline: Timeline, missed: events.DeadlineMissed) -> list[events.Admission]:
    """Return the refused writes from the last time that a webhook answered a probe until the wait ran out."""
    answers = [answer.t for answer in timeline.events(events.WebhookExercised) if answer.t <= missed.t]
    since = max(answers, default=-inf)
    return [
        refusal
        for refusal in timeline.requests("refused")
        if since <= refusal.t <= missed.t and not refusal.dry_run and not refusal.verb.startswith("delete")
    ]


def _refusals_of_what_it_asked_for(timeline: Timeline, missed: events.DeadlineMissed) -> list[events.Admission]:
    """Return the refused writes of objects that a server that is down was seen to ask for.

    No manifest says what a real server reads or writes through the API, so only the audit log can tell.
    """
    server_pods = timeline.events(events.PodCreated, lane="webhook")
    down = {pod.ref for pod in server_pods if _is_down(timeline, pod.ref, missed.t)}
    asked = [request for request in timeline.events(events.Asked) if request.ref in down]
    served_from = server_namespaces(timeline)

    def was_asked_for(refusal: events.Admission) -> bool:
        server_namespace = served_from.get(refusal.webhook)  # None for a conversion webhook
        return any(
            request.resource == refusal.resource
            and server_namespace in (None, request.namespace)
            and request.within in ("", refusal.namespace)
            and request.name in ("", refusal.name)
            for request in asked
        )

    return list(filter(was_asked_for, _refusals_since_last_answer(timeline, missed)))


def _is_down(timeline: Timeline, pod: ObjectRef, until: float) -> bool:
    """Return True if the pod should be running at that time, and is not ready or has crashed."""
    changes = timeline.events(events.PodReady, events.PodUnready, events.PodTerminating, about=pod)
    state = next((change for change in reversed(changes) if change.t <= until), None)
    if isinstance(state, events.PodTerminating):
        return False
    has_crashed = any(exited.bad and exited.t <= until for exited in timeline.events(events.ContainerExited, about=pod))
    return has_crashed or not isinstance(state, events.PodReady)
