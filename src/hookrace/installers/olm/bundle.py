"""The objects that OLM makes from a ClusterServiceVersion."""

import json
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy

from hookrace.core.kube import NAME_LABEL, Object, annotations_of, dig, group_of, name_of

_CONFIGURATIONS = {
    "MutatingAdmissionWebhook": "MutatingWebhookConfiguration",
    "ValidatingAdmissionWebhook": "ValidatingWebhookConfiguration",
}
_COPIED = (
    *("rules", "failurePolicy", "matchPolicy", "objectSelector", "sideEffects", "timeoutSeconds"),
    *("admissionReviewVersions", "reinvocationPolicy"),
)
VOLUME = "olm-webhook-cert"
_FOLDER = "/tmp/k8s-webhook-server/serving-certs"
_OLDER_VOLUME, _OLDER_FOLDER = "olm-apiservice-cert", "/apiserver.local.config/certificates"
_RBAC = "rbac.authorization.k8s.io"


def is_service_version(obj: Object) -> bool:
    return (group_of(obj), obj["kind"]) == ("operators.coreos.com", "ClusterServiceVersion")


def objects_of(csv: Object, namespace: str) -> Iterator[tuple[Object, int | None]]:
    """In the order that OLM makes them. A configuration comes with the index of its definition."""
    install, definitions = dig(csv, "spec", "install", "spec", default={}), _definitions(csv)
    yield from ((each, None) for each in _access(csv, install, namespace))
    for each in install.get("deployments", []):
        deployment = _named("apps/v1", "Deployment", each["name"], namespace) | {"spec": deepcopy(each["spec"])}
        if served := [one for one in definitions if one["deploymentName"] == each["name"]]:
            _mount_certificate(deployment)
            yield _service(deployment, served), None
        yield deployment, None
    names = [each["generateName"] for each in definitions]
    for at, definition in enumerate(definitions):
        if kind := _CONFIGURATIONS.get(definition["type"]):
            webhook = {key: definition[key] for key in _COPIED if key in definition}
            if kind.startswith("Validating"):
                webhook.pop("reinvocationPolicy", None)
            webhook |= {"name": names[at], "clientConfig": _client_config(definition, namespace)}
            if not _watches_all(csv):
                webhook["namespaceSelector"] = {"matchLabels": {NAME_LABEL: namespace}}
            name = names[at] + (f"-{at}" if names[at] in names[:at] else "")
            yield _named("admissionregistration.k8s.io/v1", kind, name, "") | {"webhooks": [webhook]}, at


def examples_in(csv: Object) -> list[Object]:
    """OLM installs a bundle whatever this annotation holds."""
    with suppress(ValueError, TypeError, RecursionError):
        return [each for each in json.loads(annotations_of(csv).get("alm-examples", "[]")) if isinstance(each, dict)]
    return []


def conversions_of(csv: Object, namespace: str) -> dict[str, Object]:
    """What OLM writes into `spec.conversion`, by the CRD's name."""
    return {
        name: {
            "strategy": "Webhook",
            "webhook": {
                "conversionReviewVersions": each["admissionReviewVersions"],
                "clientConfig": _client_config(each, namespace),
            },
        }
        for each in _definitions(csv)
        if each["type"] == "ConversionWebhook"
        for name in each.get("conversionCRDs", [])
    }


def scope_of(csv: Object) -> str:
    return "all namespaces" if _watches_all(csv) else "its own namespace"


def refusal_of(csv: Object, obj: Object) -> str:
    """Why OLM fails the ClusterServiceVersion, rather than make this object of it. Empty if it does not."""
    for rule in (rule for each in obj.get("webhooks", []) for rule in each.get("rules", [])):
        groups, resources = rule.get("apiGroups", []), set(rule.get("resources", []))
        if refused := [each for each in groups if each in ("*", "operators.coreos.com")]:
            return f"OLM allows no webhook rule on the group {refused[0]}"
        if "admissionregistration.k8s.io" in groups and resources & {"*", *_CONFIGURATIONS.values()}:
            return "OLM allows no webhook rule on webhook configurations"
    converts = [each["deploymentName"] for each in _definitions(csv) if each["type"] == "ConversionWebhook"]
    if obj["kind"] == "Deployment" and name_of(obj) in converts and _modes(csv) - {"AllNamespaces"}:
        return "OLM allows a conversion webhook only if AllNamespaces is the one supported install mode"
    return ""


def _modes(csv: Object) -> set[str]:
    return {each["type"] for each in dig(csv, "spec", "installModes", default=[]) if each.get("supported")}


def _watches_all(csv: Object) -> bool:
    return "AllNamespaces" in _modes(csv) or not _modes(csv)


def _definitions(csv: Object) -> list[Object]:
    return list(dig(csv, "spec", "webhookdefinitions", default=[]))


def _named(api_version: str, kind: str, name: str, namespace: str) -> Object:
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
    }


def _service_name(deployment: str) -> str:
    return f"{deployment.replace('.', '-')}-service"


def _client_config(definition: Object, namespace: str) -> Object:
    service = {
        "name": _service_name(definition["deploymentName"]),
        "namespace": namespace,
        "port": definition.get("containerPort", 443),
    }
    return {"service": service | ({"path": definition["webhookPath"]} if "webhookPath" in definition else {})}


def _service(deployment: Object, definitions: list[Object]) -> Object:
    targets = {(port := each.get("containerPort", 443)): each.get("targetPort", port) for each in definitions}
    ports = [{"name": str(port), "port": port, "targetPort": target} for port, target in targets.items()]
    service = _named("v1", "Service", _service_name(name_of(deployment)), deployment["metadata"]["namespace"])
    return service | {"spec": {"selector": dict(deployment["spec"]["selector"].get("matchLabels", {})), "ports": ports}}


def _mount_certificate(deployment: Object) -> None:
    pod = deployment["spec"]["template"]["spec"]
    secret = {"secretName": f"{_service_name(name_of(deployment))}-cert"}
    items = [{"key": f"tls.{each}", "path": f"apiserver.{each}"} for each in ("crt", "key")]
    added = [{"name": VOLUME, "secret": secret}, {"name": _OLDER_VOLUME, "secret": secret | {"items": items}}]
    pod["volumes"] = [*pod.get("volumes", []), *added]
    mounts = {_FOLDER: VOLUME, _OLDER_FOLDER: _OLDER_VOLUME}
    for container in pod["containers"]:
        others = [each for each in container.get("volumeMounts", []) if each["mountPath"].rstrip("/") not in mounts]
        container["volumeMounts"] = [*others, *({"name": name, "mountPath": path} for path, name in mounts.items())]


def _access(csv: Object, install: Object, namespace: str) -> Iterator[Object]:
    """For all namespaces, OLM grants even the namespaced permissions across the cluster."""
    rules: dict[str, list[Object]] = {}
    for each in [*install.get("permissions", []), *install.get("clusterPermissions", [])]:
        rules.setdefault(each["serviceAccountName"], []).extend(each.get("rules", []))
    for account, granted in rules.items():
        name = f"{name_of(csv).partition('.')[0]}-{account}"
        if account != "default":
            yield _named("v1", "ServiceAccount", account, namespace)
        yield _named(f"{_RBAC}/v1", "ClusterRole", name, "") | {"rules": granted}
        yield _named(f"{_RBAC}/v1", "ClusterRoleBinding", name, "") | {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        }
