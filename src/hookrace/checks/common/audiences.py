"""Tells the requests that a webhook exists to check from the requests of unrelated users."""

from hookrace.core.events import Audience, ProbeSent
from hookrace.manifests.manifest import Webhook

# No application can be deployed or restarted while requests for these resources are rejected.
_NEEDED_BY_EVERY_APPLICATION = frozenset(
    {
        *("pods", "replicasets", "deployments", "statefulsets", "daemonsets", "jobs", "cronjobs"),
        *("services", "endpoints", "endpointslices"),
        *("configmaps", "secrets", "serviceaccounts", "persistentvolumeclaims", "leases"),
    }
)


def is_sent_to(webhook: Webhook, probe: ProbeSent) -> bool:
    return webhook.key in probe.aimed_at or webhook.name == probe.refused_by


def audience_for(webhook: Webhook, probe: ProbeSent) -> Audience:
    """Return whose request the probe is, from the point of view of one webhook.

    A webhook whose rules name a specialized built-in resource, such as ingresses or namespaces, exists to check that
    resource. A wildcard shows no such purpose.
    """
    if probe.audience != "bystander" or probe.resource in _NEEDED_BY_EVERY_APPLICATION:
        return probe.audience
    named = {resource.partition("/")[0] for rule in webhook.spec.get("rules", []) for resource in rule["resources"]}
    return "own" if probe.resource in named else "bystander"
