"""The parts of Kubernetes that every server rests on, and the writes without which they do not start."""

from hookrace.core import events

API_SERVER, CONTROLLERS, PROXY = "the API server", "kube-controller-manager", "kube-proxy"
LEADERS = (CONTROLLERS, "kube-scheduler")
WHAT_IT_DOES = {
    API_SERVER: "runs only with the API server",
    CONTROLLERS: "gets its pods from kube-controller-manager",
    "kube-scheduler": "gets a node from kube-scheduler",
    PROXY: "is reached through kube-proxy",
}


def needed_by(attempt: events.Admission) -> str:
    """The part whose start a failed call has held up. Empty if none."""
    if attempt.result != "refused" or attempt.dry_run:
        return ""
    if attempt.user == "system:apiserver" and attempt.resource not in (
        "leases",
        "endpoints",
        "endpointslices",
        "events",
    ):
        return API_SERVER
    if attempt.resource == "leases" and attempt.name in LEADERS:
        return attempt.name
    for_a_pod = attempt.creates_a_pod and attempt.user.endswith(":daemon-set-controller")
    for_its_start = attempt.resource in ("pods/binding", "serviceaccounts/token") and attempt.name.startswith(PROXY)
    return PROXY if attempt.namespace == "kube-system" and (for_a_pod or for_its_start) else ""
