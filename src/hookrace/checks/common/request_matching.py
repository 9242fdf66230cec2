"""Works out which webhooks intercept a request. The API server's error names only the first webhook that rejects it."""

from collections.abc import Mapping

from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.selectors import RequestAttributes, webhook_matches


def blocks_request_when_down(
    evidence: Evidence, webhook: Webhook, request: events.Admission, labels: Mapping[str, str] | None = None
) -> bool:
    """Return True if the webhook has failurePolicy: Fail and matches the request, given the labels of its object."""
    if webhook.failure_policy != "Fail" or webhook.spec.get("matchConditions"):
        return False
    resource, _, subresource = request.resource.partition("/")
    namespace_labels = evidence.manifest.namespace_labels(request.namespace or request.name)
    # A server-side apply is logged as a patch, and may create the object.
    operations = ["CREATE"] if request.verb == "create" else ["CREATE", "UPDATE"]
    kinds = [kind for kind in (*BUILT_IN.values(), *CERT_MANAGER.values()) if kind.plural == resource]
    for kind in kinds:
        object_labels = (labels or {}) if kind.namespaced else namespace_labels
        for operation in operations:
            candidate = RequestAttributes(
                operation,
                kind.group,
                kind.versions[0],
                resource,
                subresource,
                kind.namespaced,
                object_labels,
                namespace_labels,
            )
            if webhook_matches(webhook.spec, candidate):
                return True
    return False
