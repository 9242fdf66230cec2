"""The objects that OLM generates from a ClusterServiceVersion (CSV)."""

from collections.abc import Iterator
from copy import deepcopy

from hookrace.core.kube import NAME_LABEL, Object, annotations_of, dig, name_of, namespace_of
from hookrace.installers.olm import csv_queries

# OLM mounts the serving certificate twice: where aggregated API servers look for it, and where controller-runtime does.
CERTIFICATE_VOLUME = "webhook-cert"
_CERTIFICATE_MOUNTS = (
    ("apiservice-cert", "/apiserver.local.config/certificates", "apiserver"),
    (CERTIFICATE_VOLUME, "/tmp/k8s-webhook-server/serving-certs", "tls"),
)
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


def generated_objects(csv: Object, namespace: str) -> Iterator[tuple[Object, int | None]]:
    """Yield the objects in the order in which OLM creates them.

    Each object is paired with an index into the CSV's `webhookdefinitions` if it is a webhook configuration, and
    otherwise with None.
    """
    for obj in (
        *(_new_object("v1", "Namespace", name) for name in _other_target_namespaces(csv, namespace)),
        *_rbac_objects(csv, namespace),
        *_deployments_and_what_they_serve_with(csv, namespace),
        *_api_services(csv, namespace),
    ):
        yield obj, None
    used_names: set[str] = set()
    for index, definition in enumerate(csv_queries.webhook_definitions(csv)):
        name = definition["generateName"]
        if kind := _CONFIGURATION_KINDS_BY_TYPE.get(definition["type"]):
            # OLM refuses a repeated name. The refusal needs an object of its own to point at.
            unique_name = f"{name}-{index}" if name in used_names else name
            configuration = _new_object("admissionregistration.k8s.io/v1", kind, unique_name)
            yield configuration | {"webhooks": [_webhook(csv, definition, namespace)]}, index
        used_names.add(name)


def crd_conversions(csv: Object, namespace: str) -> dict[str, Object]:
    """Return what OLM writes into `spec.conversion`, by the name of the CRD."""
    conversions = {}
    for definition in csv_queries.conversion_definitions(csv):
        for crd_name in definition.get("conversionCRDs", []):
            webhook = {
                "conversionReviewVersions": definition["admissionReviewVersions"],
                "clientConfig": _client_config(definition, namespace),
            }
            conversions[crd_name] = {"strategy": "Webhook", "webhook": webhook}
    return conversions


def _new_object(api_version: str, kind: str, name: str, namespace: str = "") -> Object:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _other_target_namespaces(csv: Object, namespace: str) -> list[str]:
    return [target for target in csv_queries.target_namespaces(csv, namespace) if target != namespace]


def _rbac_objects(csv: Object, namespace: str) -> Iterator[Object]:
    """Yield each ServiceAccount with its roles and their bindings.

    OLM grants the CSV's namespaced `permissions` in the operator's own namespace and in each namespace that the
    operator watches. That is cluster-wide in the AllNamespaces install mode.
    """
    strategy = dig(csv, "spec", "install", "spec", default={})
    watches_all = not csv_queries.target_namespaces(csv, namespace)
    role_namespaces_by_field = {
        "permissions": [""] if watches_all else [namespace, *_other_target_namespaces(csv, namespace)],
        "clusterPermissions": [""],
    }
    rules_by_account: dict[str, dict[str, list[Object]]] = {}
    for field, role_namespaces in role_namespaces_by_field.items():
        for permission in strategy.get(field, []):
            rules_by_namespace = rules_by_account.setdefault(permission["serviceAccountName"], {})
            for role_namespace in role_namespaces:
                rules_by_namespace.setdefault(role_namespace, []).extend(permission.get("rules", []))
    operator_name = name_of(csv).partition(".")[0]
    for account, rules_by_namespace in rules_by_account.items():
        if account != "default":
            yield _new_object("v1", "ServiceAccount", account, namespace)
        for role_namespace, rules in rules_by_namespace.items():
            role = _role(f"{operator_name}-{account}", role_namespace)
            yield role | {"rules": rules}
            yield _binding(name_of(role), role, account, namespace)


def _role(name: str, namespace: str) -> Object:
    return _new_object(f"{_RBAC_GROUP}/v1", "Role" if namespace else "ClusterRole", name, namespace)


def _binding(name: str, role: Object, account: str, account_namespace: str) -> Object:
    return _new_object(f"{_RBAC_GROUP}/v1", f"{role['kind']}Binding", name, namespace_of(role)) | {
        "roleRef": {"apiGroup": _RBAC_GROUP, "kind": role["kind"], "name": name_of(role)},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": account_namespace}],
    }


def _deployments_and_what_they_serve_with(csv: Object, namespace: str) -> Iterator[Object]:
    """Yield each Deployment. One that serves webhooks or an API gets a Service, permissions and OLM's certificate."""
    definitions = [*csv_queries.owned_api_services(csv), *csv_queries.webhook_definitions(csv)]
    for entry in csv_queries.deployment_entries(csv):
        deployment = _deployment(csv, entry, namespace)
        if served := [definition for definition in definitions if definition.get("deploymentName") == entry["name"]]:
            service = _service(deployment, served)
            secret_name = f"{name_of(service)}-cert"
            _mount_certificate(deployment["spec"]["template"]["spec"], secret_name)
            yield service
            yield from _server_permissions(deployment, name_of(service), secret_name)
        yield deployment


