"""Reads the parts of a ClusterServiceVersion (CSV) that OLM acts on."""

import json

from hookrace.core.kube import Object, annotations_of, dig, group_of

OLM_GROUP = "operators.coreos.com"


def is_service_version(obj: Object) -> bool:
    """Return True for a ClusterServiceVersion."""
    return (group_of(obj), obj["kind"]) == (OLM_GROUP, "ClusterServiceVersion")


def supported_install_modes(csv: Object) -> set[str]:
    return {mode["type"] for mode in dig(csv, "spec", "installModes", default=[]) if mode.get("supported")}


def target_namespaces(csv: Object, namespace: str) -> list[str]:
    """Return the namespaces that the operator watches, or an empty list for all namespaces.

    An administrator chooses them in an OperatorGroup. hookrace takes the first install mode that the CSV supports.
    OLM lets an operator watch its own namespace only if the CSV supports OwnNamespace.
    """
    modes = supported_install_modes(csv)
    if "AllNamespaces" in modes:
        return []
    if "OwnNamespace" in modes:
        return [namespace]
    if "SingleNamespace" in modes:
        return ["watched-by-operator"]
    return ["watched-by-operator", "watched-by-operator-too"] if "MultiNamespace" in modes else []


def deployment_entries(csv: Object) -> list[Object]:
    return list(dig(csv, "spec", "install", "spec", "deployments", default=[]))


def webhook_definitions(csv: Object) -> list[Object]:
    return list(dig(csv, "spec", "webhookdefinitions", default=[]))


def conversion_definitions(csv: Object) -> list[Object]:
    return [definition for definition in webhook_definitions(csv) if definition["type"] == "ConversionWebhook"]


def owned_crds(csv: Object) -> list[Object]:
    return list(dig(csv, "spec", "customresourcedefinitions", "owned", default=[]))


def owned_api_services(csv: Object) -> list[Object]:
    return list(dig(csv, "spec", "apiservicedefinitions", "owned", default=[]))


def api_service_name(definition: Object) -> str:
    return f"{definition['version']}.{definition['group']}"


def required_apis(csv: Object) -> list[str]:
    """Return the names of the CRDs and APIServices that the operator needs from other operators."""
    crds = dig(csv, "spec", "customresourcedefinitions", "required", default=[])
    api_services = dig(csv, "spec", "apiservicedefinitions", "required", default=[])
    return [*(crd["name"] for crd in crds), *map(api_service_name, api_services)]


def example_objects(csv: Object) -> list[Object]:
    """Return the CSV's `alm-examples`. An invalid annotation is ignored, as OLM installs the bundle regardless."""
    try:
        examples = json.loads(annotations_of(csv).get("alm-examples", "[]"))
        return [example for example in examples if isinstance(example, dict)]
    except (ValueError, TypeError, RecursionError):
        return []
