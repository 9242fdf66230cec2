"""Why no probe can be aimed at a webhook, and whether any request could be."""

from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from hookrace.core.kube import Object
from hookrace.install.probes.targets import Target, Targets
from hookrace.manifests.kinds import BUILT_IN, BUILT_IN_GROUPS, Kind, kind_of_crd
from hookrace.manifests.manifest import Manifest, Webhook
from hookrace.manifests.rbac import binds_cluster_admin, registrars
from hookrace.manifests.selectors import labels_matching

GIVE_A_PROBE = "Pass an object that it takes, and that the API server accepts, with --probe FILE."
_OWN_SCENARIO = "Test this webhook in a scenario of your own."
_NEVER_SENT = "admissionregistration.k8s.io"
# Built-in kinds that BUILT_IN lacks, because they are behind a feature gate or cannot be written.
_OTHER_RESOURCES = "clustertrustbundles podcertificaterequests leasecandidates devicetaintrules selfsubjectrulesreviews"


class Obstacle(NamedTuple):
    why: str
    fix: str
    matches_nothing: bool = False  # on any cluster
    rules: list[Object] | None = None  # as they must have been meant, if that is plain


def obstacle_to(webhook: Webhook, manifest: Manifest, targets: Targets, taken: list[Target]) -> Obstacle:
    rules = webhook.spec.get("rules", [])
    if not rules and (registrars(manifest) or binds_cluster_admin(manifest)):
        fix = (
            "If its server writes them at run time, run that with --pull or --image, or give the configuration "
            "of a cluster where it runs with --registered FILE. Otherwise give it its rules."
        )
        return Obstacle("it has no rules", fix)
    if not rules:
        return Obstacle("it has no rules", "Give it its rules.", matches_nothing=True)
    for field in ("objectSelector", "namespaceSelector"):
        if labels_matching(webhook.spec.get(field)) is None and (field == "objectSelector" or _only_namespaced(taken)):
            return Obstacle(f"its {field} contradicts itself", "Correct the selector.", matches_nothing=True)
    if not taken and all(reasons := [_why_dead(each, webhook, manifest, targets) for each in rules]):
        why = "; ".join(dict.fromkeys(reasons))
        meant = [_as_meant(each, manifest) for each in rules]
        is_plain = targets.of(replace(webhook, spec=webhook.spec | {"rules": meant}))
        fix = "Correct its rules, or remove the webhook."
        return Obstacle(f"its rules name {why}", fix, matches_nothing=True, rules=meant if is_plain else None)
    creates = any({"CREATE", "UPDATE", "DELETE", "*"} & set(rule["operations"]) for rule in rules)
    whole = any("/" not in each or each.endswith("/*") for rule in rules for each in rule["resources"])
    fix = GIVE_A_PROBE if creates and whole else _OWN_SCENARIO  # --probe sends nothing to a subresource
    if not taken:
        return Obstacle(f"hookrace can make no request that its rules take ({_listed(rules, 'resources')})", fix)
    what = "selectors and matchConditions" if webhook.spec.get("matchConditions") else "selectors"
    return Obstacle(f"no generated object meets its {what}", fix)


def _only_namespaced(taken: list[Target]) -> bool:
    """A namespaceSelector is not asked about the other cluster-scoped kinds."""
    return all(each.kind.namespaced or each.kind.kind == "Namespace" for each in taken)


def _why_dead(rule: Object, webhook: Webhook, manifest: Manifest, targets: Targets) -> str:
    """Empty if some cluster could send a request that the rule takes."""
    groups, plurals = set(rule["apiGroups"]), {each.partition("/")[0] for each in rule["resources"]}
    if groups == {_NEVER_SENT}:
        return f"{_NEVER_SENT}, which the API server never sends to a webhook"
    known = _kinds_of(groups, manifest)
    if "*" in groups or groups - BUILT_IN_GROUPS - {each.group for each in known}:
        return ""
    named = [each for each in known if plurals & {"*", each.plural}]
    if not named:
        return _unknown_resources(rule, plurals, known)
    if not any({"*", *each.versions} & set(rule["apiVersions"]) for each in named):
        served = f"{named[0].plural} has {', '.join(named[0].versions) or 'none'}"
        return f"a version that is not served: {_listed([rule], 'apiVersions')}, while {served}"
    any_scope = replace(webhook, spec=webhook.spec | {"rules": [rule | {"scope": "*"}]})
    if targets.of(any_scope):
        return f"the scope {rule['scope']}, which {named[0].plural} do not have"
    if set(rule["operations"]) == {"CONNECT"} and not any("/" in each for each in rule["resources"]):
        return f"CONNECT, which only subresources of {named[0].plural} can have"
    return ""


def _kinds_of(groups: set[str], manifest: Manifest) -> list[Kind]:
    return [each for each in (*BUILT_IN.values(), *map(kind_of_crd, manifest.crds.values())) if each.group in groups]


def _as_meant(rule: Object, manifest: Manifest) -> Object:
    """With each kind's plural where it has the kind's name, and with a version and the scope that they have."""
    known = _kinds_of(set(rule["apiGroups"]), manifest)
    plurals = {
        name: each.plural for each in known for name in (each.plural, each.kind.lower(), f"{each.kind.lower()}s")
    }
    meant = rule | {"resources": [plurals.get(each.lower(), each) for each in rule["resources"]]}
    named = [each for each in known if {"*", each.plural} & set(meant["resources"]) and each.versions]
    if named and not any({"*", *each.versions} & set(rule["apiVersions"]) for each in named):
        meant["apiVersions"] = list(dict.fromkeys(each.versions[0] for each in named))
    scopes = {"Namespaced" if each.namespaced else "Cluster" for each in named}
    return meant | ({"scope": "*"} if named and rule.get("scope", "*") not in {"*", *scopes} else {})


def _unknown_resources(rule: Object, plurals: set[str], known: list[Kind]) -> str:
    if plurals & set(_OTHER_RESOURCES.split()):
        return ""
    groups = ", ".join(each or "the core group" for each in rule["apiGroups"])
    close = [one for each in sorted(plurals) for one in get_close_matches(each.lower(), [k.plural for k in known], 1)]
    hint = f" (but has {close[0]})" if close else ""
    return f"{', '.join(sorted(plurals))}, which {groups} does not have{hint}"


def _listed(rules: list[Object], field: str) -> str:
    return ", ".join(dict.fromkeys(each for rule in rules for each in rule[field]))
