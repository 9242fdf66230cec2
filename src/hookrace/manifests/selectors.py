"""Evaluates label selectors and webhook rules as the API server does."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

from hookrace.core.kube import Object


@dataclass(frozen=True)
class RequestAttributes:
    """The attributes of a request by which the API server chooses the webhooks to call."""

    operation: str
    group: str
    version: str
    resource: str
    subresource: str = ""
    namespaced: bool = True
    labels: Mapping[str, str] = field(default_factory=dict)
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    other_versions: tuple[str, ...] = ()  # the other API versions in which the resource is served


class LabelRequirement(NamedTuple):
    """One entry of a selector's matchExpressions, or the equivalent of one entry of its matchLabels."""

    key: str
    operator: str
    values: list[str]


def requirements(selector: Object | None) -> list[LabelRequirement]:
    """Return the requirements of a selector, all of which must hold."""
    selector = selector or {}
    from_labels = [LabelRequirement(key, "In", [value]) for key, value in selector.get("matchLabels", {}).items()]
    from_expressions = [
        LabelRequirement(expression.get("key", ""), expression.get("operator", ""), expression.get("values", []))
        for expression in selector.get("matchExpressions", [])
    ]
    return from_labels + from_expressions


def selector_matches(selector: Object | None, labels: Mapping[str, str]) -> bool:
    """Return True if the labels satisfy the selector. An absent or empty selector matches everything."""
    for key, operator, values in requirements(selector):
        is_present = key in labels if operator in ("Exists", "DoesNotExist") else labels.get(key) in values
        if is_present != (operator in ("In", "Exists")):
            return False
    return True


def labels_matching(selector: Object | None) -> dict[str, str] | None:
    """Return the fewest labels that satisfy the selector, or None if it contradicts itself."""
    all_requirements = requirements(selector)
    labels: dict[str, str] = {}
    for key, operator, _ in all_requirements:
        if operator in ("In", "Exists") and key not in labels:
            value = _value_satisfying([requirement for requirement in all_requirements if requirement.key == key])
            if value is None:
                return None
            labels[key] = value
    return labels if selector_matches(selector, labels) else None


def _value_satisfying(same_key: Sequence[LabelRequirement]) -> str | None:
    allowed = [values for _, operator, values in same_key if operator == "In"]
    excluded = [values for _, operator, values in same_key if operator == "NotIn"]
    generated_values = chain(["true"], (f"hookrace-{number}" for number in count(1)))
    candidates: Iterable[str] = allowed[0] if allowed else generated_values
    for value in candidates:
        if all(value in values for values in allowed) and not any(value in values for values in excluded):
            return value
    return None


def rule_matches(rule: Object, request: RequestAttributes, equivalent: bool = False) -> bool:
    """Return True if a webhook's rule matches the request. With `equivalent`, any served version matches."""
    versions = (request.version, *request.other_versions) if equivalent else (request.version,)
    return (
        rule.get("scope", "*") in ("*", "Namespaced" if request.namespaced else "Cluster")
        and _is_listed(request.operation, rule.get("operations", []))
        and _is_listed(request.group, rule.get("apiGroups", []))
        and any(_is_listed(version, rule.get("apiVersions", [])) for version in versions)
        and any(_resource_matches(pattern, request) for pattern in rule.get("resources", []))
    )


def rules_match(webhook: Object, request: RequestAttributes) -> bool:
    """Return True if any rule of the webhook entry matches the request."""
    # The API server never sends webhook configurations to a webhook, so a broken webhook can always be removed.
    if request.group == "admissionregistration.k8s.io":
        return False
    equivalent = webhook.get("matchPolicy", "Equivalent") == "Equivalent"
    return any(rule_matches(rule, request, equivalent) for rule in webhook.get("rules", []))


def webhook_matches(webhook: Object, request: RequestAttributes) -> bool:
    """Return True if the webhook's rules and selectors match the request. Its matchConditions are not evaluated."""
    if not rules_match(webhook, request) or not selector_matches(webhook.get("objectSelector"), request.labels):
        return False
    if (request.group, request.resource) == ("", "namespaces"):  # a Namespace is matched by its own labels
        return selector_matches(webhook.get("namespaceSelector"), request.labels)
    return not request.namespaced or selector_matches(webhook.get("namespaceSelector"), request.namespace_labels)


def _is_listed(value: str, patterns: list[str]) -> bool:
    return "*" in patterns or value in patterns


def _resource_matches(pattern: str, request: RequestAttributes) -> bool:
    # "pods/*" matches pods themselves too, while "*" matches no subresource.
    resource, _, subresource = pattern.partition("/")
    return resource in ("*", request.resource) and subresource in ("*", request.subresource)
