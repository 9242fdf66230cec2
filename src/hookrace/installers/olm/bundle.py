"""The objects that OLM generates from a ClusterServiceVersion (CSV)."""

import json
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

from hookrace.core.kube import NAME_LABEL, Object, annotations_of, dig, group_of, name_of, namespace_of

BUNDLE_MANIFESTS_FOLDER = "manifests"
# OLM mounts the serving certificate twice: where controller-runtime looks for it, and where aggregated API servers do.
VOLUME = "olm-webhook-cert"
_API_SERVICE_VOLUME = "olm-apiservice-cert"
_VOLUMES_BY_MOUNT_PATH = {
    "/tmp/k8s-webhook-server/serving-certs": VOLUME,
    "/apiserver.local.config/certificates": _API_SERVICE_VOLUME,
}
_OLM_GROUP = "operators.coreos.com"
_RBAC_GROUP = "rbac.authorization.k8s.io"
_DEFAULT_PORT = 443
_CONFIGURATION_KINDS_BY_TYPE = {
    "MutatingAdmissionWebhook": "MutatingWebhookConfiguration",
    "ValidatingAdmissionWebhook": "ValidatingWebhookConfiguration",
}
# These fields of a webhook definition go into the webhook unchanged.
_COPIED_FIELDS = (
    "rules",
    "failurePolicy",
    "matchPolicy",
    "objectSelector",
    "sideEffects",
    "timeoutSeconds",
    "admissionReviewVersions",
    "reinvocationPolicy",
)


def is_bundle_folder(folder: Path) -> bool:
    """Return True if the folder has an operator bundle's metadata."""
    return (folder / "metadata/annotations.yaml").is_file()


def is_service_version(obj: Object) -> bool:
    """Return True for a ClusterServiceVersion."""
    return (group_of(obj), obj["kind"]) == (_OLM_GROUP, "ClusterServiceVersion")


def watches_all_namespaces(csv: Object) -> bool:
    """Return True if the operator is installed for all namespaces, which hookrace chooses whenever the CSV allows."""
    modes = _supported_install_modes(csv)
    return "AllNamespaces" in modes or not modes


def generated_objects(csv: Object, namespace: str) -> Iterator[tuple[Object, int | None]]:
    """Yield the objects in the order in which OLM creates them.

    Each object is paired with an index into the CSV's `webhookdefinitions` if it is a webhook configuration, and
    otherwise with None.
    """
    for obj in (*_rbac_objects(csv, namespace), *_deployments_and_services(csv, namespace)):
        yield obj, None
    used_names: set[str] = set()
    for index, definition in enumerate(_webhook_definitions(csv)):
        name = definition["generateName"]
        if kind := _CONFIGURATION_KINDS_BY_TYPE.get(definition["type"]):
            unique_name = f"{name}-{index}" if name in used_names else name
            configuration = _new_object("admissionregistration.k8s.io/v1", kind, unique_name)
            yield configuration | {"webhooks": [_webhook(csv, definition, namespace)]}, index
        used_names.add(name)


def example_objects(csv: Object) -> list[Object]:
    """Return the CSV's `alm-examples`. An invalid annotation is ignored, as OLM installs the bundle regardless."""
    try:
        examples = json.loads(annotations_of(csv).get("alm-examples", "[]"))
        return [example for example in examples if isinstance(example, dict)]
    except (ValueError, TypeError, RecursionError):
        return []


def crd_conversions(csv: Object, namespace: str) -> dict[str, Object]:
    """Return what OLM writes into `spec.conversion`, by the name of the CRD."""
    conversions = {}
    for definition in _conversion_definitions(csv):
        for crd_name in definition.get("conversionCRDs", []):
            webhook = {
                "conversionReviewVersions": definition["admissionReviewVersions"],
                "clientConfig": _client_config(definition, namespace),
            }
            conversions[crd_name] = {"strategy": "Webhook", "webhook": webhook}
    return conversions


def rejection_reason(csv: Object, obj: Object) -> str:
    """Return why OLM would fail the CSV instead of creating this generated object, or an empty string."""
    for webhook in obj.get("webhooks", []):
        for rule in webhook.get("rules", []):
            if reason := _why_rule_is_forbidden(rule):
                return reason
    converting_deployments = [definition["deploymentName"] for definition in _conversion_definitions(csv)]
    serves_conversion = obj["kind"] == "Deployment" and name_of(obj) in converting_deployments
    if serves_conversion and _supported_install_modes(csv) - {"AllNamespaces"}:
        return "OLM allows a conversion webhook only if AllNamespaces is the only supported install mode"
    return ""


def _why_rule_is_forbidden(rule: Object) -> str:
    groups, resources = rule.get("apiGroups", []), set(rule.get("resources", []))
    for group in groups:
        if group in ("*", _OLM_GROUP):
            return f"OLM does not allow a webhook rule that matches the API group {group}"
    if "admissionregistration.k8s.io" in groups and resources & {"*", *_CONFIGURATION_KINDS_BY_TYPE.values()}:
        return "OLM does not allow a webhook rule that matches webhook configurations"
    return ""


def _supported_install_modes(csv: Object) -> set[str]:
    return {mode["type"] for mode in dig(csv, "spec", "installModes", default=[]) if mode.get("supported")}


