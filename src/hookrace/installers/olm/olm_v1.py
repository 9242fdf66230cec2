"""What OLM v1 (operator-controller) refuses in a bundle that OLM v0 installs. OLM v1 itself is not simulated."""

from collections import Counter
from collections.abc import Iterator

from hookrace.core.kube import CONFIGURATION_KINDS, Object
from hookrace.installers.olm import csv_queries

_OLM_V1_GROUP = "olm.operatorframework.io"
_CONFIGURATION_RESOURCES = {f"{kind.lower()}{suffix}" for kind in CONFIGURATION_KINDS for suffix in ("", "s")}


def refused_by_olm_v1(csv: Object, *, has_dependencies_file: bool) -> Iterator[str]:
    """Yield a phrase for each part of the bundle that OLM v1 refuses with its default feature gates."""
    if "AllNamespaces" not in csv_queries.supported_install_modes(csv):
        yield "install modes without AllNamespaces"
    for definition in csv_queries.owned_api_services(csv):
        yield f"the APIService {csv_queries.api_service_name(definition)}"
    for name in csv_queries.required_apis(csv):
        yield f"the dependency on {name}"
    if has_dependencies_file:
        yield "the dependencies in metadata/dependencies.yaml"
    conversions = csv_queries.conversion_definitions(csv)
    for name, count in Counter(name for entry in conversions for name in entry.get("conversionCRDs", [])).items():
        if count > 1:
            yield f"more than one conversion webhook for {name}"
    deployments = {entry["name"] for entry in csv_queries.deployment_entries(csv)}
    for definition in csv_queries.webhook_definitions(csv):
        if definition["deploymentName"] not in deployments:
            yield f"the unknown deploymentName of {definition['generateName']}"
        if definition not in conversions:
            yield from _forbidden_rules(definition)


def _forbidden_rules(definition: Object) -> Iterator[str]:
    for rule in definition.get("rules", []):
        groups = rule.get("apiGroups", [])
        if _OLM_V1_GROUP in groups:
            yield f"the rule of {definition['generateName']} for the API group {_OLM_V1_GROUP}"
        for resource in rule.get("resources", []):
            if "admissionregistration.k8s.io" in groups and resource.lower() in _CONFIGURATION_RESOURCES:
                yield f"the rule of {definition['generateName']} for {resource}"
