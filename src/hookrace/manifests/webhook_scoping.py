"""Restricts a webhook to one test's objects, when several tests (variants) share a cluster.

Each test has a lab id, which labels its objects and prefixes its namespaces and API groups. Among the test's own
objects, the webhook matches the same objects as before.
"""

from collections.abc import Collection

from hookrace.core import labels
from hookrace.core.kube import NAME_LABEL, Object, dig
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER

_CONDITION_NAME = "hookrace.dev/this-variant"
_NAMESPACED_RESOURCES = {(kind.group, kind.plural) for kind in (BUILT_IN | CERT_MANAGER).values() if kind.namespaced}


def confine_to_lab(webhook: Object, lab_id: str, namespaces: Collection[str], *, add_selector: bool) -> None:
    """Change the webhook entry in place, so that the API server calls it only for objects that belong to `lab_id`.

    Without `add_selector`, a webhook that has no namespaceSelector gets a matchCondition instead. Writing the
    selector would make hookrace its field manager, which changes what a later server-side apply conflicts with.
    """
    uses_selector = add_selector or "namespaceSelector" in webhook
    if uses_selector:
        selector = webhook["namespaceSelector"] = webhook.get("namespaceSelector") or {}
        if dig(selector, "matchLabels", NAME_LABEL) not in namespaces:
            selector["matchLabels"] = {**dig(selector, "matchLabels", default={}), labels.LAB: lab_id}
    # A namespaceSelector has no effect on requests for cluster-scoped objects.
    if not uses_selector or any(_may_match_cluster_objects(rule) for rule in webhook.get("rules") or []):
        conditions = webhook.get("matchConditions") or []
        webhook["matchConditions"] = [
            *(condition for condition in conditions if condition.get("name") != _CONDITION_NAME),
            {"name": _CONDITION_NAME, "expression": _belongs_to_lab_expression(lab_id, uses_selector)},
        ]


def _may_match_cluster_objects(rule: Object) -> bool:
    if rule.get("scope", "*") == "Namespaced":
        return False
    for group in rule.get("apiGroups", []):
        for resource in rule.get("resources", []):
            if (group, resource.partition("/")[0]) not in _NAMESPACED_RESOURCES:
                return True
    return False


def _belongs_to_lab_expression(lab_id: str, uses_selector: bool) -> str:
    """Return a CEL expression that is true for requests in the test's namespaces, API groups and labelled objects."""
    if_namespaced = "true" if uses_selector else f"request.namespace.startsWith('{lab_id}')"
    is_labelled = (
        f"o != null && has(o.metadata) && has(o.metadata.labels) && '{labels.LAB}' in o.metadata.labels "
        f"&& o.metadata.labels['{labels.LAB}'] == '{lab_id}'"
    )
    otherwise = f"request.resource.group.startsWith('{lab_id}') || [object, oldObject].exists(o, {is_labelled})"
    return f"has(request.namespace) && request.namespace != '' ? {if_namespaced} : {otherwise}"
