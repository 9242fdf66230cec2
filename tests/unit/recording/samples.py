"""Live objects and audit entries, as the API server gives them."""

import json

from unit.samples import obj

from hookrace.core import labels

HOOK = "guard.example.com"
NO_ENDPOINTS = f'failed calling webhook "{HOOK}": no endpoints available for service "guard"'


def pod(name="web", namespace="app", metadata=None, **status):
    spec = {"containers": [{"name": "main", "image": "web:1"}]}
    return obj("v1", "Pod", name, namespace, metadata=metadata or {}, spec=spec, status=status)


def container(run="run-1", restarts=0, **states):
    return {"name": "main", "image": "web:1", "containerID": run, "restartCount": restarts, **states}


def terminated(run="run-1", code=1, message=""):
    return {"terminated": {"containerID": run, "exitCode": code, "reason": "Error", "message": message}}


def configuration(kind="MutatingWebhookConfiguration", ca_bundle=None, managed_fields=(), **fields):
    client_config = {"service": {"namespace": "guard", "name": "guard"}}
    if ca_bundle:
        client_config["caBundle"] = ca_bundle
    webhook = {"name": HOOK, "failurePolicy": "Fail", "timeoutSeconds": 10, "clientConfig": client_config} | fields
    metadata = {"managedFields": list(managed_fields), "labels": {labels.LAB: "lab1"}}
    return obj("admissionregistration.k8s.io/v1", kind, "guard", metadata=metadata, webhooks=[webhook])


def audit_entry(resource="pods", code=201, message="", agent="kubectl", mutated=None, failed_open=False, **fields):
    annotations = {}
    if mutated is not None:
        annotations["mutation.webhook.admission.k8s.io/round_0"] = json.dumps({"webhook": HOOK, "mutated": mutated})
    if failed_open:
        annotations["failed-open.mutation.webhook.admission.k8s.io/round_0"] = HOOK
    resource, _, subresource = resource.partition("/")
    return {
        "auditID": "request-1",
        "verb": "create",
        "requestURI": f"/api/v1/namespaces/app/{resource}",
        "userAgent": agent,
        "user": {"username": "alice"},
        "objectRef": {"resource": resource, "subresource": subresource, "namespace": "app", "name": "web"},
        "responseStatus": {"code": code, "message": message},
        "annotations": annotations,
    } | fields
