"""Builds small Kubernetes objects for the unit tests, and reads them as hookrace reads a user's manifests."""

import io

import yaml

from hookrace.install.no_webhook import require_a_webhook
from hookrace.installers.reading.reader import read_release
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.machine.image_archive import Image, write_archive


def obj(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **fields.pop("metadata", {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def rule(resource="pods", group="", operations=("CREATE",), version="v1"):
    return {"apiGroups": [group], "apiVersions": [version], "resources": [resource], "operations": list(operations)}


def webhook(name="guard.example.com", **fields):
    return {
        "name": name,
        "clientConfig": {"service": {"name": "guard", "namespace": "guard"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "rules": [rule()],
    } | fields


def configuration(*webhooks, kind="ValidatingWebhookConfiguration", **fields):
    return obj("admissionregistration.k8s.io/v1", kind, "guard", webhooks=list(webhooks or [webhook()]), **fields)


def service(target=8443, **spec):
    spec = {"selector": {"app": "guard"}, "ports": [{"port": 443, "targetPort": target}]} | spec
    return obj("v1", "Service", "guard", "guard", spec=spec)


def workload(name="guard", kind="Deployment", container=None, pod=None, **spec):
    containers = [{"name": "main", "image": f"example.com/team/{name}:1"} | (container or {})]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers} | (pod or {})}
    selector = {} if kind == "Job" else {"selector": {"matchLabels": {"app": name}}}
    return obj(
        "batch/v1" if kind == "Job" else "apps/v1", kind, name, "guard", spec=selector | {"template": template} | spec
    )


def crd(schema=None, scope="Namespaced", **spec):
    root = {"type": "object", "properties": {"spec": schema or {"type": "object"}}}
    versions = [
        {"name": name, "served": True, "storage": name == "v1", "schema": {"openAPIV3Schema": root}}
        for name in ("v1beta1", "v1")
    ]
    names = {"kind": "Widget", "plural": "widgets"}
    spec = {"group": "example.com", "names": names, "scope": scope, "versions": versions} | spec
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", spec=spec)


def empty_image(folder, name):
    """Write an image archive with no layers. Reading an install needs only its name."""
    write_archive(folder / "image.tar", [Image(name, [], {})])
    return folder / "image.tar"


def text_of(*objects):
    return yaml.safe_dump_all(objects, sort_keys=False)


def read(data, **options):
    """Read manifests from text or bytes, as if they were piped in."""
    return read_manifests(["-"], stdin=io.BytesIO(data.encode() if isinstance(data, str) else data), **options)


def manifest_of(*objects):
    return read(text_of(*objects))


def objects_of(manifest):
    return [document.obj for document in manifest.documents]


def read_manifests(paths, namespace="default", stdin=None, **options):
    manifest = read_release(ReleaseSpec(tuple(paths), namespace, **options), stdin)
    require_a_webhook(manifest, paths)
    return manifest
