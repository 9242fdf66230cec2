"""Explains why no probe reaches a webhook, and whether any request could."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from hookrace.core.kube import Object
from hookrace.install.probes.probe import Obstacle
from hookrace.install.probes.targets import Target, TargetCatalog
from hookrace.manifests.kinds import BUILT_IN, BUILT_IN_GROUPS, Kind, kind_of_crd
from hookrace.manifests.manifest import Manifest, Webhook
from hookrace.manifests.rbac import binds_cluster_admin, registrars
from hookrace.manifests.selectors import labels_matching

GIVE_A_PROBE = "Pass an object that it takes, and that the API server accepts, with --probe FILE."
_WRITE_A_SCENARIO = "Test this webhook in a scenario of your own."
_RUN_ITS_SERVER = (
    "If its server writes them at run time, run that with --pull or --image, or give the configuration "
    "of a cluster where it runs with --registered FILE. Otherwise give it its rules."
)
_GROUP_WITHOUT_WEBHOOKS = "admissionregistration.k8s.io"
# BUILT_IN lacks these, because they are behind a feature gate or cannot be written.
_UNLISTED_BUILT_IN_RESOURCES = {
    "clustertrustbundles",
    "podcertificaterequests",
    "leasecandidates",
    "devicetaintrules",
    "selfsubjectrulesreviews",
}


def find_obstacle(webhook: Webhook, manifest: Manifest, catalog: TargetCatalog, targets: Sequence[Target]) -> Obstacle:
    """Return why no probe reaches the webhook. `targets` are those that its rules match."""
    rules = webhook.spec.get("rules", [])
    if not rules:
        if registrars(manifest) or binds_cluster_admin(manifest):
            return Obstacle("it has no rules", _RUN_ITS_SERVER)
        return Obstacle("it has no rules", "Give it its rules.", matches_nothing=True)
    if selector := _contradictory_selector(webhook, targets):
        return Obstacle(f"its {selector} contradicts itself", "Correct the selector.", matches_nothing=True)
    if not targets and (obstacle := _rules_that_match_nothing(webhook, manifest, catalog)):
        return obstacle

    resources = [resource for rule in rules for resource in rule["resources"]]
    takes_a_write = any({"CREATE", "UPDATE", "DELETE", "*"} & set(rule["operations"]) for rule in rules)
    # --probe sends nothing to a subresource.
    takes_a_whole_object = any("/" not in resource or resource.endswith("/*") for resource in resources)
    fix = GIVE_A_PROBE if takes_a_write and takes_a_whole_object else _WRITE_A_SCENARIO
    if not targets:
        return Obstacle(f"hookrace can make no request that its rules take ({_listed(resources)})", fix)
    filters = "selectors and matchConditions" if webhook.spec.get("matchConditions") else "selectors"
    return Obstacle(f"no generated object meets its {filters}", fix)


def _contradictory_selector(webhook: Webhook, targets: Sequence[Target]) -> str:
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
        "Correct its rules, or remove the webhook.",
        matches_nothing=True,
        rules=corrected if _match_anything(corrected, webhook, catalog) else None,
    )


def _mistake_in(rule: Object, webhook: Webhook, manifest: Manifest, catalog: TargetCatalog) -> str:
    """Complete the sentence "its rules name ...", or return nothing if the rule could match on some cluster."""
    groups = set(rule["apiGroups"])
    if groups == {_GROUP_WITHOUT_WEBHOOKS}:
        return f"{_GROUP_WITHOUT_WEBHOOKS}, which the API server never sends to a webhook"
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
    """Return the rule with plurals in place of kinds' names, and with a version and a scope that those kinds have."""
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
