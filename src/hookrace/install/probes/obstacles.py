"""Explains why no probe (test request) reaches a webhook, and whether any request at all could reach it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from hookrace.core.kube import Object
from hookrace.install.probes.probe import Obstacle
from hookrace.install.probes.targets import ProbeTarget, TargetCatalog
from hookrace.manifests.kinds import BUILT_IN, BUILT_IN_GROUPS, Kind, kind_of_crd
from hookrace.manifests.manifest import Manifest, Webhook
from hookrace.manifests.rbac import binds_cluster_admin, roles_that_write_configurations
from hookrace.manifests.selectors import labels_matching

GIVE_A_PROBE = "Use --probe FILE to pass a valid object that matches the webhook's rules and selectors."
_WRITE_A_SCENARIO = "Test this webhook in a scenario of your own."
_RUN_REAL_SERVER = (
    "If the server adds the rules at run time, run its real image with --pull or --image, or export the webhook "
    "configuration from a cluster where the server runs and pass it with --registered FILE. Otherwise, add rules to "
    "the webhook."
)
_GROUP_WITHOUT_WEBHOOKS = "admissionregistration.k8s.io"
_REVIEW_GROUPS = {"authentication.k8s.io", "authorization.k8s.io"}
_REVIEW_RESOURCES = {
    "tokenreviews",
    "selfsubjectreviews",
    "subjectaccessreviews",
    "localsubjectaccessreviews",
    "selfsubjectaccessreviews",
    "selfsubjectrulesreviews",
}
# Valid resources that BUILT_IN omits, because they are behind a feature gate or cannot be written.
_UNLISTED_BUILT_IN_RESOURCES = {
    "clustertrustbundles",
    "podcertificaterequests",
    "leasecandidates",
    "devicetaintrules",
    "selfsubjectrulesreviews",
}


def find_obstacle(
    webhook: Webhook, manifest: Manifest, catalog: TargetCatalog, targets: Sequence[ProbeTarget]
) -> Obstacle:
    """Return why no probe reaches the webhook. `targets` are the requests that the webhook's rules match."""
    rules = webhook.spec.get("rules", [])
    if not rules:
        if roles_that_write_configurations(manifest) or binds_cluster_admin(manifest):
            return Obstacle("it has no rules", _RUN_REAL_SERVER)
        return Obstacle("it has no rules", "Add rules to the webhook.", matches_nothing=True)
    if selector := _contradictory_selector(webhook, targets):
        return Obstacle(f"its {selector} contradicts itself", "Correct the selector.", matches_nothing=True)
    if not targets and (obstacle := _rules_that_match_nothing(webhook, manifest, catalog)):
        return obstacle

    resources = [resource for rule in rules for resource in rule["resources"]]
    matches_a_write = any({"CREATE", "UPDATE", "DELETE", "*"} & set(rule["operations"]) for rule in rules)
    # --probe cannot send requests to subresources, so suggest it only if a main resource is matched.
    matches_a_main_resource = any("/" not in resource or resource.endswith("/*") for resource in resources)
    fix = GIVE_A_PROBE if matches_a_write and matches_a_main_resource else _WRITE_A_SCENARIO
    if not targets:
        return Obstacle(
            f"hookrace cannot generate a request that matches the webhook's rules ({_listed(resources)})", fix
        )
    filters = "selectors and matchConditions" if webhook.spec.get("matchConditions") else "selectors"
    return Obstacle(f"no generated object matches the webhook's {filters}", fix)


def _contradictory_selector(webhook: Webhook, targets: Sequence[ProbeTarget]) -> str:
    """Return the name of a selector that no labels can match and that every request must pass."""
    if labels_matching(webhook.spec.get("objectSelector")) is None:
        return "objectSelector"
    # A namespaceSelector does not apply to cluster-scoped kinds, except to Namespace.
    always_applies = all(target.kind.namespaced or target.kind.kind == "Namespace" for target in targets)
    if always_applies and labels_matching(webhook.spec.get("namespaceSelector")) is None:
        return "namespaceSelector"
    return ""


def _rules_that_match_nothing(webhook: Webhook, manifest: Manifest, catalog: TargetCatalog) -> Obstacle | None:
    rules = webhook.spec["rules"]
    mistakes = [_mistake_in(rule, webhook, manifest, catalog) for rule in rules]
    if not all(mistakes):
        return None
    corrected = [_corrected(rule, manifest) for rule in rules]
    return Obstacle(
        f"its rules name {'; '.join(dict.fromkeys(mistakes))}",
        "Correct the webhook's rules, or remove the webhook.",
        matches_nothing=True,
        corrected_rules=corrected if _match_anything(corrected, webhook, catalog) else None,
    )


