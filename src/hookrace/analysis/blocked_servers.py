"""Finds the refused requests that kept a webhook server from starting, which are the evidence for a deadlock.

A request is "refused" if the API server rejected it because a call to a webhook failed. The "first timeout" is the
first time that one of the scenario's waits timed out (a DeadlineMissed event).
"""

from collections.abc import Callable
from math import inf

from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.timeline import Timeline

# For each stage of a server's startup, the resources that must be written before the server can reach the next stage.
# Each tuple lists the resources in the order in which they are needed.
_NEEDED_FOR_POD = ("namespaces", "serviceaccounts", "deployments", "statefulsets", "daemonsets", "replicasets", "pods")
_NEEDED_FOR_CERTIFICATE = ("issuers", "certificates", "secrets")
_NEEDED_FOR_CONTAINER_START = (
    "pods/binding",
    "pods/status",
    *_NEEDED_FOR_CERTIFICATE,
    "configmaps",
    "serviceaccounts/token",
)
_NEEDED_FOR_READINESS = ("pods/status",)
_NEEDED_FOR_ENDPOINTS = ("pods/status", "services", "endpointslices")


def refusals_by_own_webhook(timeline: Timeline) -> list[events.Admission]:
    """Return the requests that a server needs to start, and that its own webhook still refused at the first timeout."""
    missed = timeline.first(events.DeadlineMissed)
    if not missed:
        return []
    namespace_by_webhook = server_namespaces(timeline)

    def is_by_own_webhook(refusal: events.Admission) -> bool:
        return namespace_by_webhook.get(refusal.webhook) == namespace_of_request(refusal)

    refusals = []
    for namespace in sorted(set(namespace_by_webhook.values())):
        refusals += blocking_refusals(timeline, namespace, is_relevant=is_by_own_webhook)
    return sorted(refusals, key=lambda refusal: refusal.t) or _refusals_of_objects_needed_by_servers(timeline, missed)


def blocking_refusals(
    timeline: Timeline,
    namespace: str,
    *,
    is_server_pod: Callable[[events.TimelineEvent], bool] = lambda pod: True,
    is_relevant: Callable[[events.Admission], bool] = lambda refusal: True,
) -> list[events.Admission]:
    """Return the refused writes of the earliest resource that a server still needed at the first timeout.

    If several servers share the namespace, `is_server_pod` and `is_relevant` select the pods and the requests of one
    server.
    """
    missed = timeline.first(events.DeadlineMissed)
    if not missed:
        return []
    refusals = [
        refusal
        for refusal in _refusals_since_last_answer(timeline, missed)
        if namespace_of_request(refusal) == namespace and is_relevant(refusal)
    ]
    for resource in _resources_needed_next(timeline, namespace, missed.t, is_server_pod):
        resource_refusals = [refusal for refusal in refusals if refusal.resource.removesuffix("/scale") == resource]
        if resource_refusals:
            return resource_refusals
    return []


def server_namespaces(timeline: Timeline) -> dict[str, str]:
    """Map the name of each admission webhook to the namespace of the Service that the webhook calls."""
    namespaces: dict[str, str] = {}
    for configuration in timeline.events(events.ConfigurationWritten):
        for webhook in configuration.webhooks:
            if webhook.service:
                namespaces.setdefault(webhook.name, webhook.service.partition("/")[0])
    return namespaces


def namespace_of_request(request: events.Admission) -> str:
    """Return the request's namespace or, if the requested object is itself a Namespace, the name of that object."""
    return request.namespace or request.name


def _resources_needed_next(
    timeline: Timeline, namespace: str, until: float, is_server_pod: Callable[[events.TimelineEvent], bool]
) -> tuple[str, ...]:
    """Return the resources that the server needs next, based on the startup stage that its pods reached by `until`."""

    def pods_with(*types: type[events.TimelineEvent], lane: str = "") -> set[ObjectRef]:
        events_before_timeout = [event for event in timeline.events(*types, lane=lane) if event.t <= until]
        return {event.ref for event in events_before_timeout if event.namespace == namespace and is_server_pod(event)}

    pods = pods_with(events.PodCreated, lane="webhook") - pods_with(events.PodTerminating, events.PodDeleted)
    if not pods:
        return _NEEDED_FOR_POD
    if not pods & pods_with(events.ContainerStarted):
        return _NEEDED_FOR_CONTAINER_START
    if pods & pods_with(events.PodReady):
        return _NEEDED_FOR_ENDPOINTS
    return _NEEDED_FOR_READINESS if timeline.events(events.CertificateIssued) else _NEEDED_FOR_CERTIFICATE


def _refusals_since_last_answer(timeline: Timeline, missed: events.DeadlineMissed) -> list[events.Admission]:
    """Return the writes that were refused between a webhook's last answer to a test request and the timeout."""
    answers = [answer.t for answer in timeline.events(events.WebhookExercised) if answer.t <= missed.t]
    since = max(answers, default=-inf)
    return [
        refusal
        for refusal in timeline.requests("refused")
        if since <= refusal.t <= missed.t and not refusal.dry_run and not refusal.verb.startswith("delete")
    ]


def _refusals_of_objects_needed_by_servers(timeline: Timeline, missed: events.DeadlineMissed) -> list[events.Admission]:
    """Return the refused writes of objects that a server pod requested from the API server, if the pod is down.

    Manifests do not show which objects a real server reads or writes through the API, so this function uses the
    requests in the audit log.
    """
    server_pods = timeline.events(events.PodCreated, lane="webhook")
    down_pods = {pod.ref for pod in server_pods if _is_down(timeline, pod.ref, missed.t)}
    server_requests = [request for request in timeline.events(events.PodApiRequest) if request.ref in down_pods]
    namespace_by_webhook = server_namespaces(timeline)

    def was_requested_by_server(refusal: events.Admission) -> bool:
        server_namespace = namespace_by_webhook.get(refusal.webhook)  # None for a conversion webhook
        return any(
            request.resource == refusal.resource
            and server_namespace in (None, request.namespace)
            and request.within in ("", refusal.namespace)
            and request.name in ("", refusal.name)
            for request in server_requests
        )

    return list(filter(was_requested_by_server, _refusals_since_last_answer(timeline, missed)))


def _is_down(timeline: Timeline, pod: ObjectRef, until: float) -> bool:
    """Return True if, at the time `until`, the pod is not terminating and either is not Ready or has crashed."""
    changes = timeline.events(events.PodReady, events.PodUnready, events.PodTerminating, about=pod)
    state = next((change for change in reversed(changes) if change.t <= until), None)
    if isinstance(state, events.PodTerminating):
        return False
    has_crashed = any(exited.bad and exited.t <= until for exited in timeline.events(events.ContainerExited, about=pod))
    return has_crashed or not isinstance(state, events.PodReady)
