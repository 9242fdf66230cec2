"""Why OLM v0 never installs a bundle, and fails its ClusterServiceVersion (CSV) or leaves the CSV Pending."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, dig, name_of
from hookrace.installers.olm import csv_queries

_INSTALL_MODES = {"AllNamespaces", "OwnNamespace", "SingleNamespace", "MultiNamespace"}
_MAX_SERVICE_NAME_LENGTH = 63
_SEMANTIC_VERSION = re.compile(r"v?(\d{1,18})\.(\d{1,18})\.\d+([-+].*)?")
# The kinds that a bundle's manifests may have, besides the CSV.
_BUNDLE_KINDS = {
    *("CustomResourceDefinition", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
    *("Service", "Secret", "ConfigMap", "PodDisruptionBudget", "PriorityClass", "NetworkPolicy"),
    *("PrometheusRule", "ServiceMonitor", "PodMonitor", "VerticalPodAutoscaler"),
    *("ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin"),
}


def definition_refusals(csv: Object, index: int) -> Iterator[str]:
    """Yield what is wrong with the entry of `webhookdefinitions` at this index."""
    *earlier, definition = csv_queries.webhook_definitions(csv)[: index + 1]
    name = definition["generateName"]
    if any(other["generateName"] == name for other in earlier):
        yield f"two webhook definitions have the generateName {name}, which must be unique even across types"
    for rule in definition.get("rules", []):
        groups, resources = rule.get("apiGroups", []), set(rule.get("resources", []))
        for group in sorted({"*", csv_queries.OLM_GROUP}.intersection(groups)):
            yield f"OLM does not allow a webhook rule that matches the API group {group}"
        # OLM compares the resources with the kinds, so it does not notice their plural names.
        if "admissionregistration.k8s.io" in groups and resources & {"*", *CONFIGURATION_KINDS}:
            yield "OLM does not allow a webhook rule that matches webhook configurations"
    if definition["type"] == "ConversionWebhook":
        yield from _conversion_refusals(csv, definition)


def csv_refusals(csv: Object, kubernetes_version: str) -> Iterator[str]:
    """Yield what is wrong with the rest of the CSV. `kubernetes_version` is the cluster's minor version."""
    if dig(csv, "spec", "install", "strategy") != "deployment":
        yield "spec.install.strategy must be `deployment`"
    if not csv_queries.supported_install_modes(csv) & _INSTALL_MODES:
        yield "spec.installModes supports no install mode, so no OperatorGroup can run the operator"
    for mode, count in Counter(mode["type"] for mode in dig(csv, "spec", "installModes", default=[])).items():
        if count > 1:
            yield f"spec.installModes lists {mode} more than once"
    deployments = {entry["name"] for entry in csv_queries.deployment_entries(csv)}
    for definition in csv_queries.owned_api_services(csv):
        if definition["deploymentName"] not in deployments:
            yield (
                f"the APIService {csv_queries.api_service_name(definition)} names the deployment "
                f"{definition['deploymentName']}, which the ClusterServiceVersion does not have"
            )
    if minimum := dig(csv, "spec", "minKubeVersion"):
        yield from _minimum_version_refusals(minimum, kubernetes_version)


def owned_crd_refusals(csv: Object, crds: Mapping[str, Object]) -> Iterator[str]:
    """Yield each owned CRD version that is not served by the CRDs, which are given by name."""
    for owned in csv_queries.owned_crds(csv):
        name, version = owned["name"], owned["version"]
        if name not in crds:
            yield f"the ClusterServiceVersion owns the CRD {name}, which is not in the bundle"
        elif not any(entry["name"] == version and entry.get("served") for entry in crds[name]["spec"]["versions"]):
            yield f"the ClusterServiceVersion owns version {version} of the CRD {name}, which that CRD does not serve"


def service_refusals(service: Object) -> Iterator[str]:
    """Yield why the API server rejects a generated Service. OLM then creates no Deployment and no webhook."""
    if "." in name_of(service) or len(name_of(service)) > _MAX_SERVICE_NAME_LENGTH:
        yield (
            f"OLM names {describe(service)} after its deployment, and the name of a Service may have no dot and at "
            f"most {_MAX_SERVICE_NAME_LENGTH} characters"
        )
    for port, count in Counter(port["port"] for port in service["spec"]["ports"]).items():
        if count > 1:
            yield f"the definitions with containerPort {port} differ in targetPort, so {describe(service)} is invalid"


def unsupported_kind_refusals(bundle_objects: Sequence[Object]) -> Iterator[str]:
    for obj in bundle_objects:
        if obj["kind"] not in _BUNDLE_KINDS:
            yield f"the bundle has {describe(obj)}, and OLM does not install that kind from a bundle"


def _conversion_refusals(csv: Object, definition: Object) -> Iterator[str]:
    name, crd_names = definition["generateName"], definition.get("conversionCRDs", [])
    if csv_queries.supported_install_modes(csv) - {"AllNamespaces"}:
        yield "OLM allows a conversion webhook only if AllNamespaces is the only supported install mode"
    if not crd_names:
        yield f"the conversion webhook {name} has no conversionCRDs"
    for crd_name in sorted(set(crd_names) - {owned["name"] for owned in csv_queries.owned_crds(csv)}):
        yield f"the conversion webhook {name} converts {crd_name}, which is not in spec.customresourcedefinitions.owned"


def _minimum_version_refusals(minimum: str, kubernetes_version: str) -> Iterator[str]:
    match = _SEMANTIC_VERSION.fullmatch(minimum)
    if not match:
        yield f"spec.minKubeVersion is {minimum}, and must be a version with three numbers, such as 1.30.0"
    elif [int(match[1]), int(match[2])] > [int(number) for number in kubernetes_version.split(".")[:2]]:
        yield f"spec.minKubeVersion is {minimum}, and the cluster runs Kubernetes {kubernetes_version}"
