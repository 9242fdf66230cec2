"""Label selectors and webhook rules, evaluated as the API server does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain, count

from hookrace.core.kube import Object


@dataclass(frozen=True)
class Request:
    """What the API server knows of a request when it chooses webhooks."""

    operation: str
    group: str
    version: str
    resource: str
    subresource: str = ""
    namespaced: bool = True
    labels: Mapping[str, str] = field(default_factory=dict)
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    other_versions: tuple[str, ...] = ()


def requirements(selector: Object | None) -> list[tuple[str, str, list[str]]]:
    """A selector as (key, operator, values), all of which must hold."""
    selector = selector or {}
    return [(key, "In", [value]) for key, value in selector.get("matchLabels", {}).items()] + [
        (each.get("key", ""), each.get("operator", ""), each.get("values", []))
        for each in selector.get("matchExpressions", [])
    ]


def selector_matches(selector: Object | None, labels: Mapping[str, str]) -> bool:
    """An absent or empty selector matches everything, as in a webhook."""
    for key, operator, values in requirements(selector):
        present = key in labels if operator in ("Exists", "DoesNotExist") else labels.get(key) in values
        if present != (operator in ("In", "Exists")):
            return False
    return True


def labels_matching(selector: Object | None) -> dict[str, str] | None:
    """The fewest labels that satisfy a selector, or None if it contradicts itself."""
    needs = requirements(selector)
    labels: dict[str, str] = {}
    for key in dict.fromkeys(key for key, operator, _ in needs if operator in ("In", "Exists")):
        allowed = [values for each, operator, values in needs if each == key and operator == "In"]
        banned = {value for each, operator, values in needs if each == key and operator == "NotIn" for value in values}
        choices = allowed[0] if allowed else chain(["true"], (f"hookrace-{n}" for n in count(1)))
        value = next((v for v in choices if v not in banned and all(v in values for values in allowed)), None)
        if value is None:
            return None
        labels[key] = value
    return labels if selector_matches(selector, labels) else None


def rule_matches(rule: Object, request: Request, equivalent: bool = False) -> bool:
    """With `equivalent`, any served version of the resource will do."""
    versions = (request.version, *request.other_versions) if equivalent else (request.version,)
    return (
        rule.get("scope", "*") in ("*", "Namespaced" if request.namespaced else "Cluster")
        and _listed(request.operation, rule.get("operations", []))
        and _listed(request.group, rule.get("apiGroups", []))
        and any(_listed(version, rule.get("apiVersions", [])) for version in versions)
        and any(_resource_matches(pattern, request) for pattern in rule.get("resources", []))
    )


def rules_match(webhook: Object, request: Request) -> bool:
    # The API server never sends its admission configuration to a webhook, so that a broken one can be removed.
    if request.group == "admissionregistration.k8s.io":
        return False
    equivalent = webhook.get("matchPolicy", "Equivalent") == "Equivalent"
    return any(rule_matches(rule, request, equivalent) for rule in webhook.get("rules", []))


def webhook_matches(webhook: Object, request: Request) -> bool:
    """Whether a webhook's rules and selectors take a request. Its matchConditions are not considered."""
    if not rules_match(webhook, request) or not selector_matches(webhook.get("objectSelector"), request.labels):
        return False
    if (request.group, request.resource) == ("", "namespaces"):
        return selector_matches(webhook.get("namespaceSelector"), request.labels)
    return not request.namespaced or selector_matches(webhook.get("namespaceSelector"), request.namespace_labels)


def _listed(value: str, patterns: list[str]) -> bool:
    return "*" in patterns or value in patterns


def _resource_matches(pattern: str, request: Request) -> bool:
    # "pods/*" takes pods themselves too, while "*" takes no subresource.
    resource, _, subresource = pattern.partition("/")
    return resource in ("*", request.resource) and subresource in ("*", request.subresource)