def _deployment(csv: Object, entry: Object, namespace: str) -> Object:
    """Return the Deployment. Operators read the namespaces to watch from the annotations that OLM gives their pods."""
    spec = deepcopy(entry["spec"]) | {"revisionHistoryLimit": 1}
    template = spec["template"]
    operator_group = {
        "olm.operatorGroup": namespace,
        "olm.operatorNamespace": namespace,
        "olm.targetNamespaces": ",".join(csv_queries.target_namespaces(csv, namespace)),
    }
    template.setdefault("metadata", {})["annotations"] = annotations_of(template) | annotations_of(csv) | operator_group
    condition = {"name": "OPERATOR_CONDITION_NAME", "value": name_of(csv)}
    for container in template["spec"]["containers"]:
        variables = [variable for variable in container.get("env", []) if variable["name"] != condition["name"]]
        container["env"] = [*variables, dict(condition)]
    deployment = _new_object("apps/v1", "Deployment", entry["name"], namespace)
    deployment["metadata"]["labels"] = entry.get("label", {}) | {"olm.managed": "true"}
    return deployment | {"spec": spec}


def _server_permissions(deployment: Object, service_name: str, secret_name: str) -> Iterator[Object]:
    """Yield what lets a server read its certificate, and delegate authentication to the API server."""
    namespace = namespace_of(deployment)
    account = dig(deployment, "spec", "template", "spec", "serviceAccountName") or "default"
    secret_reader = _role(secret_name, namespace)
    rule = {"apiGroups": [""], "resources": ["secrets"], "resourceNames": [secret_name], "verbs": ["get"]}
    yield secret_reader | {"rules": [rule]}
    roles_by_binding = {
        secret_name: secret_reader,
        f"{service_name}-system:auth-delegator": _role("system:auth-delegator", ""),
        f"{service_name}-auth-reader": _role("extension-apiserver-authentication-reader", "kube-system"),
    }
    for name, role in roles_by_binding.items():
        yield _binding(name, role, account, namespace)


def _api_services(csv: Object, namespace: str) -> Iterator[Object]:
    """Yield one APIService for each API version. The CSV has a definition for each kind of that version."""
    definitions = {csv_queries.api_service_name(entry): entry for entry in csv_queries.owned_api_services(csv)}
    for name, definition in definitions.items():
        spec = {
            "group": definition["group"],
            "version": definition["version"],
            "groupPriorityMinimum": 2000,
            "versionPriority": 15,
        }
        api_service = _new_object("apiregistration.k8s.io/v1", "APIService", name)
        yield api_service | {"spec": spec | _client_config(definition, namespace)}


def _webhook(csv: Object, definition: Object, namespace: str) -> Object:
    webhook = {field: definition[field] for field in _COPIED_FIELDS if field in definition}
    if definition["type"] == "ValidatingAdmissionWebhook":
        webhook.pop("reinvocationPolicy", None)
    webhook |= {"name": definition["generateName"], "clientConfig": _client_config(definition, namespace)}
    if targets := csv_queries.target_namespaces(csv, namespace):
        webhook["namespaceSelector"] = {"matchExpressions": [{"key": NAME_LABEL, "operator": "In", "values": targets}]}
    return webhook


def _client_config(definition: Object, namespace: str) -> Object:
    service = {
        "name": f"{definition['deploymentName'].replace('.', '-')}-service",
        "namespace": namespace,
        "port": definition.get("containerPort", _DEFAULT_PORT),
    }
    if "webhookPath" in definition:
        service["path"] = definition["webhookPath"]
    return {"service": service}


def _service(deployment: Object, definitions: list[Object]) -> Object:
    """Return the Service. As in OLM, it is invalid if one port has two target ports, or if its name has a dot."""
    ports = []
    for definition in definitions:
        number = definition.get("containerPort", _DEFAULT_PORT)
        port = {"name": str(number), "port": number, "targetPort": definition.get("targetPort", number)}
        if port not in ports:
            ports.append(port)
    selector = dict(deployment["spec"]["selector"].get("matchLabels", {}))
    service = _new_object("v1", "Service", f"{name_of(deployment)}-service", namespace_of(deployment))
    return service | {"spec": {"selector": selector, "ports": ports}}


def _mount_certificate(pod_spec: Object, secret_name: str) -> None:
    """Add OLM's volumes, in place of any volumes of the same names.

    A container that already mounts a volume of such a name keeps its own path, and gets no mount at OLM's path.
    """
    for name, path, file_stem in _CERTIFICATE_MOUNTS:
        items = [{"key": f"tls.{suffix}", "path": f"{file_stem}.{suffix}"} for suffix in ("crt", "key")]
        volumes = [volume for volume in pod_spec.get("volumes", []) if volume["name"] != name]
        pod_spec["volumes"] = [*volumes, {"name": name, "secret": {"secretName": secret_name, "items": items}}]
        for container in pod_spec["containers"]:
            mounts = container.setdefault("volumeMounts", [])
            mount = next((mount for mount in mounts if mount["name"] == name or mount["mountPath"] == path), None)
            if mount is None:
                mounts.append({"name": name, "mountPath": path})
            elif mount["name"] != name:
                mounts[mounts.index(mount)] = {"name": name, "mountPath": path}
