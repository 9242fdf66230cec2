"""Builds a minimal valid object of each built-in kind. Each object is harmless even if it is really created."""

import base64
from collections.abc import Callable
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from hookrace.core.kube import Object
from hookrace.machine import pod_image
from hookrace.manifests.kinds import Kind
from hookrace.manifests.reading.required_kinds import permissive_crd

_UNUSED_NAME = "hookrace.dev/nobody"  # No node has this label, and no controller or signer has this name.
_PROBE_LABEL = "hookrace.dev/probe"
_RBAC = "rbac.authorization.k8s.io"


def _unschedulable_pod(image: str, restart: str) -> Object:
    context = pod_image.security_context()
    return {
        "containers": [{"name": "probe", "image": image, "imagePullPolicy": "Never", "securityContext": context}],
        "nodeSelector": {_UNUSED_NAME: "true"},
        "restartPolicy": restart,
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
    }


@cache
def _signing_request() -> str:
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "hookrace-probe")])
    # The request is never signed, so a fixed key does no harm, and it keeps the probes the same in every run.
    key = ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32))
    request = x509.CertificateSigningRequestBuilder().subject_name(subject).sign(key, None)
    return base64.b64encode(request.public_bytes(serialization.Encoding.PEM)).decode()


def _body_factories(name: str, image: str) -> dict[str, Callable[[], Object]]:
    """Map each kind to a function that builds the object's fields, except apiVersion, kind and metadata."""

    def template(restart: str = "Always") -> Object:
        return {"metadata": {"labels": {_PROBE_LABEL: name}}, "spec": _unschedulable_pod(image, restart)}

    def selector() -> Object:
        return {"matchLabels": {_PROBE_LABEL: name}}

    def controller(**spec_fields: object) -> Object:
        return {"spec": {"selector": selector(), "template": template(), **spec_fields}}

    def job() -> Object:
        return {"spec": {"suspend": True, "template": template("Never")}}

    def binding() -> Object:
        return {"roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name}}

    def storage(**spec_fields: object) -> Object:
        return {"spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": name, **spec_fields}}

    scale_target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    backend = {"service": {"name": name, "port": {"number": 80}}}
    # The order matters: for a webhook rule with wildcards, only the first few matching kinds are probed.
    return {
        "Pod": lambda: {"spec": _unschedulable_pod(image, "Always")},
        "ConfigMap": dict,
        "Namespace": dict,
        "Deployment": lambda: controller(replicas=0),
        "Service": lambda: {"spec": {"ports": [{"port": 80}]}},
        "Secret": dict,
        "ServiceAccount": dict,
        "Ingress": lambda: {"spec": {"defaultBackend": backend}},
        "Job": job,
        "CronJob": lambda: {"spec": {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": job()}},
        "StatefulSet": lambda: controller(replicas=0, serviceName=name),
        "DaemonSet": controller,
        "ReplicaSet": lambda: controller(replicas=0),
        "ReplicationController": lambda: controller(replicas=0, selector={_PROBE_LABEL: name}),
        "PersistentVolumeClaim": lambda: storage(resources={"requests": {"storage": "1Mi"}}),
        "PersistentVolume": lambda: storage(capacity={"storage": "1Mi"}, csi={"driver": name, "volumeHandle": name}),
        "Role": dict,
        "RoleBinding": binding,
        "ClusterRole": dict,
        "ClusterRoleBinding": binding,
        "NetworkPolicy": lambda: {"spec": {"podSelector": selector()}},
        "PodDisruptionBudget": lambda: {"spec": {"selector": selector(), "maxUnavailable": 1}},
        "HorizontalPodAutoscaler": lambda: {"spec": {"scaleTargetRef": scale_target, "maxReplicas": 1}},
        "Endpoints": dict,
        "EndpointSlice": lambda: {"addressType": "IPv4", "endpoints": []},
        "ResourceQuota": dict,
        "LimitRange": lambda: {"spec": {"limits": []}},
        "PodTemplate": lambda: {"template": template()},
        "ControllerRevision": lambda: {"revision": 1, "data": {}},
        "Lease": lambda: {"spec": {"holderIdentity": name}},
        "Node": lambda: {"spec": {"unschedulable": True, "taints": [{"key": _UNUSED_NAME, "effect": "NoSchedule"}]}},
        "StorageClass": lambda: {"provisioner": _UNUSED_NAME},
        "VolumeAttributesClass": lambda: {"driverName": name, "parameters": {"probe": "true"}},
        "CSIDriver": lambda: {"spec": {}},
        "CSINode": lambda: {"spec": {"drivers": []}},
        "IngressClass": lambda: {"spec": {"controller": _UNUSED_NAME}},
        "PriorityClass": lambda: {"value": 0},
        "RuntimeClass": lambda: {"handler": name},
        "DeviceClass": lambda: {"spec": {}},
        "ResourceClaim": lambda: {"spec": {}},
        "ResourceClaimTemplate": lambda: {"spec": {"spec": {}}},
        "CustomResourceDefinition": lambda: permissive_crd(
            Kind(f"{name}.hookrace.dev", ("v1",), kind="Probe", plural="probes", namespaced=True)
        ),
        "Event": lambda: {
            "eventTime": "2020-01-01T00:00:00.000000Z",
            "reportingInstance": name,
            "action": "Probe",
            "reason": "Probe",
            "type": "Normal",
        },
        "CertificateSigningRequest": lambda: {
            "spec": {"request": _signing_request(), "signerName": _UNUSED_NAME, "usages": ["client auth"]}
        },
        "TokenReview": lambda: {"spec": {"token": name}},
        "SubjectAccessReview": lambda: {"spec": {"user": name, "nonResourceAttributes": {"verb": "get", "path": "/"}}},
    }


PROBED_KINDS = tuple(_body_factories("", ""))

_WITH_SCALE = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
_WITH_STATUS = (
    *_WITH_SCALE,
    *("Pod", "Service", "Namespace", "Node", "Ingress", "Job", "CronJob", "DaemonSet", "ResourceQuota"),
    *("PersistentVolumeClaim", "PersistentVolume", "PodDisruptionBudget", "HorizontalPodAutoscaler"),
    "CertificateSigningRequest",
)
_KINDS_BY_SUBRESOURCE = {
    "status": _WITH_STATUS,
    "scale": _WITH_SCALE,
    **dict.fromkeys(("binding", "eviction", "ephemeralcontainers", "resize"), ("Pod",)),
    # The probe's pod is never scheduled, so these requests have no effect after admission.
    **dict.fromkeys(("exec", "attach", "portforward"), ("Pod",)),
    "token": ("ServiceAccount",),
    "finalize": ("Namespace",),
    "approval": ("CertificateSigningRequest",),
}


def built_in_subresources(kind: Kind) -> list[str]:
    return [name for name, kinds in _KINDS_BY_SUBRESOURCE.items() if kind.kind in kinds]


def built_in_body(kind: Kind, name: str, namespace: str, image: str) -> Object:
    body = _body_factories(name, image)[kind.kind]()
    if kind.kind == "Event":
        subject = {"kind": "ConfigMap", "name": name, "namespace": namespace}
        if kind.group:  # events.k8s.io and the core group have different names for these fields.
            body |= {"regarding": subject, "reportingController": _UNUSED_NAME}
        else:
            body |= {"involvedObject": subject, "reportingComponent": _UNUSED_NAME}
    return body