def _mistake_in(rule: Object, webhook: Webhook, manifest: Manifest, catalog: TargetCatalog) -> str:
    """Return the end of the sentence "its rules name ...", or "" if the rule could match on some cluster."""
    groups = set(rule["apiGroups"])
    if groups == {_GROUP_WITHOUT_WEBHOOKS}:
        return f"{_GROUP_WITHOUT_WEBHOOKS}, which the API server never sends to a webhook"
    if not catalog.webhooks_receive_reviews and _names_only_reviews(rule):
        return f"{_listed(rule['resources'])}, which the API server does not send to a webhook from Kubernetes 1.37 on"
    kinds = _kinds_in_groups_of(rule, manifest)
    foreign_groups = groups - BUILT_IN_GROUPS - {kind.group for kind in kinds}
    if "*" in groups or foreign_groups:
        return ""
    plurals = {resource.partition("/")[0] for resource in rule["resources"]}
    named = [kind for kind in kinds if plurals & {"*", kind.plural}]
    if not named:
        return _unknown_resources(rule, plurals, kinds)
    if not _names_a_served_version(rule, named):
        served = f"{named[0].plural} has {', '.join(named[0].versions) or 'none'}"
        return f"a version that is not served: {_listed(rule['apiVersions'])}, while {served}"
    if _match_anything([rule | {"scope": "*"}], webhook, catalog):
        return f"the scope {rule['scope']}, which {named[0].plural} do not have"
    if set(rule["operations"]) == {"CONNECT"} and not any("/" in resource for resource in rule["resources"]):
        return f"CONNECT, which only subresources of {named[0].plural} can have"
    return ""


def _names_only_reviews(rule: Object) -> bool:
    """Return True if the rule matches only reviews of tokens and permissions, which the API server never stores."""
    if set(rule["apiGroups"]) <= _REVIEW_GROUPS and "*" in rule["resources"]:
        return True
    return set(rule["apiGroups"]) <= {"*", *_REVIEW_GROUPS} and set(rule["resources"]) <= _REVIEW_RESOURCES


def _unknown_resources(rule: Object, plurals: set[str], kinds: Sequence[Kind]) -> str:
    if plurals & _UNLISTED_BUILT_IN_RESOURCES:
        return ""
    groups = ", ".join(group or "the core group" for group in rule["apiGroups"])
    mistake = f"{', '.join(sorted(plurals))}, which {groups} does not have"
    for plural in sorted(plurals):
        if similar := get_close_matches(plural.lower(), [kind.plural for kind in kinds], 1):
            return f"{mistake} (but has {similar[0]})"
    return mistake


def _corrected(rule: Object, manifest: Manifest) -> Object:
    """Return the rule with kind names replaced by resource plurals, and with a valid version and scope."""
    kinds = _kinds_in_groups_of(rule, manifest)
    plural_by_spelling: dict[str, str] = {}
    for kind in kinds:
        plural_by_spelling |= dict.fromkeys((kind.plural, kind.kind.lower(), f"{kind.kind.lower()}s"), kind.plural)
    resources = [plural_by_spelling.get(resource.lower(), resource) for resource in rule["resources"]]
    corrected = rule | {"resources": resources}
    named = [kind for kind in kinds if {"*", kind.plural} & set(resources) and kind.versions]
    if not named:
        return corrected
    if not _names_a_served_version(rule, named):
        corrected["apiVersions"] = list(dict.fromkeys(kind.versions[0] for kind in named))
    scopes = {"Namespaced" if kind.namespaced else "Cluster" for kind in named}
    if rule.get("scope", "*") not in {"*", *scopes}:
        corrected["scope"] = "*"
    return corrected


def _kinds_in_groups_of(rule: Object, manifest: Manifest) -> list[Kind]:
    kinds = [*BUILT_IN.values(), *(kind_of_crd(crd) for crd in manifest.crds.values())]
    return [kind for kind in kinds if kind.group in rule["apiGroups"]]


def _names_a_served_version(rule: Object, kinds: Sequence[Kind]) -> bool:
    return any({"*", *kind.versions} & set(rule["apiVersions"]) for kind in kinds)


def _match_anything(rules: list[Object], webhook: Webhook, catalog: TargetCatalog) -> bool:
    return bool(catalog.matched_by(replace(webhook, spec=webhook.spec | {"rules": rules})))


def _listed(values: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(values))
