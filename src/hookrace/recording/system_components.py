"""The Kubernetes components that every webhook server depends on, and the writes that they need in order to start."""

from hookrace.core import events

API_SERVER = "the API server"
CONTROLLERS = "kube-controller-manager"
SCHEDULER = "kube-scheduler"
PROXY = "kube-proxy"
LEADERS = (CONTROLLERS, SCHEDULER)  # these work only while they hold a lease
# How a webhook server depends on each component. Each value completes the sentence "The server ...".
DEPENDENCY_DESCRIPTIONS = {
    API_SERVER: "runs only with the API server",
    CONTROLLERS: "gets its pods from kube-controller-manager",
    SCHEDULER: "gets a node from kube-scheduler",
    PROXY: "is reached through kube-proxy",
}
# The API server becomes ready even if its writes to these resources fail.
_OPTIONAL_FOR_API_SERVER = ("leases", "endpoints", "endpointslices", "events")


def component_blocked_by(request: events.Admission) -> str:
    """Return the Kubernetes component that cannot work because this request was refused, or an empty string."""
    if request.result != "refused" or request.dry_run:
        return ""
    if request.user == "system:apiserver" and request.resource not in _OPTIONAL_FOR_API_SERVER:
        return API_SERVER
    if request.resource == "leases" and request.name in LEADERS:
        return request.name
    if request.resource.partition("/")[0] == "nodes" and request.user.endswith(":kube-system:node-controller"):
        return CONTROLLERS
    creates_proxy = request.creates_a_pod and request.user.endswith(":daemon-set-controller")
    starts_proxy = request.resource in ("pods/binding", "serviceaccounts/token") and request.name.startswith(PROXY)
    return PROXY if request.namespace == "kube-system" and (creates_proxy or starts_proxy) else ""
