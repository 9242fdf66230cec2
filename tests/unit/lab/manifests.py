"""Small installs for the lab's tests."""

from hookrace.core.kube import NAME_LABEL, reference

WEBHOOK = "pods.gate.example.com"


def gate(name="gate", *, policy="Fail", replicas=1, image="example.test/gate:v1", guards_itself=False, port=8443):
    """Return a webhook for pods, with its server and its certificate, in a namespace that has its name."""
    labels = {"app": name}
    container = {
        "name": "main",
        "image": image,
        "ports": [{"containerPort": 8443}],
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": 8443, "scheme": "HTTPS"}, "periodSeconds": 1},
        "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spared = ["kube-system"] if guards_itself else ["kube-system", "gate", "other"]
    configuration = reference("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name)
    configuration["metadata"] = {"name": name, "annotations": {"cert-manager.io/inject-ca-from": f"{name}/{name}"}}
    configuration["webhooks"] = [
        {
            "name": f"pods.{name}.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": policy,
            "clientConfig": {"service": {"name": name, "namespace": name}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
            "namespaceSelector": {"matchExpressions": [{"key": NAME_LABEL, "operator": "NotIn", "values": spared}]},
        }
    ]
    certificate = {"secretName": "tls", "dnsNames": [f"{name}.{name}.svc"], "issuerRef": {"name": "self"}}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}},
        reference("cert-manager.io/v1", "Issuer", "self", name) | {"spec": {"selfSigned": {}}},
        reference("cert-manager.io/v1", "Certificate", name, name) | {"spec": certificate},
        reference("v1", "Service", name, name)
        | {"spec": {"selector": labels, "ports": [{"port": 443, "targetPort": port}]}},
        reference("apps/v1", "Deployment", name, name)
        | {"spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}},
        configuration,
    ]


def widgets(*, largest=100, converted=False):
    """Return a CRD. If it is `converted`, it has a second version, and `gate` serves its conversion webhook."""
    spec_schema = {
        "type": "object",
        "required": ["size"],
        "properties": {"size": {"type": "integer", "minimum": 1, "maximum": largest}},
    }
    schema = {"openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": {"spec": spec_schema}}}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    metadata = {"name": "widgets.example.com"}
    if converted:
        metadata["annotations"] = {"cert-manager.io/inject-ca-from": "gate/gate"}
        spec["versions"].append({"name": "v2", "served": True, "storage": False, "schema": schema})
        client_config = {"service": {"name": "gate", "namespace": "gate", "path": "/convert"}}
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": client_config}
        spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return kind | {"metadata": metadata, "spec": spec}
