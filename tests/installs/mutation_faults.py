"""The faults of a server that mutates pods. Each control is the same install, with a careful server."""

from installs.faults import BASE_INSTALL, Fault, add_webhook_field, match_resource
from installs.real_server_faults import with_go_server

INJECTOR = BASE_INSTALL.edited(
    ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"),
    ("path: /check", "path: /inject"),
    match_resource("pods"),
    add_webhook_field("objectSelector: {matchLabels: {inject: 'yes'}}"),
)


def _planted_fault(finding, flag):
    return Fault(finding, "warning", "mutation", with_go_server(INJECTOR, flag), with_go_server(INJECTOR))


# The unit tests replay the recorded timelines of these faults.
FAULTS = {
    # aws/amazon-eks-pod-identity-webhook#208
    "drops-fields": _planted_fault("drops-fields", "-injects=dropping-new-fields"),
    # Azure/azure-workload-identity#1744
    "injects-twice": _planted_fault("not-idempotent", "-injects=each-time"),
}
