"""Keeps a webhook on a shared cluster to its own variant, without changing what it matches there."""

from collections.abc import Collection

from hookrace.core import labels
from hookrace.core.kube import NAME_LABEL, Object, dig
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER

_CONDITION = "hookrace.dev/this-variant"
_NAMESPACED = {(each.group, each.plural) for each in (BUILT_IN | CERT_MANAGER).values() if each.namespaced}


def confine(webhook: Object, lab_id: str, namespaces: Collection[str], *, add_selector: bool) -> None:
    """Without `add_selector`, a webhook that has no namespaceSelector gets none: owning that field has effects."""
    by_selector = add_selector or "namespaceSelector" in webhook
    if by_selector:
        selector = webhook["namespaceSelector"] = webhook.get("namespaceSelector") or {}
        if dig(selector, "matchLabels", NAME_LABEL) not in namespaces:
            selector["matchLabels"] = {**dig(selector, "matchLabels", default={}), labels.LAB: lab_id}
    # A namespaceSelector does not hold back a rule for cluster-scoped objects.
    if not by_selector or any(map(_may_take_cluster_objects, webhook.get("rules") or [])):
        others = [each for each in webhook.get("matchConditions") or [] if each.get("name") != _CONDITION]
        webhook["matchConditions"] = [*others, {"name": _CONDITION, "expression": _expression(lab_id, by_selector)}]


def _may_take_cluster_objects(rule: Object) -> bool:
    pairs = {
        (group, each.partition("/")[0]) for group in rule.get("apiGroups", []) for each in rule.get("resources", [])
    }
    return rule.get("scope", "*") != "Namespaced" and not pairs <= _NAMESPACED


def _expression(lab_id: str, by_selector: bool) -> str:
    in_our_namespace = "true" if by_selector else f"request.namespace.startsWith('{lab_id}')"
    labelled = (
        f"o != null && has(o.metadata) && has(o.metadata.labels) && '{labels.LAB}' in o.metadata.labels "
        f"&& o.metadata.labels['{labels.LAB}'] == '{lab_id}'"
    )
    ours = f"request.resource.group.startsWith('{lab_id}') || [object, oldObject].exists(o, {labelled})"
    return f"has(request.namespace) && request.namespace != '' ? {in_our_namespace} : {ours}"