def _webhook_definitions(csv: Object) -> list[Object]:
    return list(dig(csv, "spec", "webhookdefinitions", default=[]))


def _conversion_definitions(csv: Object) -> list[Object]:
    return [definition for definition in _webhook_definitions(csv) if definition["type"] == "ConversionWebhook"]


def _new_object(api_version: str, kind: str, name: str, namespace: str = "") -> Object:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _rbac_objects(csv: Object, namespace: str) -> Iterator[Object]:
    """Yield each ServiceAccount with its roles and their bindings.

    OLM grants the CSV's namespaced `permissions` cluster-wide only in the AllNamespaces install mode.
    """
    strategy = dig(csv, "spec", "install", "spec", default={})
    role_kinds = {
        "permissions": "ClusterRole" if watches_all_namespaces(csv) else "Role",
        "clusterPermissions": "ClusterRole",
    }
    rules_by_account: dict[str, dict[str, list[Object]]] = {}
    for field, role_kind in role_kinds.items():
        for permission in strategy.get(field, []):
            rules_by_kind = rules_by_account.setdefault(permission["serviceAccountName"], {})
            rules_by_kind.setdefault(role_kind, []).extend(permission.get("rules", []))
    operator_name = name_of(csv).partition(".")[0]
    for account, rules_by_kind in rules_by_account.items():
        role_name = f"{operator_name}-{account}"
        if account != "default":
            yield _new_object("v1", "ServiceAccount", account, namespace)
        for role_kind, rules in rules_by_kind.items():
            role_namespace = namespace if role_kind == "Role" else ""
            yield _new_object(f"{_RBAC_GROUP}/v1", role_kind, role_name, role_namespace) | {"rules": rules}
            yield _new_object(f"{_RBAC_GROUP}/v1", f"{role_kind}Binding", role_name, role_namespace) | {
                "roleRef": {"apiGroup": _RBAC_GROUP, "kind": role_kind, "name": role_name},
                "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
            }


def _deployments_and_services(csv: Object, namespace: str) -> Iterator[Object]:
    """Yield each Deployment. If it serves webhooks, mount OLM's certificate into it and yield its Service first."""
    for entry in dig(csv, "spec", "install", "spec", "deployments", default=[]):
        deployment = _new_object("apps/v1", "Deployment", entry["name"], namespace) | {"spec": deepcopy(entry["spec"])}
        served_definitions = [
            definition for definition in _webhook_definitions(csv) if definition["deploymentName"] == entry["name"]
        ]
        if served_definitions:
            _mount_certificate(deployment)
            yield _service(deployment, served_definitions)
        yield deployment


def _webhook(csv: Object, definition: Object, namespace: str) -> Object:
    webhook = {field: definition[field] for field in _COPIED_FIELDS if field in definition}
    if definition["type"] == "ValidatingAdmissionWebhook":
        webhook.pop("reinvocationPolicy", None)
    webhook |= {"name": definition["generateName"], "clientConfig": _client_config(definition, namespace)}
    if not watches_all_namespaces(csv):
        webhook["namespaceSelector"] = {"matchLabels": {NAME_LABEL: namespace}}
    return webhook


def _service_name(deployment_name: str) -> str:
    return f"{deployment_name.replace('.', '-')}-service"


def _client_config(definition: Object, namespace: str) -> Object:
    service = {
        "name": _service_name(definition["deploymentName"]),
        "namespace": namespace,
        "port": definition.get("containerPort", _DEFAULT_PORT),
    }
    if "webhookPath" in definition:
        service["path"] = definition["webhookPath"]
    return {"service": service}


def _service(deployment: Object, definitions: list[Object]) -> Object:
    ports = {}
    for definition in definitions:
        port = definition.get("containerPort", _DEFAULT_PORT)
        ports[port] = {"name": str(port), "port": port, "targetPort": definition.get("targetPort", port)}
    selector = dict(deployment["spec"]["selector"].get("matchLabels", {}))
    service = _new_object("v1", "Service", _service_name(name_of(deployment)), namespace_of(deployment))
    return service | {"spec": {"selector": selector, "ports": list(ports.values())}}


def _mount_certificate(deployment: Object) -> None:
    """Mount OLM's certificate into every container, in place of whatever the CSV mounts at those paths."""
    pod_spec = deployment["spec"]["template"]["spec"]
    secret = {"secretName": f"{_service_name(name_of(deployment))}-cert"}
    renamed_items = [{"key": "tls.crt", "path": "apiserver.crt"}, {"key": "tls.key", "path": "apiserver.key"}]
    pod_spec["volumes"] = [
        *pod_spec.get("volumes", []),
        {"name": VOLUME, "secret": secret},
        {"name": _API_SERVICE_VOLUME, "secret": secret | {"items": renamed_items}},
    ]
    for container in pod_spec["containers"]:
        own_mounts = container.get("volumeMounts", [])
        mounts = [mount for mount in own_mounts if mount["mountPath"].rstrip("/") not in _VOLUMES_BY_MOUNT_PATH]
        mounts += [{"name": volume, "mountPath": path} for path, volume in _VOLUMES_BY_MOUNT_PATH.items()]
        container["volumeMounts"] = mounts
